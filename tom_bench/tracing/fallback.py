"""What only makes a run faster, and may be unusable on a machine: the compiler, tracing, Halide and Triton.

Each is tried in the process that needs it. If it fails, the user reads one line, and PyTorch's own
operations do the same work.
"""

from collections.abc import Callable

from tom_bench.text import printable, show

_LONGEST_CAUSE = 200
_verdicts: dict[str, bool] = {}
_listener: Callable[[str, str], None] | None = None


def usable(tool: str, trial: Callable[[], object]) -> bool:
    """Whether `trial`, a small job for `tool`, succeeds. A process tries it only once."""
    if tool not in _verdicts:
        _verdicts[tool] = True  # The trial itself may ask.
        try:
            trial()
        except Exception as error:
            give_up(tool, cause(error))
    return _verdicts[tool]


def given_up(tool: str) -> bool:
    return _verdicts.get(tool) is False


def give_up(tool: str, why: str) -> None:
    """Do without `tool` in this process, and say so unless that has been said."""
    if given_up(tool):
        return
    _verdicts[tool] = False
    if _listener:
        _listener(tool, why)
    else:
        show(line(tool, why))


def line(tool: str, why: str) -> str:
    return f"{tool} is unusable here ({why}), so the run goes on without it, more slowly."


def cause(error: BaseException | str) -> str:
    """The one line that says most. A compiler's complaint comes after pages of its command line."""
    lines = [each.strip() for each in str(error).splitlines() if each.strip()] or [type(error).__name__]
    complaint = next((each.partition("error: ")[2] for each in lines if "error: " in each), lines[0])
    return printable(complaint)[:_LONGEST_CAUSE].rstrip(".")


def tell(listener: Callable[[str, str], None] | None) -> None:
    """From now on, pass each tool that is given up, and why, to `listener` instead of printing the line."""
    global _listener
    _listener = listener


def forget() -> None:
    """Try everything again, as a new command would."""
    _verdicts.clear()
