"""From a sweep to its runs, with every setting filled in and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tom_bench import catalog
from tom_bench.config import sweeps, team_keys
from tom_bench.config.baselines import Baseline
from tom_bench.config.describing import differences, dotted, shortest, split_team
from tom_bench.config.drafts import Draft, SpecMaker
from tom_bench.config.layers import Layer, group
from tom_bench.config.settings import TEAMS, RunSpec
from tom_bench.config.sweeps import Sweep, SweepBaseline
from tom_bench.config.teams import Plugins
from tom_bench.config.unused import Uses, notes_on_comparisons
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError, unknown
from tom_bench.store.formats import Record
from tom_bench.text import spell

_CHOICES = ("tasks", "task", "baselines", "algorithm", "model", "fixed", "partners", "opponents")
"""The keys that decide which other keys have an effect."""


@dataclass
class Expansion:
    """The runs of a sweep, as the records that they start with."""

    sweep: Sweep
    strict: bool = True
    """Whether a key that has no effect on any run is refused, or only listed in `unused`."""
    records: list[Record] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unused: dict[str, UsageError] = field(default_factory=dict)
    _plugins: Plugins = field(default_factory=Plugins)
    _uses: dict[int, Uses] = field(default_factory=dict)
    """By the `id` of a sweep's entry."""

    def __post_init__(self) -> None:
        sweep, points = self.sweep, self.sweep.space.points()
        tasks = self._tasks()
        everywhere = sweep.settings | sweep.overrides | points[0]
        _all_known(everywhere, "task", {key for task in tasks.values() for key in task.Options.model_fields})
        methods = {id(entry): self._method_options(entry.baseline) for entry in sweep.entries}
        _all_known(everywhere, "method", set().union(*methods.values()))
        for entry in sweep.entries:
            _all_known(entry.settings, "method", methods[id(entry)])
            # Whoever picks some of a file's tasks expects the entries for the others to drop out.
            for name in sorted(set(entry.tasks or ()) - tasks.keys()) if "tasks" not in sweep.typed else ():
                self.notes.append(
                    f"Skipping {entry.baseline.name}'s settings for {name}, which is not in `tasks`."
                )
        for name, task in tasks.items():
            entries: dict[str, SweepBaseline] = {}
            for entry in sweep.entries:
                runs_here = entry.tasks is None or name in entry.tasks
                if runs_here and entries.setdefault(entry.baseline.name, entry) is not entry:
                    raise UsageError(
                        f"Two baselines are called {entry.baseline.name!r}. Give one another `name`."
                    )
            maker = SpecMaker(task, self._plugins)
            for entry in entries.values():
                layer = team_keys.over(sweep.settings, _inherited(entry, entries), sweep.overrides)
                self._add(maker, entry, layer, points)
        self.notes = list(dict.fromkeys(self.notes))
        if not self.records:
            raise UsageError(" ".join([*self.notes, "That leaves nothing to run."]))
        self._find_unused(points[0])
        if self.strict and self.unused:
            raise next(iter(self.unused.values()))
        if not sweep.space.tuning:
            self.notes += notes_on_comparisons(sweep, [record.spec for record in self.records])

    def _tasks(self) -> dict[str, type[Task]]:
        tasks: dict[str, type[Task]] = {}
        for given in self.sweep.tasks:
            with given.blamed():
                task = catalog.load_task(given.value)
                if tasks.setdefault(task.name, task) is not task:
                    raise UsageError(f"Two tasks are called {task.name!r}. Give one another `name`.")
        return tasks

    def _method_options(self, baseline: Baseline) -> set[str]:
        methods = (self._plugins.load("method", team.method)[0] for team in baseline.teams.values())
        return {key for method in methods for key in method.Options.model_fields}

    def _find_unused(self, varied: Layer) -> None:
        sweep, uses = self.sweep, self._uses
        anywhere = Uses.of_all(uses.values())
        written = anywhere.unused(sweep.settings | varied)
        for entry in sweep.entries:
            # One mapping may stand for a baseline per team, and these then share its settings.
            alike = [
                uses[id(each)]
                for each in sweep.entries
                if each.settings is entry.settings and id(each) in uses
            ]
            written |= Uses.of_all(alike).unused(entry.settings) if alike else {}
        # A file's keys are for the file's own choices, so other choices may leave some of them idle.
        if written and any(split_team(key)[1].partition(".")[0] in _CHOICES for key in sweep.typed):
            self.notes.append(f"Leaving out the sweep's {', '.join(written)}, which none of these runs uses.")
            written = {}
        self.unused = anywhere.unused(sweep.overrides) | written

    def _add(self, maker: SpecMaker, entry: SweepBaseline, layer: Layer, points: list[Layer]) -> None:
        baseline = entry.baseline
        if baseline.control and self.sweep.space.tuning:
            self.notes.append(
                f"Skipping {baseline.name} in this search: a control takes its base's settings."
            )
            return
        variants = set()
        for point in points:
            draft = maker.draft(baseline, layer | point)
            if reason := maker.why_skipped(baseline, draft.spec):
                self.notes.append(f"Skipping {baseline.name} on {draft.spec.task.name}, {reason}.")
                continue
            self._uses[id(entry)] = Uses.of_all([draft.uses, self._uses.get(id(entry), Uses())])
            # A key that this run has no use for drops out, and the points that then coincide run once.
            varied = {key: places[0] for key in sorted(point) if (places := draft.places_of(key))}
            if len(varied) < len(point):
                draft = maker.draft(baseline, layer | {key: point[key] for key in varied})
            values = dotted(draft.spec, paths=False)
            variant = ",".join(f"{key}={spell(values[place])}" for key, place in varied.items())
            if variant in variants:
                continue
            variants.add(variant)
            if self.sweep.space.halving and len(draft.spec.teams) > 1 and not maker.task.scores:
                raise UsageError(f"search.halving ranks by score, and {maker.task.name} has no `scores`.")
            maker.check(baseline, draft)
            off = _off_standard(maker.standard(baseline, draft).spec, draft, varied)
            for seed in self.sweep.seeds:
                self.records.append(
                    Record(
                        spec=draft.spec.model_copy(update={"seed": seed, "variant": variant}),
                        off_standard=off,
                        provenance={"baseline": baseline.source},
                        tuning=self.sweep.space.tuning,
                    )
                )


def without_unused(source: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`overrides`, without the keys that have no effect beside the others, as in one trial of a search."""
    unused = Expansion(sweeps.load(source, overrides), strict=False).unused
    return {key: given.value for key, given in sweeps.flat(overrides).items() if key not in unused}


def _off_standard(standard: RunSpec, draft: Draft, varied: dict[str, str]) -> list[str]:
    """The settings that are not the task's and the baseline's own, as a user would type them."""
    usual, values, named = dotted(standard), dotted(draft.spec), dotted(draft.spec, paths=False)
    changed = {key: new for key, (_, new) in differences(standard, draft.spec, paths=True).items()}
    changed = {key: value for key, value in changed.items() if draft.uses.includes(key)}
    for key in draft.layer:
        for place in draft.places_of(key):
            # The options of another algorithm or model than the baseline's have no standard values.
            if place not in usual:
                changed[shortest(place, values)] = values[place]
    for key in draft.layer:
        # A team's key keeps its prefix, since the bare key would also reach the other team in another task.
        team, bare = split_team(key)
        owners = [each for each in TEAMS if f"{each}.{bare}" in values]
        if owners == [team] and bare in changed:
            changed[key] = changed.pop(bare)
    # A variant holds no paths, so the sweep of a search's winners takes them from here.
    changed |= {key: values[place] for key, place in varied.items() if values[place] != named[place]}
    return [f"{key}={spell(value)}" for key, value in changed.items()]


def _inherited(entry: SweepBaseline, entries: dict[str, SweepBaseline]) -> Layer:
    """An entry's settings, over those that the sweep gives the baseline that it builds on."""
    layer, base = entry.settings, entry.baseline.base
    while base:
        layer = team_keys.over(entries[base.name].settings if base.name in entries else {}, layer)
        base = base.base
    return layer


def _all_known(layer: Layer, name: str, known: set[str]) -> None:
    for key, given in group(layer, name).items():
        if key not in known:
            error = unknown("key", f"{name}.{key}", (f"{name}.{each}" for each in known))
            raise given.error(f"{error} No {name} in this sweep has that option.")
