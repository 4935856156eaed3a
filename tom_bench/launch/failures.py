"""What to tell the user when work that had begun could not finish."""

import errno
import traceback
from pathlib import Path

from tom_bench import catalog
from tom_bench.catalog import files
from tom_bench.config import RunSpec
from tom_bench.errors import UsageError

RESUME = "The same command continues from the last checkpoint."


class RunError(RuntimeError):
    """Some runs did not finish. The command line prints the message alone and exits with status 1."""


def full_disk(error: BaseException, root: Path) -> str | None:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"The disk is full ({error.strerror}), with results in {root}. Free some space. {RESUME}"
    return None


def describe(error: BaseException, spec: RunSpec) -> str:
    """The line of the user's task or method that raised, if one did; otherwise the traceback."""
    if isinstance(error, UsageError):
        return str(error)
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return "Out of memory. Lower `workers`, `batch` or `ppo.envs`."
    sources = [plugin.source for plugin in (spec.task, *spec.teams.values())]
    own = [
        Path(source.rpartition(":")[0])
        for source in sources
        if source.rpartition(":")[0].lower().endswith(files.PYTHON)
    ]
    return catalog.explain(error, own) or "".join(traceback.format_exception(error)).rstrip()
