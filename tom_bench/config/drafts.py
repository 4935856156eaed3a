"""From a task, a baseline and a layer of keys to the settings of one run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from tom_bench import catalog
from tom_bench.config import team_keys, teams
from tom_bench.config.baselines import Baseline
from tom_bench.config.co_players import CoPlayers
from tom_bench.config.describing import dotted, split_team
from tom_bench.config.layers import Layer, Located, group, validate
from tom_bench.config.settings import PPO, Evaluation, RunSpec
from tom_bench.config.sweeps import Training
from tom_bench.config.unused import Uses
from tom_bench.envs.relabellings import has_symmetries
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError


@dataclass
class Draft:
    """A run without its seed, and what became of the keys that it was made from."""

    spec: RunSpec
    layer: Layer
    uses: Uses

    @cached_property
    def _values(self) -> dict[str, Any]:
        return dotted(self.spec)

    def places_of(self, key: str) -> list[str]:
        """The entries of `dotted(spec)` that `key` decides. There are none if it has no effect."""
        team, bare = split_team(key)
        reached = [team] if team else [each for each in self.spec.teams if f"{each}.{key}" not in self.layer]
        places = [f"{each}.{bare}" for each in reached if bare in self.uses.keys.get(each, ())]
        return [place for place in [*places, *([] if team else [key])] if place in self._values]


class SpecMaker:
    """Makes the runs of one task."""

    def __init__(self, task: type[Task], plugins: teams.Plugins) -> None:
        self.task, self.plugins, self.described = task, plugins, catalog.describe(task)
        path = catalog.file_of(task)
        self._ppo = {f"ppo.{key}": Located(value, f"{path}, `ppo`") for key, value in task.ppo.items()}
        self._model = Located(task.model, f"{path}, `model`", path.parent)
        self._schedule = {"schedule": Located(task.schedule, f"{path}, `schedule`")}
        team_keys.check_names(self._ppo)
        self._co_players: dict[str, CoPlayers] = {}
        self._standards: dict[tuple[int, str], Draft] = {}

    def _options(self, layer: Layer) -> dict[str, Any]:
        given = teams.options_of(self.task, group(layer, "task"))
        return validate(self.task.Options, given, "task.").model_dump(mode="json")

    def _players(self, options: dict[str, Any]) -> CoPlayers:
        """Builds the task once at these options, and checks it if it is a user's."""
        if str(options) not in self._co_players:
            with torch.random.fork_rng(devices=[]), catalog.blaming(catalog.file_of(self.task)):
                if not self.described.bundled:
                    _check_task(self.task(**options))
                sample = self.task(**options)
                sample.env_make_world(1, torch.device("cpu"))
                agents = {team: [agent.name for agent in agents] for team, agents in sample.teams().items()}
            self._co_players[str(options)] = CoPlayers(self.task(**options), agents)
        return self._co_players[str(options)]

    def draft(self, baseline: Baseline, given: Layer) -> Draft:
        """`given` is what the sweep and the command line say. It overrides the task and the baseline."""
        usual = team_keys.over(self._ppo, baseline.settings)
        layer, options = team_keys.over(usual, given), self._options(given)
        players = self._players(options)
        present = {team: baseline.teams[team] for team in players.agents}
        resolved = teams.resolve(present, layer, self._model, self.plugins, players)
        if all(team.settings.fixed for team in resolved.values()):
            other = " Set only good.fixed or adversary.fixed." if len(resolved) > 1 else " Use `partners`."
            raise UsageError(f"{baseline.name} on {self.task.name}: `fixed` leaves no team to learn.{other}")
        chosen = {key: layer[key] for key in Training.model_fields if key in layer}
        training = validate(Training, self._schedule | chosen)
        usual_ppo = PPO().model_dump() | {key: each.value for key, each in group(usual, "ppo").items()}
        spec = RunSpec(
            task=self.described.model_copy(update={"options": options}),
            baseline=baseline.name,
            seed=0,
            teams={name: team.method for name, team in resolved.items()},
            frames=training.frames or self.task.frames,
            schedule=training.schedule,
            evaluation=validate(Evaluation, group(layer, "evaluation"), "evaluation."),
            **teams.stored_form(resolved, usual_ppo, self.task.model),
        )
        return Draft(spec, given, Uses({name: team.uses for name, team in resolved.items()}))

    def standard(self, baseline: Baseline, like: Draft) -> Draft:
        """The run that the task and the baseline make by themselves, with the same teams as `like`."""
        key = id(baseline), str(like.spec.task.options)
        if key not in self._standards:
            draft = self.draft(
                baseline, {k: given for k, given in like.layer.items() if k.startswith("task.")}
            )
            task = self.described.model_copy(update={"options": self._options({})})
            self._standards[key] = Draft(draft.spec.model_copy(update={"task": task}), {}, draft.uses)
        return self._standards[key]

    def why_skipped(self, baseline: Baseline, spec: RunSpec) -> str | None:
        """Why the baseline cannot apply to this task, or would only repeat the one that it builds on."""
        if baseline.changed and not set(baseline.changed) & set(spec.learning_teams):
            team = baseline.changed[-1]
            return f"where the {team} team is fixed" if team in spec.teams else f"which has no {team}"
        sizes = {team: len(agents) for team, agents in self._players(spec.task.options).agents.items()}
        for team in spec.learning_teams:
            method = self.plugins.load("method", baseline.teams[team].method)[0]
            if method.lacks(sizes, team):
                return f"where the {team} team's agents have no {method.needs}"
            if method.relabels and not has_symmetries(self.task(**spec.task.options)):
                return "which declares no symmetries"
        if len(spec.learning_teams) == 1 and baseline.only_adds_league:
            return "which has no opponent that learns"
        return None

    def check(self, baseline: Baseline, draft: Draft) -> None:
        """Refuse settings that are each valid, but cannot be trained together."""
        spec, players = draft.spec, self._players(draft.spec.task.options)
        options = {
            key: given
            for key, given in baseline.own_settings.items()
            if split_team(key)[0] in ("", *spec.teams)
            if split_team(key)[1].startswith(("method.", "algorithm.", "model."))
        }
        for error in self.standard(baseline, draft).uses.unused(options).values():
            raise error
        for team in spec.learning_teams:
            self._check_beliefs(baseline, spec, team, players)
            own = spec.settings_of(team)
            if own.opponents == "league" and own.league.latest == 0 and spec.schedule == "simultaneous":
                raise UsageError(
                    f"With schedule=simultaneous, league.latest=0 leaves the {team} team's opponent no "
                    "episode to learn from. Raise it, or use schedule=alternating."
                )
        players.check_starts(spec)

    def _check_beliefs(self, baseline: Baseline, spec: RunSpec, team: str, players: CoPlayers) -> None:
        methods = {each: self.plugins.load("method", baseline.teams[each].method)[0] for each in spec.teams}
        if not methods[team].reads_others_beliefs:
            return
        name = methods[team].name
        start = f"{baseline.name}: the {team} team's method, {name}, learns from the others' beliefs"
        for other, method in methods.items():
            fixed = spec.settings_of(other).fixed
            if lacking := players.without_beliefs(other, fixed):
                raise UsageError(f"{start}, but the fixed {other} team, {lacking.source}, has none.")
            if not (fixed or method.has_beliefs):
                raise UsageError(
                    f"{start}, but the {other} team's method, {method.name}, has none. Try first_order."
                )


def _check_task(task: Task) -> None:
    from tom_bench.check import check_task

    if fatal := [str(fault) for fault in check_task(task, quick=True) if fault.fatal]:
        raise UsageError("\n".join([f"{task.name} cannot be trained as it is:", *fatal]))
