"""From the keys that reach each team to the settings that a run stores for it."""

import math
from dataclasses import dataclass, field
from typing import Any

from tom_bench import catalog
from tom_bench.catalog import files, summaries
from tom_bench.config import team_keys
from tom_bench.config.baselines import Team
from tom_bench.config.co_players import CoPlayers
from tom_bench.config.describing import options_group
from tom_bench.config.layers import Layer, Located, group, validate
from tom_bench.config.settings import PPO, RUN_PPO, League, Plugin, TeamSettings, built_in
from tom_bench.errors import UsageError

PLAIN_MODELS = ("mlp", "gru")
"""At their default options, these need nothing stored but `RunSpec.model`."""


@dataclass
class Plugins:
    """The methods, algorithms and models of a sweep, each loaded once."""

    _loaded: dict[tuple[str, str, str], tuple[Any, Plugin]] = field(default_factory=dict)
    _named: dict[tuple[str, str], str] = field(default_factory=dict)

    def load(self, kind: str, given: Located) -> tuple[Any, Plugin]:
        """The class, and its description without options."""
        key = kind, given.value, str(given.folder)
        if key not in self._loaded:
            with given.blamed():
                name = given.value.lower() if given.value.lower() in summaries.of(kind) else given.value
                loaded = catalog.load(kind, files.absolute(name, given.folder))
                plugin = catalog.describe(loaded)
                if (
                    kind != "method"
                    and self._named.setdefault((kind, plugin.name), plugin.source) != plugin.source
                ):
                    raise UsageError(f"Two {kind}s are called {plugin.name!r}. Give one another `name`.")
            self._loaded[key] = loaded, plugin
        return self._loaded[key]


@dataclass
class ResolvedTeam:
    method: Plugin
    settings: TeamSettings
    """With its model and all of PPO's settings spelt out, unless the team is fixed."""
    uses: set[str]
    """The keys, without a team's prefix, that have an effect on it."""


def resolve(
    teams: dict[str, Team], layer: Layer, default_model: Located, plugins: Plugins, co_players: CoPlayers
) -> dict[str, ResolvedTeam]:
    """`teams` are the baseline's, as far as the task has them, and `layer` holds every source's keys."""
    layers = {name: team_keys.of_team(layer, name) for name in teams}
    learners = [name for name, own in layers.items() if not team_keys.read(own).fixed]
    resolved = {}
    for name, team in teams.items():
        own = layers[name]
        kind, method = plugins.load("method", team.method)
        options = options_of(kind, team.inherited) | team.options
        if name not in learners:
            fixed = TeamSettings(fixed=co_players.several(name, own["fixed"]))
            resolved[name] = ResolvedTeam(_configured(kind, method, options, "method"), fixed, {"fixed"})
            continue
        method = _configured(kind, method, options | options_of(kind, group(own, "method")), "method")
        uses = {"algorithm", "model", "share", "start", "fixed", *_keys("method", kind.Options)}
        values = _learning(own, default_model, plugins, uses)
        values |= _company(own, name, len(learners) > 1, co_players, uses)
        resolved[name] = ResolvedTeam(method, TeamSettings(**values), uses)
    return resolved


def _learning(layer: Layer, default_model: Located, plugins: Plugins, uses: set[str]) -> dict[str, Any]:
    """A team's algorithm, model and PPO settings. Adds the keys that they read to `uses`."""
    keys = team_keys.read(layer)

    def chosen(key: str, default: Located) -> Located:
        return layer[key] if key in layer and layer[key].value is not None else default

    model_kind, model = plugins.load("model", chosen("model", default_model))
    model = _configured(model_kind, model, options_of(model_kind, group(layer, "model")), "model")
    kind, algorithm = plugins.load("algorithm", chosen("algorithm", Located(keys.algorithm)))
    prefix = options_group(algorithm)
    # The keys of a built-in algorithm are for it alone, so it can refuse those that it lacks.
    given = group(layer, prefix) if algorithm.bundled else options_of(kind, group(layer, prefix))
    algorithm = _configured(kind, algorithm, given, prefix)
    unused = {f"ppo.{key}" for key in (*kind.unused_ppo, *kind.Options.model_fields) if key not in RUN_PPO}
    uses |= _keys("model", model_kind.Options) | _keys(prefix, kind.Options) | (_keys("ppo", PPO) - unused)

    ppo = group(layer, "ppo")
    if "ppo.minibatches" in unused:
        envs = validate(PPO, ppo | {"minibatches": Located(1)}, "ppo.").envs
        if envs % (minibatches := algorithm.options.get("minibatches", 1)):
            raise UsageError(f"ppo.envs={envs} must be a multiple of {prefix}.minibatches={minibatches}")
        # PPO's own number has no effect on this team, so it must not be a reason to refuse `ppo.envs`.
        stated = validate(PPO, ppo | {"envs": ppo.get("minibatches", Located(PPO().envs))}, "ppo.")
        ppo["minibatches"] = Located(math.gcd(envs, stated.minibatches))
    if model.name in PLAIN_MODELS and model.options == model_kind.Options().model_dump(mode="json"):
        model = built_in(model.name)
    settings = validate(PPO, ppo, "ppo.").model_dump()
    return {"algorithm": algorithm, "model": model, "share": keys.share, "ppo": settings}


def _company(
    layer: Layer, team: str, rival_learns: bool, co_players: CoPlayers, uses: set[str]
) -> dict[str, Any]:
    """Whom a team starts from and trains with. Adds the keys that have an effect on it to `uses`."""
    keys, values = team_keys.read(layer), dict[str, Any]()
    if keys.start is not None:
        values["start"] = co_players.saved(team, keys.start, layer["start"])
    if len(co_players.agents[team]) > 1:
        uses.add("partners")
        if keys.partners:
            uses.add("partner_seats")
            values["partners"] = co_players.several(team, layer["partners"])
            values["partner_seats"] = co_players.seats(team, layer.get("partner_seats", Located(None)))
    if rival_learns:
        uses.add("opponents")
    if rival_learns and keys.opponents == "league":
        uses |= _keys("league", League)
        values |= {"opponents": "league", "league": validate(League, group(layer, "league"), "league.")}
    return values


def stored_form(
    teams: dict[str, ResolvedTeam], usual_ppo: dict[str, Any], usual_model: str
) -> dict[str, Any]:
    """The fields `ppo`, `model` and `team_settings` of a `RunSpec`, the same however the keys were given.

    The run takes the usual value of a setting if a team has it, and otherwise the last team's.
    A team then stores only where it departs from the run.
    """
    learners = {name: team.settings for name, team in teams.items() if not team.settings.fixed}

    def common(values: list[Any], usual: Any) -> Any:
        return usual if usual in values else values[-1]

    ppo = {
        key: common([own.ppo[key] for own in learners.values()], usual_ppo[key]) for key in PPO.model_fields
    }
    model = common([own.model.name for own in learners.values() if own.model], usual_model)
    settings = {name: team.settings for name, team in teams.items()}
    for name, own in learners.items():
        departures = {key: value for key, value in own.ppo.items() if value != ppo[key]}
        plain = model in PLAIN_MODELS and own.model == built_in(model)
        settings[name] = own.model_copy(update={"ppo": departures, "model": None if plain else own.model})
    stored = {name: own for name, own in settings.items() if own != TeamSettings()}
    return {"ppo": PPO(**ppo), "model": model, "team_settings": stored}


def options_of(owner: Any, layer: Layer) -> Layer:
    """The keys of `layer` that are options of this task, method, algorithm or model."""
    return {key: given for key, given in layer.items() if key in owner.Options.model_fields}


def _configured(kind: Any, plugin: Plugin, options: Layer, prefix: str) -> Plugin:
    values = validate(kind.Options, options, f"{prefix}.").model_dump(mode="json")
    return plugin.model_copy(update={"options": values})


def _keys(prefix: str, settings: Any) -> set[str]:
    return {f"{prefix}.{key}" for key in settings.model_fields}
