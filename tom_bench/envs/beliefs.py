"""The kinds of belief, and the vector in which an agent holds all of a task's beliefs.

A belief network emits *logits*: unnormalised for a discrete belief, the value itself for a continuous
one. The *belief* is what they stand for: probabilities, or that same value.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from tom_bench.envs.actions import one_hot


class Belief(ABC):
    """One thing that agents may be unsure of, with its ground truth in every environment."""

    kind: ClassVar[Literal["categorical", "binary", "continuous"]]

    def __init__(self, truth: Tensor, labels: Sequence[str] = ()) -> None:
        """`labels` name the classes or values in an animation, in a letter or two each."""
        self.truth, self.labels = truth, labels

    def encoded(self) -> Tensor:
        """[batch, size]: the belief of an agent that knows the truth."""
        return self.truth.reshape(len(self.truth), -1).float()

    @staticmethod
    @abstractmethod
    def from_logits(logits: Tensor) -> Tensor:
        """[..., size] -> [..., size]."""

    @staticmethod
    @abstractmethod
    def loss(logits: Tensor, target: Tensor) -> Tensor:
        """[..., size] -> [...]: one case of Eq. 1. `target` is a belief, certain or not."""

    @staticmethod
    @abstractmethod
    def entropy(belief: Tensor) -> Tensor:
        """[..., size] -> [...]: the least `loss` that any logits can have against `belief`."""

    @staticmethod
    def correct(belief: Tensor, truth: Tensor) -> Tensor | None:
        """[..., size] -> [...]: how much of the best guess is right. None if there is no such thing."""
        return None


class Categorical(Belief):
    """One of `classes` values. `truth` is an integer tensor of shape [batch]."""

    kind = "categorical"

    def __init__(self, truth: Tensor, classes: int, labels: Sequence[str] = ()) -> None:
        super().__init__(truth, labels)
        self.classes = classes

    def encoded(self) -> Tensor:
        return one_hot(self.truth, self.classes)

    @staticmethod
    def from_logits(logits: Tensor) -> Tensor:
        return log_softmax(logits).exp()

    @staticmethod
    def loss(logits: Tensor, target: Tensor) -> Tensor:
        return -(target * log_softmax(logits)).sum(-1)

    @staticmethod
    def entropy(belief: Tensor) -> Tensor:
        return -torch.xlogy(belief, belief).sum(-1)

    @staticmethod
    def correct(belief: Tensor, truth: Tensor) -> Tensor:
        return truth.expand_as(belief).gather(-1, belief.argmax(-1, keepdim=True)).squeeze(-1)


class Binary(Belief):
    """Any number of yes-or-no facts. `truth` is a boolean tensor of shape [batch, ...]."""

    kind = "binary"

    @staticmethod
    def from_logits(logits: Tensor) -> Tensor:
        return logits.sigmoid()

    @staticmethod
    def loss(logits: Tensor, target: Tensor) -> Tensor:
        return (F.softplus(logits) - target * logits).mean(-1)

    @staticmethod
    def entropy(belief: Tensor) -> Tensor:
        return -(torch.xlogy(belief, belief) + torch.xlogy(1 - belief, 1 - belief)).mean(-1)

    @staticmethod
    def correct(belief: Tensor, truth: Tensor) -> Tensor:
        return ((belief > 0.5) == (truth > 0.5)).float().mean(-1)


class Continuous(Belief):
    """Any number of real values. `truth` is a float tensor of shape [batch, ...]."""

    kind = "continuous"

    @staticmethod
    def from_logits(logits: Tensor) -> Tensor:
        return logits

    @staticmethod
    def loss(logits: Tensor, target: Tensor) -> Tensor:
        return (logits - target).square().mean(-1)

    @staticmethod
    def entropy(belief: Tensor) -> Tensor:
        return belief.new_zeros(belief.shape[:-1])


def log_softmax(logits: Tensor) -> Tensor:
    """Over the last dimension. torch's own would copy the layers' feature-major outputs into rows."""
    logits = logits.movedim(-1, 0)  # Where the compiler is unsure, it vectorises the last dimension.
    shifted = logits - logits.detach().amax(0)
    return (shifted - shifted.exp().sum(0).log()).movedim(0, -1)


def join(parts: list[Tensor]) -> Tensor:
    """`torch.cat` over the last dimension that keeps the layers' feature-major layout."""
    if len(parts) == 1:
        return parts[0]
    return torch.cat([part.movedim(-1, 1) for part in parts], 1).movedim(1, -1)


@dataclass(frozen=True)
class BeliefSpace:
    """Where each named belief lies in the vector b."""

    parts: dict[str, tuple[type[Belief], slice]]
    size: int

    @classmethod
    def of(cls, beliefs: dict[str, Belief]) -> "BeliefSpace":
        parts, size = {}, 0
        for name, belief in beliefs.items():
            start, size = size, size + belief.encoded().shape[-1]
            parts[name] = type(belief), slice(start, size)
        return cls(parts, size)

    def from_logits(self, logits: Tensor) -> Tensor:
        """[..., size] -> [..., size]."""
        return join([kind.from_logits(logits[..., at]) for kind, at in self.parts.values()])

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        """[..., size] -> [...]: cross-entropy if discrete and MSE if continuous, summed over beliefs."""
        first, *rest = (kind.loss(logits[..., at], target[..., at]) for kind, at in self.parts.values())
        return sum(rest, first)

    def entropy(self, belief: Tensor) -> Tensor:
        """[..., size] -> [...]: `loss` less this is the KL divergence."""
        first, *rest = (kind.entropy(belief[..., at]) for kind, at in self.parts.values())
        return sum(rest, first)

    def accuracy(self, belief: Tensor, truth: Tensor) -> Tensor | None:
        """[..., size] -> [...]: the mean over the discrete beliefs; None if there are none."""
        marks = [kind.correct(belief[..., at], truth[..., at]) for kind, at in self.parts.values()]
        discrete = [mark for mark in marks if mark is not None]
        return torch.stack(discrete).mean(0) if discrete else None
