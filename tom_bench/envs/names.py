"""Let a wrapped VMAS scenario keep members of its own under names that the task contract also uses.

A scenario is written without knowing about `Task`, so it may have its own `self.max_steps`, `self.teams`
or `def draw`. One object then has two members of one name. tom-bench's code gets the task's, and any
other code gets the scenario's, exactly as it would under stock VMAS.
"""

import sys
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from vmas.simulator.scenario import BaseScenario

T = TypeVar("T")
_PACKAGE = "tom_bench."


class Computed(Generic[T]):
    """A read-only property that gives way to an instance's attribute of the same name."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        return self if instance is None else self.compute(instance)  # type: ignore[return-value]


def wrapped_classes(kind: type, contract: type) -> list[type]:
    """The bases of the task `kind` that belong to a scenario which knows nothing of `contract`."""
    scenarios = [base for base in kind.__mro__ if issubclass(base, BaseScenario)]
    theirs = {each for base in scenarios if not issubclass(base, contract) for each in base.__mro__}
    return [base for base in kind.__mro__ if base in theirs and base not in BaseScenario.__mro__]


def separate_names(kind: Any, contract: type) -> None:
    """Give the task class `kind` the lookup described above, if it wraps a scenario."""
    wrapped = wrapped_classes(kind, contract)
    if not wrapped:
        return
    declaring = [base for base in kind.__mro__ if base not in wrapped]
    ours = [base for base in declaring if base.__module__.startswith(_PACKAGE)]
    names = {name for base in ours for name in vars(base) if "__" not in name} | {"name"}
    names -= {*dir(BaseScenario)}

    def get(task: Any, name: str) -> Any:
        if name in names:
            asked_by_engine = sys._getframe(1).f_globals.get("__name__", "").startswith(_PACKAGE)
            if not asked_by_engine and name in vars(task):
                return vars(task)[name]
            for base in declaring if asked_by_engine else wrapped:
                if name in vars(base):
                    member = vars(base)[name]
                    return member.__get__(task, type(task)) if hasattr(member, "__get__") else member
        return object.__getattribute__(task, name)

    def set_(task: Any, name: str, value: Any) -> None:
        if name not in names:
            return object.__setattr__(task, name, value)
        member: Any = next((vars(base)[name] for base in wrapped if name in vars(base)), None)
        if hasattr(member, "__set__"):
            return member.__set__(task, value)
        vars(task)[name] = value

    kind.__getattribute__, kind.__setattr__ = get, set_
