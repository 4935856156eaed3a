"""From Halide functions of some arrays to a kernel for exactly those arrays' layouts."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import halide as hl
import numpy as np

from tom_bench.kernels import cpu

TARGET = hl.get_jit_target_from_environment().with_feature(hl.TargetFeature.LargeBuffers)
_UNCHECKED = [hl.TargetFeature.NoAsserts, hl.TargetFeature.NoBoundsQuery]
"""Checks would double the time to compile. `Given` clamps its reads, and the tests run with checks on."""

run = hl.Var("run")
threads = hl.Param(hl.Int(32), "threads")
"""Not a constant: code that was compiled for another number of threads could round differently."""


class Given:
    """An input [runs, rows, columns], as a matrix that is zero beyond its end."""

    def __init__(self, array: np.ndarray) -> None:
        self.buffer = hl.ImageParam(hl.Float(32), 3)
        _, self.rows, self.columns = array.shape
        self.by_sample = array.strides[1] == array.itemsize
        _fix_layout(self.buffer, array)

    def __call__(self, row: Any, column: Any) -> Any:
        value = self.buffer[hl.min(column, self.columns - 1), hl.min(row, self.rows - 1), run]
        return hl.select((row < self.rows) & (column < self.columns), value, 0.0)


def build(define: Callable[..., Any], given: Sequence[np.ndarray], made: Sequence[np.ndarray]) -> Any:
    """Compile the functions that `define` makes of its `Given`s. The kernel takes arrays laid out exactly
    as `given` and `made` are, and fills the latter.
    """
    inputs = [Given(array) for array in given]
    outputs = define(*inputs)
    arrays = iter(made)
    for output in outputs:
        for index, buffer in enumerate(output.output_buffers()):
            _fix_layout(buffer, next(arrays), bounds=not index)  # A tuple's buffers share the first's bounds.
    target = reduce(hl.Target.with_feature, _UNCHECKED, TARGET)
    compiled = hl.Pipeline(outputs).compile_to_callable([threads, *(each.buffer for each in inputs)], target)
    _size_pool(cpu.threads)
    return partial(compiled, cpu.threads)


def doubled(given: Given) -> list[hl.Func]:
    """The smallest of kernels, which shows whether Halide works on this machine."""
    result, row, column = hl.Func(), hl.Var("row"), hl.Var("column")
    result[column, row, run] = 2 * given(row, column)
    return [result]


def _size_pool(size: int) -> None:
    """`JITSharedRuntime::set_num_threads`, which Python lacks. A fork would ignore HL_NUM_THREADS."""
    ctypes.CDLL(hl.halide_.__file__)._ZN6Halide8Internal16JITSharedRuntime15set_num_threadsEi(size)


def _fix_layout(buffer: Any, array: np.ndarray, bounds: bool = True) -> None:
    for index, (size, stride) in enumerate(zip(array.shape[::-1], array.strides[::-1], strict=True)):
        buffer.dim(index).set_stride(stride // array.itemsize if size > 1 else hl.Expr())
        if bounds:
            buffer.dim(index).set_bounds(0, size)
