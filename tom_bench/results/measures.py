"""Tables of what the evaluation measured beyond return: cross-play, behaviour and beliefs."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from statistics import fmean

from tom_bench.config.settings import GOOD
from tom_bench.results import samples
from tom_bench.results.statistics import estimate
from tom_bench.results.study import PAPER_BASELINES, Section
from tom_bench.results.table import Cell, Table
from tom_bench.results.tables import INTERVALS
from tom_bench.store.runs import Run

Measures = Mapping[str, float | None]


def crossplay(section: Section, team: str) -> Table | None:
    """A row for each baseline that trained `team`, and a column for each opponent or partner."""
    means: dict[str, dict[tuple[bool, str], list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in section.runs:
        returns = defaultdict(list)
        for match in run.analysis.crossplay:
            if match.team == team:
                returns[match.seed is None, match.opponent].append(match.mean_return)
        for rival, values in returns.items():
            means[run.label][rival].append(fmean(values))
    if not means:
        return None
    rivals = sorted(
        {rival for row in means.values() for rival in row},
        key=lambda rival: (rival[0], (*PAPER_BASELINES, rival[1]).index(rival[1]), rival[1]),
    )
    rows: list[list[Cell]] = [
        [label, *(estimate(row[rival]) for rival in rivals)] for label, row in means.items()
    ]
    others = "opponents" if len(section.teams) > 1 else "partners"
    return Table(
        f"Cross-play on {section.title}: {team}",
        ["Baseline", *(f"{name} (script)" if script else name for script, name in rivals)],
        rows,
        f"The row's return with the column's {others}, who come from other runs in its folder. "
        f"Each pairing plays only a sample of the final episodes, so other tables may differ. {INTERVALS}",
    )


def _by_team(
    section: Section, title: str, note: str, measure: Callable[[Run, str], Measures]
) -> Table | None:
    found = {
        (team, label): [measure(run, team) for run in arm.finished]
        for team in section.teams
        for label, arm in section.arms.items()
    }
    keys = list(dict.fromkeys(key for runs in found.values() for run in runs for key in run))
    rows: list[list[Cell]] = []
    for names, runs in found.items():
        cells = [estimate(run.get(key) for run in runs) for key in keys]
        if any(cells):
            rows.append([*names, *cells])
    columns = [
        "Team",
        "Baseline",
        *(re.sub("_(?=true|false)", ", ", key).replace("_", " ").capitalize() for key in keys),
    ]
    table = Table(f"{title} on {section.title}", columns, rows, f"{note} {INTERVALS}", digits=3)
    return table.compact() if rows else None


def exact_exploitability(section: Section) -> Table | None:
    def exploitability(run: Run) -> float | None:
        left = run.analysis.exact_return_left
        return -fmean(left.values()) if len(left) == len(section.teams) else None

    rows: list[list[Cell]] = [
        [
            label,
            estimate(map(exploitability, arm.finished)),
            *(
                estimate(run.analysis.exact_return_left.get(team) for run in arm.finished)
                for team in section.teams
            ),
        ]
        for label, arm in section.arms.items()
        if any(run.analysis.exact_return_left for run in arm.finished)
    ]
    columns = ["Baseline", "Exploitability", *(f"Left to {team}" for team in section.teams)]
    note = (
        "What an exact best response wins from the run's policies, as the mean over the two seats: 0 is an "
        f"equilibrium. Then each team's return against its best response. {INTERVALS}"
    )
    return Table(f"Exact exploitability on {section.title}", columns, rows, note, digits=3) if rows else None


def strangers(section: Section) -> Table | None:
    rows: list[list[Cell]] = []
    for label, arm in section.arms.items():
        others = samples.with_strangers(arm, GOOD)
        shipped = estimate(run.analysis.with_shipped_strangers.get(GOOD) for run in arm.finished)
        if others or shipped:
            own = arm.estimate(Run.final, f"{GOOD}/return")
            rows.append([label, own, others.estimate() if others else None, shipped])
    note = "Return in self-play, and beside partners from the same baseline's other seeds."
    if any(row[-1] for row in rows):
        note += " The shipped strangers are a fixed pool, which no training may use."
    columns = ["Baseline", "Own partner", "Strangers", "Shipped strangers"]
    table = Table(f"Play with strangers on {section.title}", columns, rows, f"{note} {INTERVALS}")
    return table.compact() if rows else None


def first_order(section: Section) -> Table | None:
    def measure(run: Run, team: str) -> Measures:
        final = {key: run.final(f"{team}/{key}") for key in ("belief_accuracy", "belief_loss")}
        return final | {"leak": run.analysis.probe.get(team, {}).get("leak")}

    note = "Leak is the share of the beliefs' variance that a held-out probe recovers from the residual."
    return _by_team(section, "First-order beliefs", note, measure)


def minds(section: Section) -> Table | None:
    def measure(run: Run, team: str) -> Measures:
        found: dict[str, float | None] = {}
        for order, each in run.analysis.minds.get(team, {}).items():
            cases = {"": each.overall, "_true": each.true_belief, "_false": each.false_belief}
            found |= {f"order_{order}{case}{' (probed)' * each.probed}": cases[case] for case in cases}
            if control := each.untrained:
                found[f"order_{order} (untrained)"] = control.overall if order == 1 else control.false_belief
        return found

    note = (
        "How often each order of belief agrees with the exact one: overall, and where the character's belief "
        "is true and false. Without a head for an order, a held-out probe reads the hidden state. "
        "Untrained is the same probe before any training, on false beliefs (for order 1, overall)."
    )
    return _by_team(section, "Accuracy by order of belief", note, measure)


def held_out(section: Section) -> Table | None:
    def measure(run: Run, team: str) -> Measures:
        scaled = run.analysis.held_out.get(team)
        return {"return": scaled.mean_return, "scaled_score": scaled.score} if scaled else {}

    note = "The trained policies with task.held_out=true, scaled by the floor and reference scripts there."
    return _by_team(section, "The held-out variant", note, measure)


def second_order(section: Section) -> Table | None:
    note = (
        "Error in predicting the others' beliefs, beside that of assuming that they believe what I believe "
        "(egocentric), overall and where their belief is false."
    )
    return _by_team(
        section, "Second-order beliefs", note, lambda run, team: run.analysis.second_order.get(team, {})
    )


def interventions(section: Section) -> Table | None:
    note = "How actions and return change when the team's beliefs are overwritten with true or false values."
    return _by_team(
        section, "Belief interventions", note, lambda run, team: run.analysis.interventions.get(team, {})
    )


def behaviour(section: Section) -> Table | None:
    keys = list(dict.fromkeys(key for run in section.runs for key in run.analysis.behaviour))
    rows: list[list[Cell]] = [
        [
            label,
            arm.estimate(Run.final, "episode_length"),
            *(estimate(run.analysis.behaviour.get(key) for run in arm.finished) for key in keys),
        ]
        for label, arm in section.arms.items()
        if arm.finished
    ]
    columns = ["Baseline", "episode_length", *keys]
    note = f"The task's own measures, in self-play. {INTERVALS}"
    return Table(f"Behaviour on {section.title}", columns, rows, note).compact() if rows else None
