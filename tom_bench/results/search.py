"""Searches: each baseline's settings ranked on tuning seeds, and the winners as a sweep."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from tom_bench.results.runs import Run
from tom_bench.results.statistics import Estimate, estimate
from tom_bench.results.study import Arm, Study, baseline_order
from tom_bench.results.table import Cell, Table
from tom_bench.results.tables import INTERVALS


def objective(run: Run) -> float | None:
    """What a search maximises: the mean scaled score of the teams that the baseline changes.

    Self-play return would reward a weak opponent. It stands in only where there is neither opponent nor scale.
    """
    if len(run.spec.teams) == 1 and not run.analysis.scaled:
        return run.final(f"{run.changed_teams()[0]}/return")
    return _mean([run.score(team) for team in run.changed_teams()])


def _leak(run: Run) -> float | None:
    return _mean([run.analysis.probe.get(team, {}).get("leak") for team in run.changed_teams()])


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


@dataclass
class Candidate:
    """One setting of one baseline, on every task of the search."""

    arm: Arm
    score: Estimate | None
    leak: Estimate | None
    missing: int
    """Runs that the baseline's other settings have and this one lacks."""

    @property
    def complete(self) -> bool:
        """A setting that diverged on one seed must not win on the others."""
        return not self.missing and all(objective(run) is not None for run in self.arm.runs)


def _over_tasks(runs: list[Run], measure: Callable[[Run], float | None]) -> Estimate | None:
    by_seed = defaultdict(list)
    for run in runs:
        by_seed[run.spec.seed].append(measure(run))
    return estimate(map(_mean, by_seed.values()))


def rankings(study: Study) -> dict[str, list[Candidate]]:
    """Each baseline's settings, best first."""
    grouped: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in sorted((run for run in study.runs if run.tuning), key=baseline_order):
        grouped[run.spec.baseline][run.spec.variant].append(run)
    ranked = {}
    for baseline, variants in grouped.items():
        most = max(map(len, variants.values()))
        candidates = [
            Candidate(Arm(runs), _over_tasks(runs, objective), _over_tasks(runs, _leak), most - len(runs))
            for runs in variants.values()
        ]
        ranked[baseline] = sorted(
            candidates, key=lambda c: (not c.complete, -c.score.value if c.score else 0)
        )
    return ranked


def ranking(baseline: str, candidates: list[Candidate]) -> Table:
    rows: list[list[Cell]] = []
    for rank, candidate in enumerate(candidates, 1):
        arm = candidate.arm
        unscored = sum(objective(run) is None for run in arm.finished)
        marks = [mark for mark in arm.marks() if mark != "off-standard"]
        marks += [
            f"{count} {kind}"
            for kind, count in (("missing", candidate.missing), ("unscored", unscored))
            if count
        ]
        setting = arm.first.spec.variant.replace(",", ", ") or "defaults"
        place = rank if candidate.complete else None
        rows.append([place, setting, len(arm.finished), candidate.score, candidate.leak, ", ".join(marks)])
    return Table(
        f"Search: {baseline}",
        ["Rank", "Setting", "Runs", "Score", "Leak", "Marks"],
        rows,
        "Score is the scaled return against the task's fixed opponent, of the team that the baseline changes "
        "or else of both. Leak is what a probe recovers of the beliefs from the residual. A setting is ranked "
        f"once all its runs have a score. {INTERVALS} The winner's score is optimistic, since it was chosen by it.",
        digits=3,
    ).compact()


def best_sweep(study: Study) -> str | None:
    return None
