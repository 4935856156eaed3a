"""A stored run, as evaluation, the report and W&B all see it."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from tom_bench.config.settings import BEST_RESPONSE, FIRST_ORDER, RunSpec
from tom_bench.store.folder import ANALYSIS, FIRST_TUNING_SEED, RECORD, Store, read
from tom_bench.store.formats import Analysis, Record
from tom_bench.store.identity import plugin_settings, training_settings

NO_MEMBERS = "no members"
ANCHOR = FIRST_ORDER
"""The baseline, and the method, that others are set against."""


@dataclass(eq=False)
class Run:
    """A stored run, with where it came from."""

    folder: Path
    record: Record
    analysis: Analysis
    tuning: bool
    """Part of a search, and so never part of a verdict."""
    shipped: bool = False
    """One of the package's reference results."""
    reference: bool = False
    """Shipped, and shown beside a user's own runs."""
    panels: dict[str, dict[str, float]] = field(default_factory=dict)
    """Returns by team, then by the hash of the panel's members: a run may have met several panels."""

    @classmethod
    def open(cls, folder: Path) -> "Run":
        record = read(folder / RECORD, Record)
        # An analysis beside a run that has not finished describes some earlier policy.
        measured = record.status == "finished" and (folder / ANALYSIS).exists()
        analysis = read(folder / ANALYSIS, Analysis) if measured else Analysis()
        run = cls(folder, record, analysis, tuning=bool(record.tuning))
        run.add_panel(analysis.inputs.get("panel_members", ""), analysis.panel)
        return run

    @property
    def root(self) -> Path:
        """The results folder that holds the run."""
        return Path(self.folder.parents[3])

    @property
    def spec(self) -> RunSpec:
        return self.record.spec

    @property
    def finished(self) -> bool:
        return self.record.status == "finished"

    @property
    def label(self) -> str:
        return self.spec.baseline + (" (reference)" if self.reference else "")

    @property
    def key(self) -> tuple[str, str, str, int]:
        return self.spec.task.name, self.spec.variant, self.spec.baseline, self.spec.seed

    @property
    def varied(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.spec.varied.items()]

    @cached_property
    def task_settings(self) -> dict[str, Any]:
        return plugin_settings("task", self.spec.task)

    @cached_property
    def training_settings(self) -> dict[str, Any]:
        """What is neither the task's nor a method's, under dotted keys."""
        return training_settings(self.spec)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Everything but the seed that decides the run's numbers, and nothing that depends on the machine."""
        settings = self.task_settings | self.training_settings
        for team, method in self.spec.teams.items():
            settings |= plugin_settings(f"{team}.method", method)
        return settings

    def final(self, key: str) -> float | None:
        """A metric of the final policy in self-play."""
        return self.record.outcome.final.get(key) if self.finished else None

    def panel_return(self, team: str) -> float | None:
        """The return against the first of the team's panels."""
        return next(iter(self.panels.get(team, {}).values()), None)

    def add_panel(self, members: str, returns: dict[str, float]) -> None:
        for team, value in returns.items():
            # A team's own return, or its return against a best response, means the same in every folder.
            scaled = self.analysis.scaled.get(team)
            alone = len(self.spec.teams) == 1 or (scaled is not None and scaled.opponent == BEST_RESPONSE)
            self.panels.setdefault(team, {}).setdefault(NO_MEMBERS if alone else members, value)

    def score(self, team: str) -> float | None:
        scaled = self.analysis.scaled.get(team)
        return scaled.score if scaled else None

    def curve(self, key: str) -> dict[float, float]:
        """A metric by frames."""
        points = ((point.get("frames"), point.get(key)) for point in self.record.outcome.curve)
        return {frames: value for frames, value in points if frames is not None and value is not None}

    def area_under_curve(self, team: str) -> float | None:
        return area_under_curve(self.curve(f"{team}/return")) if self.finished else None

    def agrees_with(self, other: "Run") -> bool:
        """Whether the two have the same value of every varied setting that applies to both."""
        theirs = other.spec.varied
        return all(theirs.get(key, value) == value for key, value in self.spec.varied.items())

    def changed_teams(self) -> list[str]:
        """The one team that is not first-order, if there is just one; otherwise every team."""
        changed = [team for team, method in self.spec.teams.items() if method.name != ANCHOR]
        return changed if len(changed) == 1 else list(self.spec.teams)


def area_under_curve(curve: dict[float, float]) -> float | None:
    """The curve's mean height between its first and last frames, so that it reads as a return."""
    if len(curve) < 2:
        return None
    area = sum((end - start) * (curve[start] + curve[end]) / 2 for start, end in pairwise(sorted(curve)))
    return area / (max(curve) - min(curve))


def read_runs(root: Path, task: str | None = None) -> list[Run]:
    """The runs of a results folder, packed or not. Naming a `task` leaves the others' files unread."""
    runs = [Run.open(path.parent) for path in Store(root).record_paths(task)]
    # Format 1 does not say which runs belong to a search. A baseline that has none of the searched options
    # has no variant, yet is part of it.
    unsure = [run for run in runs if run.record.tuning is None and run.spec.seed >= FIRST_TUNING_SEED]
    searched = any(run.spec.variant for run in unsure)
    for run in unsure:
        run.tuning = searched
    return runs
