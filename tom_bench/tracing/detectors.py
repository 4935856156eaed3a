"""Find the first line of a task or a method that keeps it from being traced, compiled and captured."""

import random
import sys
import sysconfig
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

_READS = "Python reads a tensor's value"
PACKAGE = Path(__file__).parent.parent
_LIBRARIES = {"torch", "torchrl", "tensordict", "numpy", "pydantic"}
_aten = torch.ops.aten


class Untraceable(Exception):
    """An operation whose result a trace would freeze, or that waits for the device."""


class _NoExports(TorchFunctionMode):
    """These never reach the dispatcher, so a trace would keep their first answer without complaint."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.__repr__, Tensor.__format__):
            raise Untraceable(_READS)
        return func(*args, **(kwargs or {}))


class _NoHostSyncs(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.Tag.data_dependent_output in func.tags:
            raise Untraceable(_READS)
        if func.overloadpacket in (_aten.index, _aten.index_put, _aten.index_put_):
            masked = any(index is not None and index.dtype == torch.bool for index in args[1])
            fills = func.overloadpacket is not _aten.index and args[2].dim() == 0 and len(args[1]) == 1
            if masked and not fills:
                raise Untraceable("a boolean mask selects a varying number of rows")
        elif torch.Tag.dynamic_output_shape in func.tags:
            raise Untraceable(f"the shape of {func.overloadpacket.__name__} depends on a tensor's values")
        return func(*args, **(kwargs or {}))


def why_untraceable(work: Callable[[], object]) -> str | None:
    """Why `work` cannot be traced, with the file and line; None if it can."""
    before = _host_generators()
    try:
        with _NoExports(), _NoHostSyncs():
            work()
    except Exception as error:  # A real fault in the task is raised again by the first plain step.
        return located(error)
    if _host_generators() != before:
        return f"it draws random numbers from Python or NumPy instead of torch ({_first_host_draw(work)})"
    return None


def located(error: BaseException) -> str:
    """The error's first line, and the user's own line behind it if there is one."""
    cause, frame = str(error).partition("\n")[0] or type(error).__name__, task_frame(error)
    return f"{cause} ({frame.filename}:{frame.lineno})" if frame else cause


def _host_generators() -> tuple[object, ...]:
    _, words, position, *_ = np.random.get_state()  # type: ignore[misc]
    return random.getstate(), np.asarray(words).tobytes(), position


def _first_host_draw(work: Callable[[], object]) -> str:
    """The task's last line that began before Python's or NumPy's generator moved."""
    before, place = _host_generators(), "line unknown"

    def watch(frame: FrameType, event: str, argument: object) -> Any:
        nonlocal place
        if not _rank(frame.f_code.co_filename) or _host_generators() != before:
            return None
        running = frame.f_back if event == "return" and frame.f_back else frame
        place = f"{running.f_code.co_filename}:{running.f_lineno}"
        return watch

    previous = sys.gettrace()
    sys.settrace(watch)
    try:
        work()
    finally:
        sys.settrace(previous)
    return place


@cache
def _rank(filename: str) -> int:
    """3 for a user's own file, 2 for an installed task or scenario, 1 for VMAS's core, else 0."""
    path = Path(filename)
    if path.is_relative_to(PACKAGE):
        return 2 if "_bundled" in path.parts else 0
    if not {"site-packages", "dist-packages"} & set(path.parts):
        return 0 if filename.startswith("<") or path.is_relative_to(sysconfig.get_path("stdlib")) else 3
    if _LIBRARIES & set(path.parts):
        return 0
    return 1 if {"vmas", "simulator"} <= set(path.parts) else 2


def is_users(filename: str) -> bool:
    """Whether this file is a user's own, and not a library's or this package's."""
    return _rank(filename) == 3


def task_frame(error: BaseException) -> traceback.FrameSummary | None:
    """The deepest line behind `error` among those closest to the task's author."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _rank(frame.filename)]
    return max(reversed(frames), key=lambda frame: _rank(frame.filename), default=None)
