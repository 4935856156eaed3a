"""When Halide's kernels are used, and how they are called on tensors."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from tom_bench.kernels import libraries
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
    # It is first needed inside a trace, which must not record this.
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        given, made = (torch.ones(1, 1, 2, dtype=torch.float32, device="cpu") for _ in range(2))
        _build("halide_build.doubled", [given], [made], ())(given, made)
        right = made.tolist() == [[[2, 2]]]
    if not right:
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


def kernel(name: str, given: list[Tensor], made: list[Tensor], *options: bool) -> Callable[..., None]:
    """The kernel `MODULE.FUNCTION` for tensors laid out as these are. It is called with both lists' items."""
    key = (name, options, threads, *_layouts(given + made))
    found = _kernels.get(key)
    if found is None:
        found = _kernels[key] = _build(name, given, made, options)
    return found


def _layouts(tensors: list[Tensor]) -> list[tuple[Any, ...]]:
    return [(tensor.shape, tensor.stride(), tensor.dtype) for tensor in tensors]


def _build(
    name: str, given: list[Tensor], made: list[Tensor], options: Sequence[bool]
) -> Callable[..., None]:
    if any(tensor.dtype != torch.float32 or not tensor.is_cpu for tensor in given + made):
        raise TypeError(f"{name} takes only float32 tensors on the CPU.")

    def pipeline() -> Any:
        from tom_bench.kernels.halide_build import Pipeline

        module, function = name.split(".")
        define = getattr(import_module(f"tom_bench.kernels.{module}"), function)
        return Pipeline(lambda *inputs: define(*options, *inputs), given, made)

    described = name, options, _layouts(given), _layouts(made)
    try:
        return libraries.Kernel(described, lambda path: pipeline().emit(path), given + made, threads)
    except libraries.UNLINKABLE:
        return pipeline().in_memory(threads)
