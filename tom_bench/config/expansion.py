"""From a sweep to its runs, with every setting filled in and checked."""

from dataclasses import dataclass, field
from typing import Any

import torch

from tom_bench import catalog
from tom_bench.config.baselines import Baseline
from tom_bench.config.layers import Layer, Located, group, validate
from tom_bench.config.settings import ADVERSARY, PPO, Evaluation, Plugin, RunSpec
from tom_bench.config.sweeps import Sweep, SweepBaseline, Training
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError, unknown
from tom_bench.methods.base import Method
from tom_bench.store.formats import Record
from tom_bench.text import spell


def dotted(spec: RunSpec) -> dict[str, Any]:
    """A run's settings under the keys that users type. A method's option is `method.KEY` and its team."""
    groups = {
        "task": spec.task.options,
        "ppo": spec.ppo.model_dump(),
        "evaluation": spec.evaluation.model_dump(),
    }
    values: dict[str, Any] = {"frames": spec.frames, "model": spec.model, "schedule": spec.schedule}
    values |= {f"{name}.{key}": value for name, each in groups.items() for key, value in each.items()}
    for team, method in spec.teams.items():
        values |= {f"method.{key} ({team})": value for key, value in method.options.items()}
    return values


def _spelt(spec: RunSpec) -> list[tuple[str, str]]:
    return [(key.split()[0], spell(value)) for key, value in dotted(spec).items()]


@dataclass
class Expansion:
    """The runs of a sweep, as the records that they start with."""

    sweep: Sweep
    records: list[Record] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _methods: dict[str, tuple[type[Method], Plugin]] = field(default_factory=dict)
    _teams: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sweep, points = self.sweep, self.sweep.space.points()
        tasks = self._tasks()
        methods = {id(entry): self._method_options(entry.baseline) for entry in sweep.entries}
        everywhere = sweep.settings | sweep.overrides | points[0]
        _all_known(everywhere, "task", {key for task in tasks.values() for key in task.Options.model_fields})
        _all_known(everywhere, "method", set().union(*methods.values()))
        for entry in sweep.entries:
            _all_known(entry.settings, "method", methods[id(entry)])
            for name in set(entry.tasks or ()) - tasks.keys():
                self.notes.append(
                    f"Skipping {entry.baseline.name}'s settings for {name}, which is not in `tasks`."
                )
        for name, task in tasks.items():
            entries: dict[str, SweepBaseline] = {}
            for entry in sweep.entries:
                if (entry.tasks is None or name in entry.tasks) and entries.setdefault(
                    entry.baseline.name, entry
                ) is not entry:
                    raise UsageError(
                        f"Two baselines are called {entry.baseline.name!r}. Give one another `name`."
                    )
            for entry in entries.values():
                layer = sweep.settings | _inherited(entry, entries) | sweep.overrides
                self._add(task, entry.baseline, layer, points)
        self.notes = list(dict.fromkeys(self.notes))
        if not self.records:
            raise UsageError(" ".join([*self.notes, "That leaves nothing to run."]))

    def _tasks(self) -> dict[str, type[Task]]:
        tasks: dict[str, type[Task]] = {}
        for given in self.sweep.tasks:
            with given.blamed():
                task = catalog.load_task(given.value)
                if tasks.setdefault(task.name, task) is not task:
                    raise UsageError(f"Two tasks are called {task.name!r}. Give one another `name`.")
        return tasks

    def _method(self, source: Located) -> tuple[type[Method], Plugin]:
        if source.value not in self._methods:
            with source.blamed():
                method = catalog.load_method(source.value)
            self._methods[source.value] = method, catalog.describe(method)
        return self._methods[source.value]

    def _method_options(self, baseline: Baseline) -> set[str]:
        return {
            key
            for team in baseline.teams.values()
            for key in self._method(team.method)[0].Options.model_fields
        }

    def _add(self, task: type[Task], baseline: Baseline, layer: Layer, points: list[Layer]) -> None:
        if baseline.control and self.sweep.space.tuning:
            self.notes.append(
                f"Skipping {baseline.name} in this search: a control takes its base's settings."
            )
            return
        plugin = catalog.describe(task)
        standard = self._spec(task, plugin, baseline, {}, check=False)
        usual, variants = dotted(standard), set()
        for point in points:
            spec = self._spec(task, plugin, baseline, layer | point, check=True)
            if baseline.needs_adversary and ADVERSARY not in spec.teams:
                self.notes.append(f"Skipping {baseline.name} on {task.name}, which has no adversary.")
                continue
            # A key that this task or method lacks drops out, and the points that then coincide run once.
            values = dict(_spelt(spec))
            variant = ",".join(f"{key}={values[key]}" for key in sorted(point) if key in values)
            if variant in variants:
                continue
            variants.add(variant)
            changed = {key: value for key, value in dotted(spec).items() if usual.get(key) != value}
            off = list(dict.fromkeys(f"{key.split()[0]}={spell(value)}" for key, value in changed.items()))
            for seed in self.sweep.seeds:
                run = spec.model_copy(update={"seed": seed, "variant": variant})
                self.records.append(
                    Record(spec=run, off_standard=off, provenance={"baseline": baseline.source})
                )

    def _spec(
        self, task: type[Task], plugin: Plugin, baseline: Baseline, layer: Layer, check: bool
    ) -> RunSpec:
        layer = _standard_ppo(task) | baseline.settings | layer
        options = validate(task.Options, _those_of(task, group(layer, "task")), "task.").model_dump(
            mode="json"
        )
        teams = {}
        for name in self._team_names(task, options, check and not plugin.bundled):
            team = baseline.teams[name]
            method, described = self._method(team.method)
            given = (
                _those_of(method, team.inherited) | team.options | _those_of(method, group(layer, "method"))
            )
            values = validate(method.Options, given, "method.").model_dump(mode="json")
            teams[name] = described.model_copy(update={"options": values})
        _check_beliefs(baseline, {name: self._method(baseline.teams[name].method)[0] for name in teams})
        training = validate(Training, {key: layer[key] for key in Training.model_fields if key in layer})
        return RunSpec(
            task=plugin.model_copy(update={"options": options}),
            baseline=baseline.name,
            seed=0,
            teams=teams,
            frames=training.frames or task.frames,
            model=training.model or task.model,
            schedule=training.schedule,
            ppo=validate(PPO, group(layer, "ppo"), "ppo."),
            evaluation=validate(Evaluation, group(layer, "evaluation"), "evaluation."),
        )

    def _team_names(self, task: type[Task], options: dict[str, Any], check: bool) -> list[str]:
        key = task.name, f"{check} {options}"
        if key not in self._teams:
            with torch.random.fork_rng(devices=[]), catalog.blaming(catalog.file_of(task)):
                if check:
                    self._check(task(**options))
                sample = task(**options)
                sample.env_make_world(1, torch.device("cpu"))
                self._teams[key] = list(sample.teams())
        return self._teams[key]

    def _check(self, task: Task) -> None:
        from tom_bench.check import check_task

        if fatal := [str(fault) for fault in check_task(task, quick=True) if fault.fatal]:
            raise UsageError("\n".join([f"{task.name} cannot be trained as it is:", *fatal]))


def _inherited(entry: SweepBaseline, entries: dict[str, SweepBaseline]) -> Layer:
    """An entry's settings, over those that the sweep gives the baseline that it builds on."""
    layer, base = entry.settings, entry.baseline.base
    while base:
        layer = (entries[base.name].settings if base.name in entries else {}) | layer
        base = base.base
    return layer


def _standard_ppo(task: type[Task]) -> Layer:
    """The task's own `ppo.*` settings, which every other source overrides."""
    place = f"{catalog.file_of(task)}, `ppo`"
    return {f"ppo.{key}": Located(value, place) for key, value in task.ppo.items()}


def _those_of(owner: type[Task] | type[Method], layer: Layer) -> Layer:
    return {key: given for key, given in layer.items() if key in owner.Options.model_fields}


def _all_known(layer: Layer, name: str, known: set[str]) -> None:
    for key, given in group(layer, name).items():
        if key not in known:
            error = unknown("key", f"{name}.{key}", (f"{name}.{each}" for each in known))
            raise given.error(f"{error} No {name} in this sweep has that option.")


def _check_beliefs(baseline: Baseline, methods: dict[str, type[Method]]) -> None:
    for team, method in methods.items():
        for other, opponent in methods.items():
            if method.reads_others_beliefs and not opponent.has_beliefs:
                raise UsageError(
                    f"{baseline.name}: the {team} team's method, {method.name}, learns from the others' "
                    f"beliefs, but the {other} team's method, {opponent.name}, has none. Try first_order."
                )
