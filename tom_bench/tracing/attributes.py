"""Everything that a user's modules can reach in Python: to find their weights, and to see what changes."""

import functools
import inspect
import io
import pickle
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, Generic, TypeVar

from tensordict import TensorDictBase
from torch import Tensor, nn

from tom_bench.tracing.detectors import is_users

T = TypeVar("T")
_TORCHS = set(vars(nn.Module()))
_CONTAINERS = list, tuple, set, frozenset, deque
_PLAIN = type(None), bool, int, float, complex, str, bytes


@dataclass(frozen=True)
class Unwatched(Generic[T]):
    """A reference whose object is neither a part nor the state of the module that holds it."""

    value: T


def engines_attributes(module: nn.Module) -> dict[str, Any]:
    """Those that the engine sets, if the module is a method or an algorithm."""
    return {name: vars(module)[name] for name in getattr(type(module), "set_by_engine", ())}


def plain_attributes(module: nn.Module) -> dict[str, Any]:
    """Its own attributes that are not parameters, buffers or modules."""
    skipped = _TORCHS | engines_attributes(module).keys()
    return {k: v for k, v in vars(module).items() if k not in skipped and not isinstance(v, Unwatched)}


def defined_by_user(value: Any) -> bool:
    module = value if isinstance(value, ModuleType) else sys.modules.get(getattr(value, "__module__", ""))
    return is_users(getattr(module, "__file__", None) or "<built in>")


def _own(namespace: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    return ((f".{name}", value) for name, value in list(namespace.items()) if not name.startswith("__"))


def _held(value: Any) -> Iterable[tuple[str, Any]] | None:
    """What `value` holds, each with the text that selects it; None if one cannot look inside."""
    if isinstance(value, nn.Module):
        return _own(value._modules | value._parameters | value._buffers | plain_attributes(value))
    if isinstance(value, dict | TensorDictBase):
        return [(f"[{key!r}]", item) for key, item in value.items()]
    if isinstance(value, _CONTAINERS):
        return [(f"[{index}]", item) for index, item in enumerate(value)]
    if isinstance(value, functools.partial):
        return [("", value.func), ("", value.args), ("", value.keywords)]
    if isinstance(value, MethodType):
        return [("", value.__self__)]
    if isinstance(value, FunctionType) and is_users(value.__code__.co_filename):
        return _own(inspect.getclosurevars(value).nonlocals)
    if isinstance(value, type | ModuleType | FunctionType):
        return []
    if isinstance(value, SimpleNamespace) or defined_by_user(type(value)):
        slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
        return _own(getattr(value, "__dict__", {}) | {name: getattr(value, name, None) for name in slots})
    return None


def _held_by_code(value: Any) -> Iterable[tuple[str, Any]] | None:
    """`_held`, and the variables of the user's classes, modules and functions, which all runs would share."""
    if isinstance(value, ModuleType | type) and defined_by_user(value):
        # Pydantic and `abc` keep caches of their own on a class.
        return [(name, item) for name, item in _own(vars(value)) if not name.startswith(("._abc", ".model_"))]
    if isinstance(value, staticmethod | classmethod):
        return [("", value.__func__)]
    if isinstance(value, FunctionType) and is_users(value.__code__.co_filename):
        defaults = ("'s defaults", value.__defaults__), ("'s module", sys.modules.get(value.__module__))
        return [*(_held(value) or []), *_own(vars(value)), *defaults]
    return _held(value)


def walk(
    roots: Mapping[str, Any], into_code: bool = False, skipped: Iterable[Any] = ()
) -> Iterator[tuple[str, Any, bool]]:
    """Every value that `roots` reach, with its path and whether the walk looked inside it."""
    waiting, seen, left_out = deque(roots.items()), {}, set(map(id, skipped))
    while waiting:
        path, value = waiting.popleft()
        if id(value) in left_out:
            continue
        held = (
            None if isinstance(value, (*_PLAIN, Tensor)) else (_held_by_code if into_code else _held)(value)
        )
        yield path, value, held is not None
        if held is not None and id(value) not in seen:
            seen[id(value)] = value
            waiting.extend(((path + step).lstrip("."), item) for step, item in held)


def code_of(module: nn.Module) -> dict[str, Any]:
    """The user's classes behind `module`, and the Python modules that define them, as roots for `walk`."""
    values = [value for _, value, _ in walk({"": module})]
    classes = {kind: None for value in values for kind in type(value).__mro__ if defined_by_user(kind)}
    modules = dict.fromkeys(sys.modules[kind.__module__] for kind in classes)
    return {kind.__name__: kind for kind in classes} | {
        "." * count: each for count, each in enumerate(modules)
    }


def adopt(module: nn.Module, known: nn.Module) -> None:
    """Register the networks and parameters that `module` keeps in lists, closures and other objects.

    They are then optimised, stored and moved like any others. Those of `known` are left to it.
    """
    found = nn.Module()
    owned = {id(each) for root in (module, known) for each in (*root.modules(), *root.parameters())}
    for _, value, _ in list(walk({"": module})):
        if isinstance(value, nn.Module) and id(value) not in owned:
            found.add_module(f"network_{len(found._modules)}", value)
            owned |= {id(each) for each in (*value.modules(), *value.parameters())}
        elif isinstance(value, Tensor) and value.requires_grad and value.is_leaf and id(value) not in owned:
            found._parameters[f"parameter_{len(found._parameters)}"] = value  # type: ignore[assignment]
            owned.add(id(value))
    if found._modules or found._parameters:
        module.add_module("adopted", found)


class Fingerprint:
    """The Python state behind `roots` at one moment. Tensors count by identity, and not by their values."""

    def __init__(
        self, roots: Mapping[str, Any], into_code: bool = False, skipped: Sequence[Any] = ()
    ) -> None:
        self._walked = roots, into_code, skipped
        # The values are kept, so that no new object can take the address of an old one.
        self.values = list(walk(*self._walked))
        self.marks = [(path, _mark(value, opened)) for path, value, opened in self.values]

    def changed(self) -> str | None:
        """The path of something that has changed since, if anything has."""
        before, now = dict(self.marks), dict(Fingerprint(*self._walked).marks)
        differing = [path for path in now | before if path not in before or before[path] != now.get(path)]
        return min(differing, key=len, default=None)


def _mark(value: Any, opened: bool) -> Any:
    if isinstance(value, _PLAIN):
        return repr(value)
    if isinstance(value, Tensor):
        return id(value), value.data_ptr()
    if opened:
        return type(value), len(value) if isinstance(value, (dict, *_CONTAINERS)) else 0
    try:
        return pickle.dumps(value)  # Arrays and random generators show their state in this way.
    except Exception:
        # There is no telling where a generator has got to, so it counts as having moved.
        return object() if isinstance(value, Iterator) and not isinstance(value, io.IOBase) else id(value)
