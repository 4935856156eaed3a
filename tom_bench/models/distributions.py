"""Action distributions that never consult the host, and that sample from given random numbers."""

import math
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor
from torch.distributions import Distribution

from tom_bench.envs.actions import ActionSpace
from tom_bench.envs.beliefs import log_softmax
from tom_bench.tracing import streams

NEVER = -1e9
"""The logit of an action that is never taken. Unlike -inf, it can be multiplied by its probability."""
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def pick(values: Tensor, index: Tensor) -> Tensor:
    """`values[..., index]` as a product, which unlike a gather stays feature-major and vectorises."""
    classes = torch.arange(values.shape[-1], device=index.device).view(-1, *[1] * index.dim())
    return (values.movedim(-1, 0) * (classes == index)).sum(0)


class Actions(Distribution):
    """Built from a policy's `logits`, [..., size]."""

    arg_constraints: dict = {}

    def __init__(self, logits: Tensor, space: ActionSpace) -> None:
        super().__init__(logits.shape[:-1], validate_args=False)
        self.logits, self.space = logits, space

    @property
    def draws(self) -> int:
        """The uniform numbers that one action takes."""
        return logits_size(self.space)

    def from_uniform(self, uniform: Tensor) -> Tensor:
        raise NotImplementedError

    def divergence(self, other: Self) -> Tensor:
        """[...]: KL(self ‖ other)."""
        raise NotImplementedError

    def sample(self, sample_shape: tuple[int, ...] = ()) -> Tensor:  # type: ignore[override]
        uniform = torch.rand(*sample_shape, *self.batch_shape, self.draws, device=self.logits.device)
        return self.from_uniform(uniform.clamp(1e-7, 1 - 1e-7))


class Choices(Actions):
    """An independent categorical choice for each digit of the action, such as a move and a word."""

    def __init__(self, logits: Tensor, space: ActionSpace) -> None:
        super().__init__(logits, space)
        parts = logits.split(list(space.choices), -1) if len(space.choices) > 1 else [logits]
        self.log_probs = [log_softmax(part) for part in parts]

    def _best(self, noise: Sequence[Tensor | int]) -> Tensor:
        action = torch.zeros(self.batch_shape, dtype=torch.long, device=self.logits.device)
        for log_probs, gumbel in zip(self.log_probs, noise, strict=True):
            action = action * log_probs.shape[-1] + (log_probs + gumbel).argmax(-1)
        return action

    def from_uniform(self, uniform: Tensor) -> Tensor:
        return self._best(list((-(-uniform.log()).log()).split(list(self.space.choices), -1)))

    @property
    def mode(self) -> Tensor:
        return self._best([0] * len(self.log_probs))

    def log_prob(self, action: Tensor) -> Tensor:
        digits = self.space.digits(action) if len(self.log_probs) > 1 else [action]
        first, *rest = (
            pick(log_probs, digit) for log_probs, digit in zip(self.log_probs, digits, strict=True)
        )
        return sum(rest, first)

    def entropy(self) -> Tensor:
        by_class = (log_probs.movedim(-1, 0) for log_probs in self.log_probs)
        first, *rest = (-(log_probs.exp() * log_probs).sum(0) for log_probs in by_class)
        return sum(rest, first)

    def divergence(self, other: Self) -> Tensor:
        pairs = zip(self.log_probs, other.log_probs, strict=True)
        first, *rest = ((own.exp() * (own - theirs)).movedim(-1, 0).sum(0) for own, theirs in pairs)
        return sum(rest, first)


class Gaussian(Actions):
    """Independent normal controls. The task clamps them to its range, and ignores those not in `used`."""

    def __init__(self, logits: Tensor, space: ActionSpace, used: Tensor | None = None) -> None:
        super().__init__(logits, space)
        self.used = 1 if used is None else used
        self.loc, spread = logits.chunk(2, -1)
        self.log_scale = 2 * (spread / 2).tanh() - 0.7  # Starts near 0.5, and can neither vanish nor explode.

    @property
    def draws(self) -> int:
        return self.space.size

    def from_uniform(self, uniform: Tensor) -> Tensor:
        return self.loc + self.log_scale.exp() * streams.normal(uniform)

    @property
    def mode(self) -> Tensor:
        return self.loc

    def log_prob(self, action: Tensor) -> Tensor:
        error = (action - self.loc) * (-self.log_scale).exp()
        return -((0.5 * error.square() + self.log_scale + _LOG_ROOT_TWO_PI) * self.used).sum(-1)

    def entropy(self) -> Tensor:
        return ((self.log_scale + 0.5 + _LOG_ROOT_TWO_PI) * self.used).sum(-1)

    def divergence(self, other: Self) -> Tensor:
        log_ratio, gap = self.log_scale - other.log_scale, (self.loc - other.loc) * (-other.log_scale).exp()
        return ((0.5 * ((2 * log_ratio).exp() + gap.square() - 1) - log_ratio) * self.used).sum(-1)


def logits_size(space: ActionSpace) -> int:
    return 2 * space.size if space.continuous else sum(space.choices)


def distribution(logits: Tensor, space: ActionSpace, legal: Tensor | None = None) -> Actions:
    """A policy's discrete logits already rule out what is not `legal`."""
    return Gaussian(logits, space, legal) if space.continuous else Choices(logits, space)


def only_legal(logits: Tensor, space: ActionSpace, legal: Tensor | None) -> Tensor:
    """`logits`, with the discrete actions that are not `legal` ruled out."""
    return logits if legal is None or space.continuous else logits.masked_fill(~legal, NEVER)
