"""Merging the runs of several folders, and refusing what must not be pooled."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

from tom_bench.errors import UsageError
from tom_bench.store.formats import Outcome
from tom_bench.store.runs import Run


def differences(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    return [
        f"{key} ({first.get(key, 'unset')} and {second.get(key, 'unset')})"
        for key in first | second
        if first.get(key) != second.get(key)
    ]


def merge(runs: Iterable[Run]) -> list[Run]:
    """Each run once, in order of task, variant, baseline and seed."""
    runs = list(runs)
    _refuse_mixtures(runs)
    kept: dict[Hashable, Run] = {}
    for run in runs:
        twin = kept.setdefault(run.key, run)
        if twin is run:
            continue
        if conflicting(twin, run):
            raise UsageError(
                f"Conflicting runs: {run.spec.baseline}, seed {run.spec.seed}, on {_place(run)} has the same "
                f"settings but different results in {twin.folder} and {run.folder}. Keep one of them."
            )
        kept[run.key] = combine(twin, run)
    return sorted(kept.values(), key=lambda run: run.key)


def conflicting(first: Run, second: Run) -> bool:
    statuses = {first.record.status, second.record.status}
    if statuses == {"finished"}:
        return not _same_numbers(first.record.outcome, second.record.outcome)
    return statuses == {"finished", "failed"}


def combine(first: Run, second: Run) -> Run:
    """The further of two copies of a run, with what was measured of either."""

    def progress(run: Run) -> tuple[bool, int, int]:
        return run.record.status != "unfinished", run.record.outcome.frames, len(run.analysis.crossplay)

    best, other = sorted((first, second), key=progress, reverse=True)
    if other.finished:
        for team, panels in other.panels.items():
            best.panels[team] = panels | best.panels.get(team, {})
        missing = {name: value for name, value in other.analysis if not getattr(best.analysis, name)}
        best.analysis = best.analysis.model_copy(update=missing)
    return best


def _same_numbers(first: Outcome, second: Outcome) -> bool:
    def close(a: float | None, b: float | None) -> bool:
        return a is b if a is None or b is None else math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-9)

    return all(close(first.final.get(key), second.final.get(key)) for key in first.final | second.final)


def _place(run: Run) -> str:
    return run.spec.task.name + (f" ({run.spec.variant})" if run.spec.variant else "")


def _refuse_mixtures(runs: list[Run]) -> None:
    first_seen: dict[Hashable, tuple[Run, dict[str, Any]]] = {}
    for run in runs:
        task, variant, baseline, _ = run.key
        rules = {key: value for key, value in run.task_settings.items() if not key.startswith("task.")}
        for group, settings, subject in (
            ((task,), rules, f"Mixed versions of {task}"),
            ((task, variant, run.tuning), run.task_settings, f"Mixed options of {_place(run)}"),
            ((task, variant, run.tuning, baseline), run.settings, f"Mixed settings of {baseline} on {task}"),
        ):
            other, expected = first_seen.setdefault(group, (run, settings))
            if settings != expected:
                raise UsageError(
                    f"{subject}: {other.folder} and {run.folder} differ in "
                    f"{', '.join(differences(expected, settings))}. They cannot be pooled: report them apart."
                )
