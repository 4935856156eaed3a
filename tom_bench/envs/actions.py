"""Actions, between a policy's numbers and a VMAS agent.

A discrete action is one integer, as in VMAS: the mixed-radix number whose digits are the agent's
`discrete_action_nvec`, followed by a symbol if it speaks. A continuous action is VMAS's vector.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from vmas.simulator.core import Agent
from vmas.simulator.dynamics.common import Dynamics

FORCE = 5.0


@dataclass(frozen=True)
class ActionSpace:
    choices: tuple[int, ...]
    """The radix of each digit; empty if actions are continuous."""
    size: int
    """The number of discrete actions, or the length of a continuous one."""

    @classmethod
    def of(cls, agent: Agent, symbols: int, continuous: bool) -> "ActionSpace":
        speech = [symbols] if symbols and not agent.silent else []
        if continuous:
            return cls((), agent.action_size + sum(speech))
        choices = (*agent.discrete_action_nvec, *speech)
        return cls(choices, math.prod(choices))

    @property
    def continuous(self) -> bool:
        return not self.choices

    def digits(self, action: Tensor) -> list[Tensor]:
        digits = []
        for n in reversed(self.choices[1:]):
            digits.append(action % n)
            action = action // n
        return [action, *reversed(digits)]

    def apply(self, agent: Agent, action: Tensor) -> None:
        """Give `agent` its [batch] or [batch, size] action. Continuous ones are clamped to their range."""
        controls, reach = agent.action_size, agent.action.u_range_tensor
        speaks = (self.size if self.continuous else len(self.choices)) > controls
        if self.continuous:
            control, said = action[:, :controls].clamp(-reach, reach), action[:, controls:].clamp(0, 1)
        else:
            digits = self.digits(action)
            levels = [_level(digit, n) for digit, n in zip(digits[:controls], self.choices, strict=False)]
            control = torch.stack(levels, -1) * reach
            said = one_hot(digits[-1], self.choices[-1]) if speaks else action
        agent.action.u = _noisy(control * agent.action.u_multiplier_tensor, agent.action.u_noise)
        if speaks:
            agent.action.c = _noisy(said, agent.c_noise)


def _noisy(value: Tensor, scale: float) -> Tensor:
    return value + scale * torch.randn_like(value) if scale else value


def _level(digit: Tensor, n: int) -> Tensor:
    """VMAS spreads n choices evenly over [-1, 1]; if one of them is 0, it comes first."""
    if n % 2:
        digit = torch.where(digit == 0, n // 2, digit - (digit <= n // 2).long())
    return digit * (2 / (n - 1)) - 1


def choice(agent: Agent, digit: int = 0) -> Tensor:
    """[batch]: which of its `discrete_action_nvec[digit]` choices `agent` has just made."""
    n, action = agent.discrete_action_nvec[digit], agent.action
    level = action.u[:, digit] / (action.u_range_tensor * action.u_multiplier_tensor)[digit]
    rank = ((level + 1) * ((n - 1) / 2)).round().long()
    return torch.where(rank == n // 2, 0, rank + (rank < n // 2).long()) if n % 2 else rank


def one_hot(index: Tensor, classes: int) -> Tensor:
    """[...] -> [..., classes], as floats. torch's own checks its input on the host, which stops a trace."""
    return (index.unsqueeze(-1) == torch.arange(classes, device=index.device)).float()


def direction(move: Tensor) -> Tensor:
    """[...] -> [..., 2]: the unit vectors of the five moves: stay, -x, +x, -y, +y."""
    backward = torch.arange(1, 5, 2, device=move.device)
    ahead = move.unsqueeze(-1) - backward
    return (ahead == 1).float() - (ahead == 0).float()


class FiveMoves(Dynamics):
    """Stay, or push along one axis with force 5. The agent's first digit must have five choices."""

    @property
    def needed_action_size(self) -> int:
        return 1

    def process_action(self) -> None:
        self.agent.state.force = FORCE * direction(choice(self.agent))
