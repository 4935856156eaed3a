"""Baseline files: a method and its options for each team."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tom_bench.catalog import files
from tom_bench.config import yaml_files
from tom_bench.config.layers import Layer, Located, dotted_layer, group, validate
from tom_bench.config.settings import ADVERSARY, FIRST_ORDER, GOOD, Settings
from tom_bench.errors import UsageError, unknown

TEAMS = (GOOD, ADVERSARY)


class _File(Settings):
    description: str = ""
    base: str | None = None
    diagnostic: bool = False
    control: bool = False
    method: str | None = None
    options: dict[str, Any] | None = None
    good: Any = None
    adversary: Any = None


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
    """Its own `ppo.*` keys."""
    base: "Baseline | None" = None
    description: str = ""
    diagnostic: bool = False
    control: bool = False

    @property
    def needs_adversary(self) -> bool:
        return self.changed == (ADVERSARY,)


def load(source: str, folder: Path = Path(), parents: tuple[Path, ...] = ()) -> list[Baseline]:
    """The baseline with this name or path. A file that gives one `method` yields one baseline per team."""
    path, team = _locate(source, folder)
    if path in parents:
        raise UsageError(f"{path} is its own `base`.")
    content = {"method": path.name} if path.suffix.lower() == ".py" else yaml_files.read(path)
    layer = dotted_layer(content, ["ppo"], path.parent)
    settings = {f"ppo.{key}": given for key, given in group(layer, "ppo").items()}
    file = validate(_File, {key: given for key, given in layer.items() if key not in settings})
    named = [each for each in TEAMS if each in layer]
    if bool(file.method) == bool(named) or (named and file.options):
        raise UsageError(
            f"{path} needs either `method` (with any `options`), for a baseline per team, "
            "or `good` and `adversary`, each a method or a mapping of `method` and `options`."
        )
    if team and (named or team not in TEAMS):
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
        changed = [each for each in TEAMS if each == side or whole[each].method.value != FIRST_ORDER]
        inherited = base.settings if base else {}
        again = name if files.is_bundled(path) else f"{path}:{side}".removesuffix(":")
        return Baseline(
            name,
            again,
            whole,
            tuple(changed),
            inherited | settings,
            base,
            file.description,
            file.diagnostic,
            file.control,
        )

    if named:
        return [build(path.stem, {each: _team(layer[each]) for each in named})]
    own = _own_method(layer)
    return [build(f"{path.stem}_{side}", {side: own}, side) for side in ([team] if team else TEAMS)]


def names() -> list[str]:
    """Every name that selects bundled baselines."""
    found = []
    for name, path in files.bundled_yaml("baseline").items():
        found += [name, *(f"{name}_{team}" for team in TEAMS if "method" in yaml_files.read(path))]
    return found


def _locate(source: str, folder: Path) -> tuple[Path, str]:
    path, team = files.split(source, files.YAML + files.PYTHON, folder)
    if path:
        return path, team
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


def _team(given: Located) -> Team:
    if isinstance(given.value, dict):
        layer = dotted_layer(given.value, (), given.folder)
        if "method" not in layer:
            raise given.error("a team needs a `method`.")
    else:
        layer = {"method": given}
    validate(_Team, layer)
    return _own_method(layer)


def _own_method(layer: Layer) -> Team:
    method = layer["method"]
    with method.blamed():
        source = files.absolute(method.value, method.folder)
    return Team(
        replace(method, value=source), dotted_layer(layer.get("options", Located(None)).value or {}, ())
    )
