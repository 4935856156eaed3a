"""Setting up the processes that train and evaluate: all compute alike, and none outlives its parent."""

import ctypes
import math
import mmap
import multiprocessing
import os
import platform
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import proclimits
import psutil
import torch

from tom_bench.kernels import cpu
from tom_bench.tracing import fallback

FORK_BYTES = 300_000_000
"""What a worker takes besides its runs, if it shares the command's imports."""
IMPORT_BYTES, COMPILER_BYTES, CUDA_BYTES = 400_000_000, 700_000_000, 1_500_000_000
"""What it takes in addition for imports of its own, for Inductor with g++, and for CUDA's libraries."""
_MADV_HUGEPAGE = 14
"""Linux's number for it. A Python that was built on an old system, as conda's are, lacks the name."""


def cores() -> int:
    """Those that this process may use. A container sees all of the machine's, whatever its quota."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(visible, math.ceil(proclimits.get_cpu_limit() or visible))


def free_memory() -> int:
    """The bytes that this process and its children may still take, on the machine and in its container."""
    free, budget = psutil.virtual_memory().available, proclimits.get_memory_budget()
    return min(free, budget.available) if budget else free


def process_bytes(device: str, compiled: bool, alone: bool = False) -> int:
    """The main memory of a process that trains, besides its runs. One that is `alone` is nobody's fork."""
    imports = IMPORT_BYTES * (alone or not can_fork())
    return FORK_BYTES + imports + COMPILER_BYTES * compiled + CUDA_BYTES * (device != "cpu")


def can_fork() -> bool:
    """A fork inherits the imports. It is not safe beside CUDA or autograd's threads, nor on macOS."""
    return sys.platform == "linux" and not torch.cuda.is_available() and not _has_autograd_threads()


def _has_autograd_threads() -> bool:
    """A CUDA build of PyTorch may start them even without a GPU, and then refuses any gradient in a fork."""
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # It has just ended.
            if (thread / "comm").read_bytes().startswith(b"pt_autograd"):
                return True
    return False


@contextmanager
def one_thread() -> Iterator[None]:
    """A worker's arithmetic, in this process. A sum's last digits depend on the number of threads."""
    threads = torch.get_num_threads()
    _set_arithmetic(1, flush_denormal=True)
    try:
        yield
    finally:
        _set_arithmetic(threads, flush_denormal=False)


def _set_arithmetic(threads: int, flush_denormal: bool) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(flush_denormal)


def prepare_worker(cores: int = 1) -> None:
    """Set up a process that only trains, and has `cores` to itself."""
    cpu.use_cores(cores)
    _set_arithmetic(1, flush_denormal=True)
    if platform.libc_ver()[0] == "glibc":
        _tune_allocator()


def _tune_allocator() -> None:
    """Keep freed memory instead of faulting it in for every layer, and keep activations in huge pages."""
    libc, block = ctypes.CDLL(None), 2**24
    libc.malloc.restype = ctypes.c_void_p
    trim_threshold, mmap_threshold = -1, -3
    libc.mallopt(trim_threshold, 2**30)
    libc.mallopt(mmap_threshold, 2 * block)
    # The heap keeps these blocks, and the advice, once they are freed. Untouched pages cost nothing.
    for address in [libc.malloc(block) for _ in range(16)]:
        libc.madvise(ctypes.c_void_p(address - address % mmap.PAGESIZE), block, _MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(address))


def die_with_parent() -> None:
    """In a child process: leave Ctrl-C to the parent, and end as soon as it does, even by `kill -9`."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def share_out(work: Callable[[int], object], shares: int) -> None:
    """Call `work(0)` here, and `work` of each other share in a fork, as far as the memory allows.

    A fork fails silently. The caller must then do whatever is left, and so meets the same error itself.
    """
    # A share may compile a best response, and this process grows by as much as a fork does.
    processes = max(1, min(shares, free_memory() // (FORK_BYTES + COMPILER_BYTES)))

    def take_turns(first: int) -> None:
        for share in range(first, shares, processes):
            work(share)

    def helper(first: int) -> None:
        die_with_parent()
        fallback.tell(lambda tool, why: None)  # The caller meets the same, and says so.
        with suppress(Exception):
            take_turns(first)

    forks = []
    try:
        for first in range(1, processes):
            fork = multiprocessing.get_context("fork").Process(target=helper, args=(first,))
            fork.start()
            forks.append(fork)
        take_turns(0)
        for fork in forks:
            fork.join()
    finally:
        for fork in forks:
            fork.kill()
            fork.join()
