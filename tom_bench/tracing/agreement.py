"""Whether compiled code computes what its graph does. Compilers have faults, and a wrong number is silent."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

_RELATIVE, _ABSOLUTE = 1e-2, 1e-4
"""Far more than rounding, which differs between the two in long sums and in functions such as `exp`."""
_M_PERTURB, _POISON = -6, 0x80
"""With this option glibc fills new memory with the byte 0x7F, which reads as the float 3.4e38."""


class Miscompiled(ArithmeticError):
    """Compiled code gave other numbers than its graph."""


def outcome(function: Callable[..., Any], examples: list[Tensor]) -> list[Tensor]:
    """Its results, and then its arguments, to which it may write and which are therefore copies."""
    arguments = list(map(_copy, examples))
    with torch.no_grad(), _poisoned_memory():
        return [*function(*arguments), *arguments]


def _copy(example: Tensor) -> Tensor:
    """With the same strides. Nothing can write to a broadcast tensor, so that needs no copy."""
    if 0 in example.stride():
        return example.detach()
    return example.new_empty_strided(example.shape, example.stride()).copy_(example.detach())


@contextmanager
def _poisoned_memory() -> Iterator[None]:
    """A result that is left unwritten would otherwise often hold plausible numbers, such as zeros."""
    choose = ctypes.CDLL(None).mallopt if platform.libc_ver()[0] == "glibc" else lambda *_: None
    choose(_M_PERTURB, _POISON)
    try:
        yield
    finally:
        choose(_M_PERTURB, 0)


def check(found: list[Tensor], expected: list[Tensor]) -> None:
    """Raise `Miscompiled` unless these two `outcome`s differ only as rounding can explain."""
    for ours, plain in zip(found, expected, strict=True):
        if ours.is_floating_point():
            wrong = ~torch.isclose(ours, plain, _RELATIVE, _ABSOLUTE, equal_nan=True)
        else:
            wrong = ours != plain
        # Now and then rounding tips a sampled action or a threshold, but it never gives a wild number.
        tipped = ours.numel() // 1000 + 2 * (ours.numel() >= 100)
        wild = wrong & ~(ours.double().abs() < 1e15)
        if wild.any() or wrong.sum() > tipped:
            raise Miscompiled(f"it computed {int(wrong.sum())} of {ours.numel()} numbers wrongly")
