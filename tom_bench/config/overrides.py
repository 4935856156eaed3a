"""`KEY=VALUE` arguments."""

from collections.abc import Iterable
from typing import Any

from tom_bench.config import yaml_files
from tom_bench.errors import UsageError


def parse(arguments: Iterable[str]) -> dict[str, Any]:
    """`["ppo.envs=16", "seeds=[0,1]"]` as `{"ppo.envs": 16, "seeds": [0, 1]}`. Values are read as YAML."""
    values = {}
    for argument in arguments:
        key, _, text = argument.partition("=")
        if not key.strip() or not text.strip():
            raise UsageError(f"Expected KEY=VALUE, such as seeds=3, but got {argument!r}.")
        if text.startswith("[") and "]" not in text:
            raise UsageError(
                f"{argument!r} has no closing bracket. Write a list without spaces, or in quotes."
            )
        values[key.strip()] = yaml_files.parse(text, repr(argument))
    return values
