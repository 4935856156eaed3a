"""Hand a task's options to the VMAS scenario that it wraps, as the keywords that the scenario expects."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tom_bench.errors import UsageError


def keywords_for_init(wrapped: list[type], options: dict[str, Any]) -> dict[str, Any]:
    """The options that the constructor of the scenario, whose classes are `wrapped`, has parameters for."""
    named = inspect.signature(wrapped[0]).parameters if wrapped else {}
    return {name: value for name, value in options.items() if name in named}


def keywords_for_world(
    make_world: Callable[..., Any], wrapped: list[type], options: dict[str, Any]
) -> dict[str, Any]:
    """The other options. `max_steps` is tom-bench's own, so it goes only to a scenario that asks for it."""
    named = inspect.signature(make_world).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in named.values()):
        return {name: value for name, value in options.items() if name in named}
    withheld = {*keywords_for_init(wrapped, options)}
    if "max_steps" not in named and not _asks_for("max_steps", wrapped):
        withheld.add("max_steps")
    return {name: value for name, value in options.items() if name not in withheld}


def _asks_for(name: str, wrapped: list[type]) -> bool:
    """Whether the scenario's `make_world` has this parameter, or a method looks it up among keywords."""
    methods = [member for base in wrapped for member in vars(base).values() if inspect.isfunction(member)]
    for method in methods:
        code = method.__code__
        if name in code.co_consts and code.co_flags & inspect.CO_VARKEYWORDS:
            return True
        if method.__name__ == "make_world" and name in inspect.signature(method).parameters:
            return True
    return False


@contextmanager
def refusing_unused_keywords() -> Iterator[None]:
    """VMAS only warns of a keyword that its scenario does not know, and goes on without it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Scenario kwargs")
        try:
            yield
        except UserWarning as unused:
            raise UsageError(
                f"{str(unused).partition(' This will')[0]} Spell each option as the VMAS scenario does, "
                "or pop it from kwargs in a make_world of your own."
            ) from None
