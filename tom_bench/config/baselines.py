"""Baseline files: a method, its options and any other settings for each team."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tom_bench.catalog import files
from tom_bench.config import team_keys, yaml_files
from tom_bench.config.describing import split_team
from tom_bench.config.layers import Layer, Located, dotted_layer, group, validate
from tom_bench.config.settings import FIRST_ORDER, TEAMS, Settings, Text
from tom_bench.errors import UsageError, unknown

_ABOUT_METHODS = ("method", "options", *TEAMS)
"""The keys, bare or under a team, that choose a method and its options."""


class _File(Settings):
    description: Text = ""
    base: str | None = None
    diagnostic: bool = False
    control: bool = False


class _Team(Settings):
    method: str
    options: dict[str, Any] | None = None


@dataclass(frozen=True)
class Team:
    method: Located
    options: Layer = field(default_factory=dict)
    inherited: Layer = field(default_factory=dict)
    """Options of the base's method, which apply as far as this method has them."""


@dataclass(frozen=True)
class Baseline:
    name: str
    source: str
    """What loads it again: a name, or an absolute path."""
    teams: dict[str, Team]
    changed: tuple[str, ...]
    """The teams that are not simply first-order."""
    settings: Layer = field(default_factory=dict)
    """Its keys about teams, such as `ppo.*` and `algorithm`, over those of its base."""
    own_settings: Layer = field(default_factory=dict)
    base: "Baseline | None" = None
    description: str = ""
    diagnostic: bool = False
    control: bool = False

    @property
    def only_adds_league(self) -> bool:
        """Whether it differs from its base in nothing but the opponents that it trains against."""
        heads = {split_team(key)[1].partition(".")[0] for key in self.own_settings}
        same_methods = self.base is not None and self.teams == self.base.teams
        return same_methods and {"opponents"} <= heads <= {"opponents", "league"}


def load(source: str, folder: Path = Path(), parents: tuple[Path, ...] = ()) -> list[Baseline]:
    """The baseline with this name or path. A file that gives one `method` yields one baseline per team."""
    path, team = _locate(source, folder)
    if path in parents:
        raise UsageError(f"{path} is its own `base`.")
    content = {"method": path.name} if path.suffix.lower() == ".py" else yaml_files.read(path)
    layer = dotted_layer(content, team_keys.GROUPS, path.parent, (*team_keys.VALUED, *_ABOUT_METHODS))
    methods = {key: given for key, given in layer.items() if split_team(key)[1] in _ABOUT_METHODS}
    settings = {k: given for k, given in layer.items() if team_keys.is_team_key(k) and k not in methods}
    team_keys.check_names(settings)
    for key in layer.keys() - {*methods, *settings, *_File.model_fields}:
        known = [*_File.model_fields, *_ABOUT_METHODS, *team_keys.GROUPS, *team_keys.known_keys()]
        raise layer[key].error(str(unknown("key", key, set(known))))
    file = validate(_File, {key: layer[key] for key in _File.model_fields if key in layer})
    named = {each: own for each in TEAMS if (own := _about_method_of(each, methods))}
    per_team: Layer = {key: methods[key] for key in ("method", "options") if key in methods}
    if (named and per_team) or not (
        named or "method" in per_team or ((settings or file.base) and not per_team)
    ):
        raise UsageError(
            f"{path} needs either `method` (with any `options`), for a baseline per team, "
            "or `good` and `adversary`, each a method or a mapping of `method` and `options`."
        )
    if team and not (per_team and team in TEAMS):
        raise UsageError(f"{source}: only a file with `method` takes a team, as FILE:good or FILE:adversary.")

    def build(name: str, teams: dict[str, Team], side: str = "") -> Baseline:
        if not files.is_bundled(path) and name in names():
            raise UsageError(f"{path} would replace the built-in baseline {name!r}. Rename the file.")
        base = None
        if file.base or side:
            with layer.get("base", Located(None)).blamed():
                base = _base(file.base or FIRST_ORDER, side, path.parent, (*parents, path))
        whole = dict(base.teams) if base else dict.fromkeys(TEAMS, Team(Located(FIRST_ORDER)))
        for each, own in teams.items():
            whole[each] = replace(own, inherited=whole[each].inherited | whole[each].options)
        everything = team_keys.over(base.settings if base else {}, settings)
        learns_apart = {split_team(key)[0] for key in everything if split_team(key)[1] != "fixed"}
        changed = {side, *learns_apart, *(each for each in TEAMS if whole[each].method.value != FIRST_ORDER)}
        again = name if files.is_bundled(path) else f"{path}:{side}".removesuffix(":")
        return Baseline(
            name,
            again,
            whole,
            tuple(each for each in TEAMS if each in changed),
            everything,
            settings,
            base,
            file.description,
            file.diagnostic,
            file.control,
        )

    if not per_team:
        return [build(path.stem, {each: _team(own) for each, own in named.items()})]
    changed_team = _team(per_team)
    return [build(f"{path.stem}_{side}", {side: changed_team}, side) for side in ([team] if team else TEAMS)]


def names() -> list[str]:
    """Every name that selects bundled baselines."""
    found = []
    for name, path in files.bundled_yaml("baseline").items():
        found += [name, *(f"{name}_{team}" for team in TEAMS if "method" in yaml_files.read(path))]
    return found


def _locate(source: str, folder: Path) -> tuple[Path, str]:
    path, team = files.split(source, files.YAML + files.PYTHON, folder)
    if path:
        return path, team.lower() if team.lower() in TEAMS else team
    bundled = files.bundled_yaml("baseline")
    if source in bundled:
        return bundled[source], ""
    if source not in names():
        raise unknown("baseline", source, names())
    name, _, team = source.rpartition("_")
    return bundled[name], team


def _base(source: str, side: str, folder: Path, parents: tuple[Path, ...]) -> Baseline:
    """With `base: second_order`, NAME_good builds on second_order_good."""
    if f"{source}_{side}" in files.bundled_yaml("baseline"):
        source = f"{source}_{side}"
    found = load(source, folder, parents)
    if len(found) > 1 and not side:
        raise UsageError(f"`base` must be one baseline, and {source} is two. Name the team.")
    return found[TEAMS.index(side)] if len(found) > 1 else found[0]


def _about_method_of(team: str, layer: Layer) -> Layer:
    """A team's `method` and `options`. `good: plain` is short for `good.method: plain`."""
    own = group(layer, team)
    if team in layer and "method" in own:
        raise own["method"].error(f"the {team} team is given two methods.")
    return own | {"method": layer[team]} if team in layer else own


def _team(layer: Layer) -> Team:
    if "method" not in layer:
        raise next(iter(layer.values())).error("a team with `options` needs a `method`.")
    validate(_Team, layer)
    method = layer["method"]
    with method.blamed():
        source = files.absolute(method.value, method.folder)
    return Team(
        replace(method, value=source), dotted_layer(layer.get("options", Located(None)).value or {}, ())
    )
