"""What to tell the user when work that had begun could not finish."""

import traceback
from pathlib import Path

from tom_bench import catalog
from tom_bench.config.settings import RunSpec
from tom_bench.errors import RESUME, UsageError
from tom_bench.store.folder import is_full


def full_disk(error: BaseException, root: Path) -> str | None:
    if isinstance(error, OSError) and is_full(error):
        return f"The disk is full ({error.strerror}), with results in {root}. Free some space. {RESUME}"
    return None


def describe(error: BaseException, spec: RunSpec) -> str:
    """The line of the user's task or method that raised, if one did; otherwise the traceback."""
    if isinstance(error, UsageError):
        return str(error)
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return "Out of memory. Lower `workers`, `batch` or `ppo.envs`."
    return catalog.explain_run(error, spec) or "".join(traceback.format_exception(error)).rstrip()
