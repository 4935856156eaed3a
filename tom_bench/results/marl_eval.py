"""The export for marl-eval, where an environment's algorithms all need the same tasks, runs and steps."""

from collections import defaultdict
from typing import Any

import numpy as np

from tom_bench.config.settings import ADVERSARY, GOOD
from tom_bench.results.study import Section, Study, plain_name
from tom_bench.results.table import Cell, Table
from tom_bench.store.formats import Metrics
from tom_bench.store.runs import Run


def export(study: Study) -> dict[str, Any]:
    """Tasks share an environment where they have the same teams, baselines, seeds, budget and points.

    The budget matters because marl-eval draws all of an environment's curves on one set of frames.
    """
    groups: dict[tuple[Any, ...], dict[str, Any]] = defaultdict(dict)
    for section in study.sections:
        kind, seeds = "competitive" if len(section.teams) > 1 else "cooperative", _seeds(section)
        by_budget: dict[int, dict[str, list[Run]]] = defaultdict(dict)
        for label, arm in section.arms.items():
            if arm.finished:
                arms = by_budget[arm.first.spec.frames]
                arms[plain_name(label, arms)] = arm.finished[:seeds]
        for frames, arms in by_budget.items():
            steps = min(len(run.record.outcome.curve) for runs in arms.values() for run in runs)
            groups[kind, section.variant, tuple(arms), seeds, frames, steps][section.name] = {
                name: {f"run_{index}": _run(run, steps) for index, run in enumerate(runs, 1)}
                for name, runs in arms.items()
            }
    environments: dict[str, Any] = {}
    for (kind, *_), tasks in groups.items():
        environments[plain_name(f"tom_bench_{kind}", environments)] = tasks
    return environments


def omissions(study: Study) -> Table | None:
    rows: list[list[Cell]] = [
        [section.title, label, ", ".join(seeds)]
        for section in study.sections
        for label, arm in section.arms.items()
        if (seeds := [str(run.spec.seed) for run in arm.runs if run not in arm.finished[: _seeds(section)]])
    ]
    note = "marl-eval needs finished runs, and as many of each baseline: the lowest seeds are exported."
    return (
        Table("Runs left out of marl_eval.json", ["Task", "Baseline", "Seeds"], rows, note) if rows else None
    )


def _seeds(section: Section) -> int:
    return min((len(arm.finished) for arm in section.arms.values() if arm.finished), default=0)


def _run(run: Run, steps: int) -> dict[str, Any]:
    outcome = run.record.outcome

    def returns(metrics: Metrics) -> dict[str, list[float | None]]:
        # marl-eval needs the same metrics throughout a file, so an adversary that does not exist earns 0.
        return {
            f"{team}_return": [metrics.get(f"{team}/return") if team in run.spec.teams else 0.0]
            for team in (GOOD, ADVERSARY)
        }

    points = [
        outcome.curve[i] for i in np.linspace(len(outcome.curve) - 1, 0, steps).round().astype(int)[::-1]
    ]
    # marl-eval draws point i at i intervals, and takes the interval to be a run's last `step_count` divided
    # by the number of its entries that have one. The point at frame 0 would shorten that interval, so the
    # closing entry, which is never drawn, carries the count that makes it right.
    interval = outcome.frames / max(steps - 1, 1)
    closing = {"step_count": round(interval * (steps + 1))} | returns(outcome.final)
    return {
        f"step_{step}": {"step_count": int(point["frames"] or 0), **returns(point)}
        for step, point in enumerate(points, 1)
    } | {"absolute_metrics": closing}
