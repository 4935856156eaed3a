"""From Halide functions of some arrays to a kernel for exactly those arrays' layouts."""

import ctypes
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import halide as hl
from torch import Tensor

from tom_bench.kernels.libraries import FUNCTION

TARGET = hl.get_jit_target_from_environment().with_feature(hl.TargetFeature.LargeBuffers)
_UNCHECKED = [hl.TargetFeature.NoAsserts, hl.TargetFeature.NoBoundsQuery]
"""Checks would double the time to compile. `Given` clamps its reads, and the tests run with checks on."""

run = hl.Var("run")
threads = hl.Param(hl.Int(32), "threads")
"""Not a constant: code that was compiled for another number of threads could round differently."""


class Given:
    """An input [runs, rows, columns], as a matrix that is zero beyond its end."""

    def __init__(self, array: Tensor) -> None:
        self.buffer = hl.ImageParam(hl.Float(32), 3)
        _, self.rows, self.columns = array.shape
        self.by_sample = array.stride(1) == 1
        _fix_layout(self.buffer, array)

    def __call__(self, row: Any, column: Any) -> Any:
        value = self.buffer[hl.min(column, self.columns - 1), hl.min(row, self.rows - 1), run]
        return hl.select((row < self.rows) & (column < self.columns), value, 0.0)


class Pipeline:
    """The functions that `define` makes of its `Given`s. Their kernel takes the number of threads, then
    arrays laid out exactly as `given` and `made` are, and fills the latter.
    """

    def __init__(self, define: Callable[..., Any], given: Sequence[Tensor], made: Sequence[Tensor]) -> None:
        inputs = [Given(array) for array in given]
        outputs = define(*inputs)
        arrays = iter(made)
        for output in outputs:
            for index, buffer in enumerate(output.output_buffers()):
                # A tuple's buffers share the first's bounds.
                _fix_layout(buffer, next(arrays), bounds=not index)
        self.pipeline, self.arguments = hl.Pipeline(outputs), [threads, *(each.buffer for each in inputs)]
        self.target = reduce(hl.Target.with_feature, _UNCHECKED, TARGET)

    def emit(self, path: Path) -> None:
        target = self.target.without_feature(hl.TargetFeature.JIT).with_feature(hl.TargetFeature.NoRuntime)
        self.pipeline.compile_to_object(str(path), self.arguments, FUNCTION, target)

    def in_memory(self, pool: int) -> Callable[..., None]:
        """The same code as `emit` writes, for a machine that has no linker."""
        compiled = self.pipeline.compile_to_callable(self.arguments, self.target)
        _size_pool(pool)
        return lambda *arrays: compiled(pool, *map(Tensor.numpy, arrays))


def emit_runtime(path: Path) -> None:
    hl.compile_standalone_runtime(str(path), TARGET.without_feature(hl.TargetFeature.JIT))


def doubled(given: Given) -> list[hl.Func]:
    """The smallest of kernels, which shows whether Halide works on this machine."""
    result, row, column = hl.Func(), hl.Var("row"), hl.Var("column")
    result[column, row, run] = 2 * given(row, column)
    return [result]


def _size_pool(size: int) -> None:
    """`JITSharedRuntime::set_num_threads`, which Python lacks. A fork would ignore HL_NUM_THREADS."""
    ctypes.CDLL(hl.halide_.__file__)._ZN6Halide8Internal16JITSharedRuntime15set_num_threadsEi(size)


def _fix_layout(buffer: Any, array: Tensor, bounds: bool = True) -> None:
    for index, (size, stride) in enumerate(zip(array.shape[::-1], array.stride()[::-1], strict=True)):
        buffer.dim(index).set_stride(stride if size > 1 else hl.Expr())
        if bounds:
            buffer.dim(index).set_bounds(0, size)
