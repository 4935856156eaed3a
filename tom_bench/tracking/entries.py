"""What W&B is told about a stored run, or about a search's trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from tom_bench.results.exploitability import return_left
from tom_bench.store.formats import FORMAT, Stored
from tom_bench.store.identity import portable
from tom_bench.store.runs import Run

SCORE = "score"
TRIAL = "trial.json"


@dataclass
class Entry:
    """The whole content of one W&B run."""

    name: str
    group: str | None
    job_type: str
    status: str
    config: dict[str, Any]
    id: str = ""
    key: str = ""
    """The stored run's key, under which the folder keeps the id."""
    sweep_id: str | None = None
    tags: list[str] = field(default_factory=list)
    points: list[dict[str, float]] = field(default_factory=list)
    summary: dict[str, Any] = field(default_factory=dict)
    media: dict[str, Path] = field(default_factory=dict)
    """Tables and pictures, by key."""
    files: dict[str, Path] = field(default_factory=dict)
    """The content of the run's artifact, by path within it."""


class Trial(Stored):
    """`trial.json`, which marks a results folder as one trial of a W&B search."""

    format: int = FORMAT
    run_id: str
    sweep_id: str
    parameters: dict[str, Any]
    ended: bool = False
    scores: list[float] = []
    """One for each seed, once every run has finished."""


def flatten(values: Mapping[str, Any], prefix: str = "", separator: str = "/") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}{separator}", separator)
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _present(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _summary(run: Run) -> dict[str, Any]:
    outcome, analysis = run.record.outcome, run.analysis
    by_team: dict[str, Mapping[str, Any]] = {
        "panel_return": analysis.panel,
        "reference_panel_return": analysis.reference_panel,
        "fixed_opponent_return": {team: scaled.mean_return for team, scaled in analysis.scaled.items()},
        SCORE: {team: each.score for team, each in analysis.scaled.items()},
        "exploitability": {team: return_left(run, team) for team in run.spec.teams},
        "return_with_strangers": analysis.with_strangers,
        "second_order": analysis.second_order,
        "probe": analysis.probe,
        "interventions": analysis.interventions,
    }
    summary = {**outcome.final, "error": outcome.error, **flatten(analysis.behaviour, "behaviour/")}
    for measure, teams in by_team.items():
        summary |= flatten({team: {measure: value} for team, value in teams.items()})
    return _present(summary)


def run_entry(run: Run) -> Entry:
    record, spec = run.record, run.record.spec
    baseline = f"{spec.baseline} ({spec.variant})" if spec.variant else spec.baseline
    # This one names the baseline's file, which may lie in a private folder.
    provenance = {key: value for key, value in record.provenance.items() if key != "baseline"}
    return Entry(
        name=f"{spec.task.name}/{baseline}/seed-{spec.seed}",
        group=f"{spec.task.name}/{baseline}",
        job_type="train",
        key=record.key,
        status=record.status,
        config={**portable(spec), "off_standard": record.off_standard, "provenance": provenance},
        tags=[spec.task.name, spec.baseline, *(["off-standard"] if record.off_standard else [])],
        points=[_present(point) for point in record.outcome.curve],
        summary=_summary(run),
    )


def _mean(rows: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """The mean of each number that all of `rows` have."""
    shared = [key for key in rows[0] if all(isinstance(row.get(key), int | float) for row in rows)]
    return {key: fmean(row[key] for row in rows) for key in shared}


def trial_entry(trial: Trial, runs: Sequence[Run]) -> Entry:
    """A trial is one W&B run, which holds the means over its runs."""
    entry = Entry(
        id=trial.run_id,
        sweep_id=trial.sweep_id,
        name=f"trial-{trial.run_id}",
        group=None,
        job_type="trial",
        status="failed" if trial.ended else "unfinished",
        config={**trial.parameters, "tuning_seeds": sorted({run.record.spec.seed for run in runs})},
        points=[_mean(points) for points in zip(*(run.record.outcome.curve for run in runs), strict=False)],
    )
    if runs and (scores := trial.scores):
        entry.status = "finished"
        entry.summary = {**_mean([_summary(run) for run in runs]), SCORE: fmean(scores)}
        if len(scores) > 1:
            entry.summary[f"{SCORE}_standard_error"] = stdev(scores) / len(scores) ** 0.5
        # W&B's Bayesian search reads the metric from a run's history as well as from its summary.
        entry.points.append({SCORE: entry.summary[SCORE]})
    return entry
