"""The world that four rungs share: a prize moves among cups while witnesses come and go."""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from tom_bench.envs.actions import one_hot
from tom_bench.envs.beliefs import Belief, Categorical
from tom_bench.envs.canvas import BLUE, GREY, PALE, Canvas
from tom_bench.envs.rung import Rung, draw_cups
from tom_bench.envs.task import Chain, Memory

NAMES = ("sally", "anne", "john", "mary", "maxi", "lena", "omar", "yuki", "ivan", "zara", "noor", "theo")


class Level(NamedTuple):
    witnesses: int
    cups: int
    steps: int


def last_seen(memory: Memory, name: str, now: Tensor, chance: Tensor | float, start: Tensor) -> Tensor:
    """[batch, ...]: the distribution of what a character last saw, for one who cannot tell when it looked.

    Call it on every step. `now` is one-hot. The character looks where `start`, and otherwise with `chance`.
    """
    blended = chance * now + (1 - chance) * memory.get(name, now)
    memory[name] = torch.where(start.view(-1, *[1] * (now.dim() - 1)), now, blended)
    return memory[name]


class Witnesses(Rung):
    """At the start everyone is present. On each later step the prize goes to a random cup, perhaps the same
    one, and each witness is present by chance. A witness believes that the prize is where it last saw it.
    """

    presence: ClassVar[float] = 1 / 3
    prize: Tensor
    present: Tensor
    """[batch, witnesses]."""
    believed: Tensor
    """[batch, witnesses]: the cup in which each thinks that the prize is."""

    @property
    def chance(self) -> float:
        """That a witness is present on a step. Held out, absences last twice as long."""
        return self.presence / (2 if self.options.held_out else 1)

    @property
    def names(self) -> tuple[str, ...]:
        return NAMES[: self.level.witnesses]

    @property
    def choices(self) -> int:
        return self.level.cups

    def reset_world_at(self, env_index: int | None = None) -> None:
        prize = self.randint(self.level.cups)
        believed = prize.unsqueeze(1).repeat(1, self.level.witnesses)
        self.assign("prize", prize, env_index)
        self.assign("believed", believed, env_index)
        self.assign("present", torch.ones_like(believed, dtype=torch.bool), env_index)

    def next_scene(self) -> tuple[Tensor, Tensor]:
        """Where the prize goes on this step, [batch], and who sees it there, [batch, witnesses]."""
        return self.randint(self.level.cups), self.uniform(self.level.witnesses) < self.chance

    def show(self, prize: Tensor, present: Tensor) -> None:
        self.prize, self.present = prize, present
        self.believed = torch.where(present, prize.unsqueeze(1), self.believed)

    def post_step(self) -> None:
        prize, present = self.next_scene()
        self.show(prize, present)

    def sights(self) -> list[Tensor]:
        return [one_hot(self.prize, self.level.cups), self.present]

    def mistaken(self) -> Tensor:
        """[batch, witnesses]: whose belief is false."""
        return self.believed != self.prize.unsqueeze(1)

    def about(self, cup: Tensor) -> dict[str, Belief]:
        return {"prize": Categorical(cup, self.level.cups)}

    def beliefs(self) -> dict[str, Belief]:
        return self.about(self.prize)

    def minds(self) -> dict[Chain, dict[str, Belief]]:
        return {(name,): self.about(self.believed[:, index]) for index, name in enumerate(self.names)}

    def blind_guess(self, memory: Memory, chance: Tensor | float, name: str = "guess") -> Tensor:
        """[batch, cups]: the distribution of any one witness's belief, given only the prize's path."""
        return last_seen(memory, name, one_hot(self.prize, self.level.cups), chance, self.t == 0)

    def draw(self, canvas: Canvas) -> None:
        draw_cups(canvas, self.level.cups, self.prize[0])
        half = 0.25 * max(self.level.cups, self.level.witnesses) + 0.1
        canvas.box((0.0, 0.2), 2 * half, 1.2, PALE, filled=False)
        for index, name in enumerate(self.names):
            inside = bool(self.present[0, index])
            place = (0.5 * (index - (len(self.names) - 1) / 2), 0.45 if inside else 1.0)
            canvas.circle(place, 0.08, BLUE if inside else GREY)
            canvas.text(place, f"{name}: {int(self.believed[0, index])}", above=0.17)


class Meeting(Witnesses):
    """Nobody sees the prize's last move. Then the agent is asked for a cup, and earns 1 if it is right."""

    def next_scene(self) -> tuple[Tensor, Tensor]:
        prize, present = super().next_scene()
        return torch.where(self.done(), self.prize, prize), present & self.watched()

    def watched(self) -> Tensor:
        """[batch, 1]: whether witnesses may be present."""
        return (self.t < self.max_steps - 1).unsqueeze(1)

    def answer(self) -> Tensor:
        """[batch]: the right cup."""
        raise NotImplementedError

    def asking(self, witness: Tensor) -> Tensor:
        """[batch, witnesses]: `witness` as the agent sees it, which is only on the last step."""
        return one_hot(witness, self.level.witnesses) * self.last_step().unsqueeze(1)

    def payoff(self) -> Tensor:
        return self.done() & (self.chosen() == self.answer())

    def conditions(self) -> dict[str, Tensor]:
        return {"true_belief": self.answer() == self.prize, "false_belief": self.answer() != self.prize}


def row(values: Tensor, index: Tensor) -> Tensor:
    """[batch, rows, ...] -> [batch, ...]: row `index[i]` of environment i."""
    wanted = index.unsqueeze(1) == torch.arange(values.shape[1], device=index.device)
    return (values * wanted.view(*wanted.shape, *[1] * (values.dim() - 2))).sum(1)
