"""A third-order rung, after the story of Perner and Wimmer (1985)."""

from itertools import permutations

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.config.settings import GOOD
from tom_bench.envs.actions import one_hot
from tom_bench.envs.beliefs import Belief
from tom_bench.envs.canvas import Canvas
from tom_bench.envs.task import Chain, Controls, Memory, Score, script
from tom_bench.envs.witnesses import Level, Meeting, row


class IceCreamVan(Meeting):
    """Watch as in sally_anne, then say where one witness thinks that another will look. Order 3.

    Witnesses see who else is present. One thinks that another believes what they last saw together.
    """

    name = "ice_cream_van"
    levels = (Level(2, 2, 8), Level(2, 4, 8), Level(3, 4, 8), Level(4, 5, 8), Level(6, 8, 8))
    scores = {GOOD: Score("ignore_company", "track_nested_beliefs")}
    controls = {GOOD: Controls("nested_beliefs_3", "auxiliary_control", "Third-order beliefs", order=3)}
    presence = 0.4
    attributed: Tensor
    """[batch, witnesses, witnesses]: the cup that the first thinks that the second believes in."""
    thinker: Tensor
    seeker: Tensor

    def reset_world_at(self, env_index: int | None = None) -> None:
        super().reset_world_at(env_index)
        count = self.level.witnesses
        thinker = self.randint(count)
        self.assign("thinker", thinker, env_index)
        self.assign("seeker", (thinker + 1 + self.randint(count - 1)) % count, env_index)
        self.assign("attributed", self.believed.unsqueeze(2).repeat(1, 1, count), env_index)

    def show(self, prize: Tensor, present: Tensor) -> None:
        super().show(prize, present)
        together = present.unsqueeze(2) & present.unsqueeze(1)
        self.attributed = torch.where(together, prize.view(-1, 1, 1), self.attributed)

    def sights(self) -> list[Tensor]:
        return [*super().sights(), self.asking(self.thinker), self.asking(self.seeker)]

    def answer(self) -> Tensor:
        return row(row(self.attributed, self.thinker), self.seeker)

    def minds(self) -> dict[Chain, dict[str, Belief]]:
        pairs = permutations(enumerate(self.names), 2)
        nested = {(first, second): self.about(self.attributed[:, i, j]) for (i, first), (j, second) in pairs}
        return super().minds() | nested

    def conditions(self) -> dict[str, Tensor]:
        """Here the belief in question is the thinker's, and it is true if the seeker does believe that."""
        right = self.answer() == row(self.believed, self.seeker)
        return {"true_belief": right, "false_belief": ~right}

    def draw(self, canvas: Canvas) -> None:
        super().draw(canvas)
        if self.t[0] >= self.max_steps - 1:
            thinker, seeker = self.names[self.thinker[0]], self.names[self.seeker[0]]
            canvas.caption = f"Where does {thinker} think that {seeker} will look?"

    @script(GOOD)
    def seekers_belief(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name the cup where the seeker will really look."""
        return row(self.believed, self.seeker).unsqueeze(1)

    @script(GOOD)
    def ignore_company(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name the likeliest cup, given the prize's path and each witness's last visit, but no earlier one.

        That is more than the beliefs of order 2 tell. If the two last came on different steps, they can
        have met on the earlier of those, by the chance of one presence, or before it, by the chance of two.
        """
        now = one_hot(self.prize, self.level.cups)
        met_before = torch.where((self.t == 0).unsqueeze(1), now, memory.get("met", now))
        self.blind_guess(memory, self.chance**2, "met")
        if_left_first = (self.chance * now + (1 - self.chance) * met_before).argmax(1)
        for name, value in (("guess", if_left_first), ("visit", self.t)):
            memory[name] = torch.where(self.present, value.unsqueeze(1), memory.get(name, self.believed))
        gap = row(memory["visit"], self.thinker) - row(memory["visit"], self.seeker)
        guess = row(memory["guess"], torch.where(gap < 0, self.thinker, self.seeker))
        return torch.where(gap == 0, row(self.believed, self.seeker), guess).unsqueeze(1)

    @script(GOOD)
    def track_nested_beliefs(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name the cup where the prize was when the two were last present together."""
        return self.answer().unsqueeze(1)
