"""Find the first line of a task that keeps it from being traced, compiled and captured."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from tom_bench.envs.randomness import forbid_host_randomness

_READS = "Python reads a tensor's value"
_aten = torch.ops.aten


class Untraceable(Exception):
    """An operation whose result a trace would freeze, or that waits for the device."""


class _NoExports(TorchFunctionMode):
    """These never reach the dispatcher, so a trace would keep their first answer without complaint."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.tolist, Tensor.numpy, Tensor.__array__):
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


def find_obstacle(work: Callable[[], object]) -> str | None:
    """Why `work` cannot be traced, with the file and line; None if it can."""

    def watched() -> None:
        with _NoExports(), _NoHostSyncs():
            work()

    try:
        forbid_host_randomness(watched)
    except Exception as error:  # A real fault in the task is raised again by the first plain step.
        cause = str(error).partition("\n")[0] or type(error).__name__
        frame = task_frame(error)
        return f"{cause} ({frame.filename}:{frame.lineno})" if frame else cause
    return None


def task_frame(error: BaseException) -> traceback.FrameSummary | None:
    """The deepest line of the task's own behind `error`; failing that, of another library's, such as VMAS."""
    package = Path(__file__).parent.parent
    frames = [(frame, Path(frame.filename)) for frame in traceback.extract_tb(error.__traceback__)]
    outside = [
        (frame, path)
        for frame, path in frames
        if not path.is_relative_to(Path(torch.__file__).parent)
        and (not path.is_relative_to(package) or "_bundled" in path.parts)
        and path.name != "contextlib.py"
    ]
    own = [frame for frame, path in outside if not {"site-packages", "dist-packages"} & set(path.parts)]
    scenarios = [frame for frame, path in outside if "simulator" not in path.parts]
    candidates = own or scenarios or [frame for frame, _ in outside]
    return candidates[-1] if candidates else None
