"""Errors that a user is shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

RESUME = "The same command continues from the last checkpoint."


class UsageError(ValueError):
    """Bad input. The command line prints the message alone and exits with status 2."""


class RunError(RuntimeError):
    """Some runs did not finish. The command line prints the message alone and exits with status 1."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = sorted(known)
    nearest = get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names) or '(none)'}."
    return UsageError(f"Unknown {kind} {name!r}. {hint}")


def import_extra(module: str, need: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say what needs it and how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise UsageError(f"{need}. Install it from tom-bench's folder: pip install '.[{extra}]'") from None
