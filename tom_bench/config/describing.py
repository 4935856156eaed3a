"""A run's settings under the keys that users type, and how two runs' settings differ."""

from collections.abc import Collection
from typing import Any

from tom_bench.config.settings import RUN_PPO, TEAMS, CoPlayer, Plugin, RunSpec


def split_team(key: str) -> tuple[str, str]:
    """`good.ppo.clip` as `("good", "ppo.clip")`. A key for both teams has an empty first part."""
    team, _, rest = key.partition(".")
    return (team, rest) if team in TEAMS and rest else ("", key)


def options_group(algorithm: Plugin) -> str:
    """What the keys of an algorithm's options start with: `pqn` for pqn, and `algorithm` for a file."""
    return algorithm.name if algorithm.bundled else "algorithm"


def _under(group: str, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{group}.{key}": value for key, value in values.items()}


def _of_team(spec: RunSpec, team: str) -> dict[str, Any]:
    own, model = spec.settings_of(team), spec.model_of(team)
    if own.fixed:
        return {"fixed": own.fixed}
    names = ("share", "start", "fixed", "partners", "partner_seats", "opponents")
    return (
        {"algorithm": own.algorithm, "model": model}
        | {name: getattr(own, name) for name in names}
        | _under("league", own.league.model_dump() if own.opponents == "league" else {})
        | _under("ppo", spec.ppo_of(team).model_dump(exclude=set(RUN_PPO)))
        | _under(options_group(own.algorithm), own.algorithm.options)
        | _under("model", model.options)
        | _under("method", spec.teams[team].options)
    )


def _shown(value: Any, paths: bool) -> Any:
    if isinstance(value, list):
        shown = [_shown(each, paths) for each in value]
        return shown[0] if len(value) == 1 and isinstance(value[0], CoPlayer) else shown
    if isinstance(value, Plugin):
        return value.source if paths else value.name
    if isinstance(value, CoPlayer):
        return value.source if paths or not value.digest else f"run-{value.digest[:12]}"
    return value


def dotted(spec: RunSpec, paths: bool = True) -> dict[str, Any]:
    """Every setting. Those that a team may have of its own are given for each team, as `good.ppo.clip`.

    Without `paths`, a user's file goes by its `name` and a saved run by the hash of its weights, so the
    values stay the same when a project moves.
    """
    values = {"frames": spec.frames, "schedule": spec.schedule} | _under("task", spec.task.options)
    values |= _under("ppo", spec.ppo.model_dump(include=set(RUN_PPO)))
    values |= _under("evaluation", spec.evaluation.model_dump())
    for team in spec.teams:
        values |= _under(team, _of_team(spec, team))
    return {key: _shown(value, paths) for key, value in values.items()}


def differences(
    old: RunSpec, new: RunSpec, ignoring: Collection[str] = (), paths: bool = False
) -> dict[str, tuple[Any, Any]]:
    """The old and new value of each setting that both runs have, that differs, and that is not ignored.

    A setting that only one run has follows from another, as `pqn.epochs` does from `algorithm`.
    """
    before, now = dotted(old, paths), dotted(new, paths)
    return {
        shortest(key, now): (before[key], value)
        for key, value in now.items()
        if before.get(key, value) != value and not (key in ignoring or split_team(key)[1] in ignoring)
    }


def shortest(key: str, values: dict[str, Any]) -> str:
    """`key` without its team, if every team that has the setting in `values` has the same value."""
    team, bare = split_team(key)
    agreed = all(values.get(f"{other}.{bare}", values[key]) == values[key] for other in TEAMS)
    return bare if team and agreed else key


def team_departures(spec: RunSpec) -> dict[str, Any]:
    """What `spec.team_settings` adds to the run's other settings, without paths. Usually it is empty."""
    usual = dotted(spec.model_copy(update={"team_settings": {}}), paths=False)
    own = dotted(spec, paths=False).items()
    return {key: value for key, value in own if key not in usual or usual[key] != value}
