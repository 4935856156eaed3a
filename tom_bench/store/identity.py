"""What a run's settings are, apart from where its files lie.

A hash of settings would move whenever a setting was added. So a name that comes from one, a run's `key` or
a batch's `name`, is computed once and stored, and is never computed again for the same run or batch.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import BaseModel

from tom_bench.config.describing import team_departures
from tom_bench.config.settings import CoPlayer, Plugin, RunSpec, built_in

Source = Plugin | CoPlayer
"""The parts of a `RunSpec` that can hold a path."""
ANALYSIS_VERSION = 1
"""Raise it when a measure's definition changes: stored analyses are then made again."""


def digest(content: object) -> str:
    """A short hash of plain data. Stored files hold these, so it must never change."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def analysis_inputs(weights: str, task: dict[str, Any], others: str, version: int = ANALYSIS_VERSION) -> str:
    """A hash of what a measure comes from: the run's weights, its task and the other policies that it met."""
    return digest([version, weights, task, others])


def _as_data(value: Any, describe: Callable[[Source], Any]) -> Any:
    """`value` as plain data, with `describe(source)` in the place of every source within it."""
    if isinstance(value, Source):
        return describe(value)
    if isinstance(value, BaseModel | dict):
        return {name: _as_data(item, describe) for name, item in dict(value).items()}
    return [_as_data(item, describe) for item in value] if isinstance(value, list) else value


def _without_path(source: Source) -> Any:
    if isinstance(source, CoPlayer):
        return f"weights {source.digest[:16]}" if source.digest else source.source
    # A bundled file's version vouches for its rules. Its hash also moves when a comment does.
    return source.model_dump(exclude={"source", "digest"} if source.bundled else {"source"})


def portable(settings: BaseModel) -> dict[str, Any]:
    """A `RunSpec`, or anything that holds some, as plain data that is the same on every machine.

    Paths are private, and change when a project moves, so a file appears as its hash or its version.
    """
    return _as_data(settings, _without_path)


def sources(spec: RunSpec) -> dict[tuple[str, str], Source]:
    """Each file or folder that a run names, under a key that does not depend on where it lies."""
    found: dict[tuple[str, str], Source] = {(kind, each.name): each for kind, each in spec.plugins()}
    for team in spec.team_settings.values():
        players = [team.start, *team.fixed, *team.partners]
        found |= {("weights", each.digest): each for each in players if each and each.digest}
    return found


def relocated(spec: RunSpec, found: dict[tuple[str, str], Source]) -> RunSpec:
    """`spec`, with its files where `found`, the `sources` of some other runs, has them."""
    moves = {}
    for key, old in sources(spec).items():
        new = found.get(key, old)
        # Format 1 hashed fewer of a plug-in's files. It takes the fuller hash, so that later edits show.
        fuller = (
            isinstance(old, Plugin) and isinstance(new, Plugin) and not old.bundled and old.same_code(new)
        )
        if (place := (new.source, new.digest if fuller else old.digest)) != (old.source, old.digest):
            moves[old.source] = dict(zip(("source", "digest"), place, strict=True))
    if not moves:
        return spec
    return RunSpec.model_validate(_as_data(spec, lambda each: each.model_copy(update=moves.get(each.source))))


def plugin_settings(prefix: str, plugin: Plugin) -> dict[str, Any]:
    """A plug-in's name, version and options, under flat keys. Stored hashes depend on these spellings."""
    return _code(prefix, plugin) | _prefixed(prefix, plugin.options.items())


def training_settings(spec: RunSpec) -> dict[str, Any]:
    """What is neither the task's nor a method's, under flat keys. A team has only its departures."""
    settings = spec.model_dump(include={"frames", "model", "schedule"})
    settings |= _prefixed("ppo", spec.ppo) | _prefixed("evaluation", spec.evaluation)
    settings |= team_departures(spec)
    for team, own in spec.team_settings.items():
        for kind, plugin in (("algorithm", own.algorithm), ("model", own.model)):
            if plugin and plugin != built_in(plugin.name):
                settings |= _code(f"{team}.{kind}", plugin)
    return settings


def _code(prefix: str, plugin: Plugin) -> dict[str, Any]:
    file = {} if plugin.bundled else {f"{prefix} file hash": plugin.digest}
    return {prefix: plugin.name, f"{prefix} version": plugin.version} | file


def _prefixed(prefix: str, items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {f"{prefix}.{key}": value for key, value in items}
