"""Halide's kernels as shared libraries, which the cache can keep and which run without loading Halide."""

import ctypes
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from functools import cache as once
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from tom_bench.tracing import cache
from tom_bench.tracing.compiler import cpp_compiler

FUNCTION = "tom_bench_kernel"
_LIBRARY = "library.so"
_BUFFER = np.dtype(
    [
        *((field, np.uint64) for field in ("device", "device_interface", "host", "flags")),
        ("type", np.uint8, 4),
        ("dimensions", np.int32),
        ("dim", np.uint64),
        ("padding", np.uint64),
    ]
)
"""`halide_buffer_t` of HalideRuntime.h. `dim` points to a min, an extent, a stride and flags for each."""
_FLOAT_32 = 2, 32, 1, 0
UNLINKABLE = OSError, subprocess.CalledProcessError
"""What is raised where a library cannot be made or loaded."""

Emit = Callable[[Path], None]
"""Writes an object file."""


@once
def _definitions() -> list[object]:
    """All that decides a kernel's code, besides the machine and the layouts of its arguments."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return [cache.key(sources), metadata.version("halide"), os.environ.get("HL_JIT_TARGET")]


def _load(described: object, emit: Emit, mode: int = ctypes.RTLD_LOCAL) -> ctypes.CDLL:
    name = cache.key(_definitions(), described)
    with tempfile.TemporaryDirectory() as folder:
        unlinked, library = Path(folder, "library.o"), Path(folder, _LIBRARY)
        if kept := cache.read(name):
            library.write_bytes(kept[_LIBRARY])
        elif not shutil.which(cpp_compiler()):
            raise FileNotFoundError(cpp_compiler())
        else:
            emit(unlinked)
            command: list[Any] = [cpp_compiler(), "-shared", "-pthread", unlinked, "-o", library]
            subprocess.run(command, check=True, capture_output=True)
            cache.write(name, {_LIBRARY: library.read_bytes()})
        return ctypes.CDLL(str(library), mode)


@once
def _runtime() -> ctypes.CDLL:
    """The threads and the allocator that all kernels share."""

    def emit(path: Path) -> None:
        from tom_bench.kernels.halide_build import emit_runtime

        emit_runtime(path)

    return _load("runtime", emit, ctypes.RTLD_GLOBAL)


class Kernel:
    """Calls a library's function on tensors that are laid out exactly as `examples` are."""

    def __init__(self, described: object, emit: Emit, examples: Sequence[Tensor], threads: int) -> None:
        _runtime().halide_set_num_threads(threads)
        self._function = getattr(_load(described, emit), f"{FUNCTION}_argv")
        self._dimensions = [
            np.array([(0, *pair, 0) for pair in zip(one.shape, one.stride(), strict=True)][::-1], np.int32)
            for one in examples
        ]
        self._threads, self._buffers = ctypes.c_int(threads), np.zeros(len(examples), _BUFFER)
        self._buffers["type"] = _FLOAT_32
        self._buffers["dimensions"] = [one.dim() for one in examples]
        self._buffers["dim"] = [one.ctypes.data for one in self._dimensions]
        start, self._hosts = self._buffers.ctypes.data, self._buffers["host"]
        buffers = range(start, start + self._buffers.nbytes, _BUFFER.itemsize)
        self._arguments = (ctypes.c_void_p * (1 + len(buffers)))(ctypes.addressof(self._threads), *buffers)
        self._lock = threading.Lock()

    def __call__(self, *tensors: Tensor) -> None:
        with self._lock:
            self._hosts[:] = list(map(Tensor.data_ptr, tensors))
            if self._function(self._arguments):
                raise RuntimeError("A Halide kernel failed.")
