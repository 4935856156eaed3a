"""The export for marl-eval, where an environment's algorithms all need the same tasks, runs and steps."""

from collections import defaultdict
from typing import Any

import numpy as np

from tom_bench.results.runs import Run
from tom_bench.results.study import Section, Study, plain_name
from tom_bench.results.table import Cell, Table


def export(study: Study) -> dict[str, Any]:
    """Tasks share an environment where they have the same teams, baselines, seeds and evaluation points."""
    groups: dict[tuple[Any, ...], dict[str, Any]] = defaultdict(dict)
    for section in study.sections:
        arms = {label: arm.finished for label, arm in section.arms.items() if arm.finished}
        if not arms:
            continue
        seeds = _seeds(section)
        steps = min(len(run.record.outcome.curve) for runs in arms.values() for run in runs)
        algorithms: dict[str, Any] = {}
        for label, runs in arms.items():
            algorithms[plain_name(label, algorithms)] = {
                f"run_{index}": _run(run, steps) for index, run in enumerate(runs[:seeds], 1)
            }
        kind = "competitive" if len(section.teams) > 1 else "cooperative"
        groups[kind, section.variant, tuple(algorithms), seeds, steps][section.name] = algorithms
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

    def returns(metrics: dict[str, float | None]) -> dict[str, list[float | None]]:
        return {f"{team}_return": [metrics.get(f"{team}/return")] for team in run.spec.teams}

    points = [
        outcome.curve[i] for i in np.linspace(len(outcome.curve) - 1, 0, steps).round().astype(int)[::-1]
    ]
    return {
        f"step_{step}": {"step_count": int(point["frames"] or 0), **returns(point)}
        for step, point in enumerate(points, 1)
    } | {"absolute_metrics": returns(outcome.final)}
