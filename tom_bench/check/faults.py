"""What the checker reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from tom_bench.errors import UsageError
from tom_bench.tracing.detectors import task_frame

Kind = Literal[
    "raises",
    "shape or type",
    "not finite",
    "label out of range",
    "shared across the batch",
    "not redrawn",
    "undeclared state",
    "environments interact",
    "unseeded randomness",
    "done at reset",
    "illegal action",
    "mind in an observation",
    "symmetry",
    "indexed reset",
    "not compilable",
    "scores",
]


@dataclass(frozen=True)
class Fault:
    kind: Kind
    problem: str
    fix: str
    fatal: bool = True
    """Training on the task would crash or give wrong results."""

    def __str__(self) -> str:
        return f"{self.kind}: {self.problem}\n  Fix: {self.fix}"


def listed(things: Iterable[str | tuple[str, ...]]) -> str:
    """The first few of these names or addresses."""
    names = [thing if isinstance(thing, str) else ".".join(thing) for thing in things]
    return ", ".join(names[:4]) + (", ..." if len(names) > 4 else "")


def raised(error: Exception) -> Fault:
    """The fault for an exception, at the task's own line."""
    problem = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
    frame = task_frame(error)
    if frame is None:
        return Fault("raises", problem, "Correct what the message names.")
    place = f"{frame.filename}:{frame.lineno}, in {frame.name}\n    {frame.line}"
    return Fault("raises", f"{problem}\n  at {place}", "Correct that line.")
