"""Searches: each baseline's settings ranked on tuning seeds, and the winners as a sweep."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import yaml

from tom_bench.results.statistics import Estimate, estimate
from tom_bench.results.study import Arm, Study, baseline_order
from tom_bench.results.table import Cell, Table
from tom_bench.results.tables import INTERVALS
from tom_bench.store.runs import ANCHOR, Run

REPORTING_SEEDS = 10
BEST_HEADER = """\
# Each baseline's best setting, on the reporting seeds. Copy this file before you edit it.
# Any frames, task.* and evaluation.* keys are the search's: delete them for the standard protocol.
"""


def objective(run: Run) -> float | None:
    """What a search maximises: the mean scaled score of the teams that the searched settings serve.

    A method's option serves the changed teams that have it, and a key that names a team serves that one.
    Other settings serve all: a baseline that had them tuned for one team alone would have an edge over
    `first_order`. Self-play return would reward a weak opponent, and is used only with neither opponent nor
    scale.
    """
    if len(run.spec.teams) == 1 and not run.analysis.scaled:
        return run.final(f"{run.changed_teams()[0]}/return")
    served = {team for key in run.spec.varied for team in _served_by(key, run)} or run.changed_teams()
    return _mean([run.score(team) for team in run.spec.learning_teams if team in served])


def _served_by(key: str, run: Run) -> list[str]:
    group, _, option = key.partition(".")
    if _belongs_to_protocol(key):
        return []
    if group == "method":
        owners = [team for team, method in run.spec.teams.items() if option in method.options]
        return [team for team in owners if team in run.changed_teams()] or owners
    return [group] if group in run.spec.teams else list(run.spec.teams)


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

    @property
    def settings(self) -> dict[str, str]:
        """The searched values, even where they are the defaults, and all else that is off the standard."""
        pairs = [pair for run in self.arm.runs for pair in (*run.varied, *run.record.off_standard)]
        return {key: value for key, _, value in (pair.partition("=") for pair in pairs)}


def _over_tasks(runs: list[Run], measure: Callable[[Run], float | None]) -> Estimate | None:
    by_seed = defaultdict(list)
    for run in runs:
        by_seed[run.spec.seed].append(measure(run))
    return estimate(map(_mean, by_seed.values()))


def _belongs_to_protocol(key: str) -> bool:
    return key.startswith(("frames", "task.", "evaluation."))


def rankings(study: Study) -> dict[tuple[str, str], list[Candidate]]:
    """Settings, best first, by baseline and by the task options or budget under which they were tried."""
    grouped: dict[tuple[str, str], dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in sorted((run for run in study.runs if run.tuning), key=baseline_order):
        conditions = ", ".join(filter(_belongs_to_protocol, run.varied))
        grouped[run.spec.baseline, conditions][run.spec.variant].append(run)
    ranked = {}
    for group, variants in grouped.items():
        most = max(map(len, variants.values()))
        candidates = [
            Candidate(Arm(runs), _over_tasks(runs, objective), _over_tasks(runs, _leak), most - len(runs))
            for runs in variants.values()
        ]
        ranked[group] = sorted(
            candidates, key=lambda c: (not c.complete, c.missing, -c.score.value if c.score else 0)
        )
    return ranked


def ranking(title: str, candidates: list[Candidate]) -> Table:
    # Merged searches may also differ in what they held fixed, such as the budget.
    common = set.intersection(*(set(candidate.settings.items()) for candidate in candidates))
    rows: list[list[Cell]] = []
    for rank, candidate in enumerate(candidates, 1):
        arm = candidate.arm
        gaps = {"missing": candidate.missing, "unscored": sum(objective(run) is None for run in arm.finished)}
        marks = [mark for mark in arm.marks() if mark != "off-standard"]
        marks += [f"{count} {kind}" for kind, count in gaps.items() if count]
        apart = [f"{key}={value}" for key, value in candidate.settings.items() if (key, value) not in common]
        setting = ", ".join(dict.fromkeys(arm.first.varied + apart)) or "defaults"
        place = rank if candidate.complete else None
        rows.append([place, setting, len(arm.finished), candidate.score, candidate.leak, ", ".join(marks)])
    return Table(
        f"Search: {title}",
        ["Rank", "Setting", "Runs", "Score", "Leak", "Marks"],
        rows,
        "Score is the scaled return against the task's fixed opponent, of the teams that the searched keys "
        "serve. Leak is what a probe recovers of the beliefs from the residual. A setting is ranked once "
        "it has a score on every seed, so those that halving dropped have no rank. "
        f"{INTERVALS} The winner's score is optimistic.",
        digits=3,
    ).compact()


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text


def best_sweep(study: Study) -> str | None:
    """The text of a sweep file, or None while no setting is ranked."""
    leaders = {group: ranked[0] for group, ranked in rankings(study).items() if ranked[0].complete}
    if not leaders:
        return None

    def departures(group: tuple[str, str]) -> int:
        return sum(map(_belongs_to_protocol, leaders[group].arm.first.record.off_standard))

    # Of several task options or budgets, the sweep takes those nearest to the standard, not the easiest.
    _, nearest = min(leaders, key=departures)
    winners = {name: leader for (name, conditions), leader in leaders.items() if conditions == nearest}
    runs = [run for winner in winners.values() for run in winner.arm.runs]
    tasks = {run.spec.task.name: run.spec.task.source for run in runs}
    sweep: dict[str, Any] = {"tasks": list(tasks.values()), "seeds": REPORTING_SEEDS}
    entries: list[Any] = []
    for name, winner in winners.items():
        entry: dict[str, Any] = {
            "base": winner.arm.first.record.provenance.get("baseline", name),
            "name": name,
        }
        if (own := {run.spec.task.name for run in winner.arm.runs}) != tasks.keys():
            entry["tasks"] = sorted(own)
        for key, value in winner.settings.items():
            (sweep if _belongs_to_protocol(key) else entry)[key] = _value(value)
        entries.append(entry)
    # Verdicts need its opponents as their panel.
    sweep["baselines"] = entries + [ANCHOR] * (ANCHOR not in winners)
    names = {*winners, ANCHOR}
    if declared := [
        each.model_dump() for each in study.comparisons if {each.baseline, each.against} <= names
    ]:
        sweep["comparisons"] = declared
    return BEST_HEADER + yaml.safe_dump(sweep, sort_keys=False, allow_unicode=True)
