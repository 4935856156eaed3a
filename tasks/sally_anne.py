"""A second-order rung, after the false-belief test of Baron-Cohen, Leslie and Frith (1985)."""

from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.config.settings import GOOD
from tom_bench.envs.canvas import Canvas
from tom_bench.envs.task import Controls, Memory, Score, script
from tom_bench.envs.witnesses import Level, Meeting, row


class SallyAnne(Meeting):
    """Watch a prize move while witnesses come and go, then say where one of them will look. Order 2."""

    name = "sally_anne"
    levels = (Level(1, 2, 4), Level(2, 3, 4), Level(4, 4, 8), Level(6, 6, 8), Level(12, 12, 8))
    scores = {GOOD: Score("ignore_presence", "track_beliefs")}
    controls = {GOOD: Controls("nested_beliefs_2", "auxiliary_control", "Beliefs about beliefs", order=2)}
    seeker: Tensor

    def reset_world_at(self, env_index: int | None = None) -> None:
        super().reset_world_at(env_index)
        self.assign("seeker", self.randint(self.level.witnesses), env_index)

    def sights(self) -> list[Tensor]:
        return [*super().sights(), self.asking(self.seeker)]

    def answer(self) -> Tensor:
        return row(self.believed, self.seeker)

    def draw(self, canvas: Canvas) -> None:
        super().draw(canvas)
        if self.t[0] >= self.max_steps - 1:
            canvas.caption = f"Where will {self.names[self.seeker[0]]} look?"

    @script(GOOD)
    def true_place(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name the cup where the prize really is, as young children do."""
        return self.prize.unsqueeze(1)

    @script(GOOD)
    def ignore_presence(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name the likeliest cup, given the prize's whole path and not who was present."""
        return self.blind_guess(memory, self.chance * self.watched()).argmax(1, keepdim=True)

    @script(GOOD)
    def track_beliefs(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name the cup where the prize was when the seeker was last present."""
        return self.answer().unsqueeze(1)
