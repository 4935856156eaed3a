"""A stored run as the report sees it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from tom_bench.config.settings import BEST_RESPONSE, FIRST_ORDER, Plugin, RunSpec
from tom_bench.results import statistics
from tom_bench.store.folder import FIRST_TUNING_SEED, Store
from tom_bench.store.formats import Analysis, Record

NO_MEMBERS = "no members"
ANCHOR = FIRST_ORDER
"""The baseline, and the method, that others are set against."""


@dataclass(eq=False)
class Run:
    """A stored run, with where it came from."""

    root: Path
    folder: Path
    record: Record
    analysis: Analysis
    tuning: bool
    """Part of a search, and so never part of a verdict."""
    reference: bool = False
    """Shipped with the package, and shown beside a user's own runs."""
    panels: dict[str, dict[str, float]] = field(default_factory=dict)
    """Returns by team, then by the hash of the panel's members: a run may have met several panels."""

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
        return _plugin_settings("task", self.spec.task)

    @cached_property
    def training_settings(self) -> dict[str, Any]:
        """What is neither the task's nor a method's, under dotted keys."""
        settings = self.spec.model_dump(include={"frames", "model", "schedule"})
        for group in ("ppo", "evaluation"):
            settings |= {f"{group}.{key}": value for key, value in getattr(self.spec, group)}
        return settings

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Everything but the seed that decides the run's numbers, and nothing that depends on the machine."""
        settings = self.task_settings | self.training_settings
        for team, method in self.spec.teams.items():
            settings |= _plugin_settings(f"{team}.method", method)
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
        curve = self.curve(f"{team}/return") if self.finished else {}
        return statistics.area_under_curve(list(curve), list(curve.values()))

    def changed_teams(self) -> list[str]:
        """The one team that is not first-order, if there is just one; otherwise every team."""
        changed = [team for team, method in self.spec.teams.items() if method.name != ANCHOR]
        return changed if len(changed) == 1 else list(self.spec.teams)


def _plugin_settings(prefix: str, plugin: Plugin) -> dict[str, Any]:
    # A bundled file's version vouches for its rules; its hash also moves when a comment does.
    identity = {prefix: plugin.name, f"{prefix} version": plugin.version}
    digest = {} if plugin.bundled else {f"{prefix} file hash": plugin.digest}
    return identity | digest | {f"{prefix}.{key}": value for key, value in plugin.options.items()}


def read_runs(root: Path) -> list[Run]:
    stored = Store(root).runs()
    searched = any(run.record.spec.variant and run.record.spec.seed >= FIRST_TUNING_SEED for run in stored)
    runs = []
    for run in stored:
        # An analysis beside a run that has not finished describes some earlier policy.
        spec, analysis = run.record.spec, run.analysis if run.record.status == "finished" else Analysis()
        # A baseline that has none of the searched options has no variant, yet is part of the search.
        tuning = searched and spec.seed >= FIRST_TUNING_SEED
        runs.append(Run(root, run.folder, run.record, analysis, tuning))
        runs[-1].add_panel(analysis.inputs.get("panel_members", ""), analysis.panel)
    return runs
