"""Relabellings that leave a task unchanged, such as a swap of two of Hanabi's colours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True)
class Symmetry:
    """Observations, masks and beliefs need no entry, as they are computed from the relabelled state."""

    actions: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By agent's name: what each of its discrete actions becomes. Other agents' actions stay as they are."""
    state: Mapping[str, Tensor] = field(default_factory=dict)
    """By name: the present value of each of the task's attributes that changes, once it is relabelled."""


def relabelled(labels: Tensor, becomes: Sequence[int] | None) -> Tensor:
    """`becomes[labels]`. A label that it does not list, such as -1 for nothing, stays as it is."""
    result = labels
    for old, new in enumerate(becomes or ()):
        if old != new:
            result = torch.where(labels == old, new, result)
    return result
