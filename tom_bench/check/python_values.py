"""What a task holds apart from its state. It belongs to the whole batch, and a trace would freeze it."""

import inspect
import itertools
import sys
from collections import deque
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from torch import Tensor

from tom_bench.envs.state import Address, Contents, members

CONTAINERS = (dict, list, deque)
_OURS_AND_PYTHONS = {*sys.stdlib_module_names, "tom_bench"}


def _frozen(value: Any) -> Any:
    """A copy that compares with `==`."""
    if isinstance(value, Tensor | np.ndarray):
        if value.ndim == 1 and len(value) <= 4 and all(each == each for each in value.tolist()):
            return tuple(value.tolist())  # It may be a colour, which a message spells out.
        return np.asarray(value.detach() if isinstance(value, Tensor) else value).tobytes()
    if isinstance(value, float):
        return value.hex()  # NaN must equal itself.
    if isinstance(value, itertools.count):
        return repr(value)
    return frozenset(value) if isinstance(value, set) else value


def own_values(contents: Contents) -> dict[Address, Any]:
    """The values in the task, its world and its entities that do not have a row for each environment."""
    return {at: _frozen(value) for at, value in contents.values().items() if not contents.is_batched(value)}


def changed(before: dict[Address, Any], after: dict[Address, Any]) -> list[Address]:
    """The addresses that are in only one of the two, or whose values differ."""
    return [
        at
        for at in before | after
        if at not in before or at not in after or not (before[at] is after[at] or before[at] == after[at])
    ]


@cache
def _is_library(module: str | None, kind: type) -> bool:
    """Whether this is neither the user's code nor the installed package that the task `kind` comes from."""
    package = (module or "builtins").partition(".")[0]
    if package in _OURS_AND_PYTHONS or str(module).startswith("vmas.simulator"):
        return True
    if any(base.__module__.partition(".")[0] == package for base in kind.__mro__):
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return bool({"site-packages", "dist-packages"} & {*Path(file).parts})


@cache
def _names(code: CodeType) -> frozenset[str]:
    """The global variables and attributes that `code` and the functions inside it mention."""
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(code.co_names).union(*inner)


def shared_values(kind: type) -> dict[Address, Any]:
    """The variables of classes, modules and closures that the code of the task class `kind` can reach."""
    seen: set[int] = set()

    def walk(value: Any, address: Address, names: frozenset[str]) -> Iterator[tuple[Address, Any]]:
        value = value.fget if isinstance(value, property) else getattr(value, "__func__", value)
        inside: dict[str, Any] | None = None
        if isinstance(value, ModuleType) and not _is_library(value.__name__, kind):
            # Another function may mention other variables of it, so a module is never marked as seen.
            for name in sorted(names & vars(value).keys() - {*address}):
                yield from walk(vars(value)[name], (*address, name), names)
            return
        if id(value) in seen:
            return
        if isinstance(value, type) and not _is_library(value.__module__, kind):
            seen.add(id(value))
            for base in value.__bases__:
                yield from walk(base, (base.__name__,), names)
            inside = {name: each for name, each in vars(value).items() if not name.startswith("__")}
        elif inspect.isfunction(value) and not _is_library(value.__module__, kind):
            seen.add(id(value))
            names, outside = _names(value.__code__), value.__globals__
            variables = inspect.getclosurevars(value).nonlocals if value.__closure__ else {}
            for name, each in (
                {n: outside[n] for n in sorted(names) if n in outside} | dict(variables)
            ).items():
                yield from walk(each, (name,), names)
            inside = vars(value) | {"defaults": [value.__defaults__, value.__kwdefaults__]}
        elif isinstance(value, (*CONTAINERS, tuple, SimpleNamespace)) or not _is_library(
            type(value).__module__, kind
        ):
            inside = members(value)
        if inside is None:
            yield address, _frozen(value)
            return
        seen.add(id(value))
        kept.append(value)
        for name, each in inside.items():
            yield from walk(each, (*address, name), names)

    kept: list[Any] = []  # An object that is freed during the walk could hand its id to another.
    return dict(walk(kind, (kind.__name__,), frozenset()))
