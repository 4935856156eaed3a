"""Settings as users give them: flat, dotted keys, each value with the place that it came from."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tom_bench.config.describing import split_team
from tom_bench.config.settings import Settings
from tom_bench.errors import UsageError

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Located:
    value: Any
    place: str = ""
    """File and line; empty on the command line."""
    folder: Path = Path()
    """What a relative path in the value starts from."""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Add the place to any `UsageError` from inside."""
        try:
            yield
        except UsageError as error:
            raise self.error(str(error)) from error.__cause__

    def error(self, message: str) -> UsageError:
        return UsageError(f"{self.place}: {message}" if self.place else message)


Layer = dict[str, Located]


def dotted_layer(
    values: Mapping[str, Any],
    groups: Collection[str],
    folder: Path = Path(),
    valued: Collection[str] = (),
    prefix: str = "",
) -> Layer:
    """`{"ppo": {"envs": 16}}` and `{"ppo.envs": 16}` as one form, for the keys in `groups`.

    A group may also stand under `vary` or under a team. Those in `valued` may hold a value instead.
    """
    layer: Layer = {}
    for name, value in values.items():
        key, given = (
            f"{prefix}{name}",
            Located(_plain(value), getattr(values, "places", {}).get(name, ""), folder),
        )
        head = split_team(key.removeprefix("vary."))[1]
        if head not in groups or (head in valued and not isinstance(value, Mapping)):
            new = {key: given}
        elif value is None or isinstance(value, Mapping):
            new = dotted_layer(value or {}, groups, folder, valued, f"{key}.")
        else:
            raise given.error(f"{key}={value!r}: `{key}` is a group of settings. Set {key}.KEY instead.")
        for each in new.keys() & layer.keys():
            raise new[each].error(f"duplicate key {each!r}.")
        layer |= new
    return layer


def as_list(value: Any) -> list[Any]:
    """The value of a key that takes none, one or several."""
    return [] if value is None else value if isinstance(value, list) else [value]


def _plain(value: Any) -> Any:
    """Callers in Python also pass paths, tuples, ranges and NumPy's values."""
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value


def group(layer: Layer, name: str) -> Layer:
    """The keys under `name.`, without that prefix."""
    return {key.removeprefix(f"{name}."): each for key, each in layer.items() if key.startswith(f"{name}.")}


def validate(kind: type[S], layer: Layer, prefix: str = "") -> S:
    """`kind.parse`, with errors that say where the value was written."""
    try:
        settings = kind.parse({key: given.value for key, given in layer.items()}, prefix)
    except UsageError as error:
        for key, given in layer.items():
            if re.match(rf"(Unknown key ')?{re.escape(prefix + key)}['=.]", str(error)):
                raise given.error(str(error)) from None
        raise
    for key, given in layer.items():
        # Pydantic would take `true` for the number 1.
        if isinstance(given.value, bool) and not isinstance(getattr(settings, key), bool):
            raise given.error(f"{prefix}{key}={str(given.value).lower()}: Input should be a number")
    return settings
