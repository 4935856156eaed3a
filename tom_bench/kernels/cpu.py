"""When Halide's kernels are used, and how they are called on tensors."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tom_bench.tracing import fallback
from tom_bench.tracing.graphs import is_tracing

HALIDE = "Halide"
WORTH_A_KERNEL = 200_000
"""Multiplications in a call. Below this, a kernel would not repay the 0.1 s that it takes to compile."""
BLOCK = 64
"""Samples whose activations stay in the first-level cache together."""
MOST_THREADS = 4
"""A product seldom lasts a millisecond, which is too short to wake many threads for."""

threads = 1
_kernels: dict[tuple[Any, ...], Callable[..., None]] = {}


def use_cores(cores: int) -> None:
    """Let kernels spread over `cores`, which changes no digit. Their threads do not survive a fork."""
    global threads
    threads = min(cores, MOST_THREADS)


def fits(columns: Tensor, weights: Sequence[Tensor]) -> bool:
    """Only in a trace, since that is replayed often."""
    single = columns.dtype == weights[0].dtype == torch.float32
    if not (is_tracing() and columns.is_cpu and single):
        return False
    return columns.shape[2] * sum(weight.numel() for weight in weights) >= WORTH_A_KERNEL and has_halide()


def has_halide() -> bool:
    """It has no wheels for some platforms, and a wheel may fail to load or to compile."""
    return fallback.usable(HALIDE, _try_halide)


def _try_halide() -> None:
    from tom_bench.kernels.halide_build import build, doubled

    given, made = np.ones((1, 1, 2), np.float32), np.zeros((1, 1, 2), np.float32)
    build(doubled, [given], [made])(given, made)
    if (made != 2).any():
        raise ArithmeticError("its kernels give wrong results")


def padded(size: int, multiple: int = 16) -> int:
    """By default, to whole vectors of any processor."""
    return -(-size // multiple) * multiple


def is_by_sample(columns: Tensor) -> bool:
    """Whether a sample's features lie side by side in [runs, features, ...]."""
    return columns.stride(1) == 1


def empty(like: Tensor, shape: Sequence[int], by_sample: bool) -> Tensor:
    """[runs, features, ...]."""
    if not by_sample:
        return like.new_empty(shape)
    return like.new_empty(shape[0], *shape[2:], shape[1]).movedim(-1, 1)


def arrays(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    return list(map(Tensor.numpy, tensors))


def kernel(name: str, given: list[np.ndarray], made: list[np.ndarray], *options: bool) -> Callable[..., None]:
    """The kernel `MODULE.FUNCTION` for arrays laid out as these are. It is called with both lists' items."""
    key = (name, options, threads, *[(array.shape, array.strides) for array in given + made])
    found = _kernels.get(key)
    if found is None:
        from tom_bench.kernels.halide_build import build

        module, function = name.split(".")
        define = getattr(import_module(f"tom_bench.kernels.{module}"), function)
        found = _kernels[key] = build(lambda *inputs: define(*options, *inputs), given, made)
    return found
