"""What each baseline's seeds earned by each measure, in a form in which two baselines can be compared."""

from statistics import fmean, median, variance

from tom_bench.results.inference import Sample
from tom_bench.results.study import Arm, Section
from tom_bench.store.runs import Run

PANEL, OWN_PARTNER, STRANGERS = "panel", "own partner", "strangers"
"""The measures. `OWN_PARTNER` is the return of the only team, even if it has just one agent."""
SOLVED = 0.5
"""The scaled score at which a seed counts as having solved its task."""


def measures_of(section: Section, *arms: Arm) -> list[str]:
    """The measures on which `arms` get verdicts. The first is the one that every task of its kind has."""
    if len(section.teams) > 1:
        return [PANEL]
    return [OWN_PARTNER] + [STRANGERS] * any(run.analysis.with_strangers for arm in arms for run in arm.runs)


def scale(team: str, *arms: Arm) -> tuple[float, float] | None:
    """The floor's return, and how much more the reference earns. None if the team has no scaled score."""
    scaled = [run.analysis.scaled[team] for arm in arms for run in arm.runs if run.score(team) is not None]
    if not scaled:
        return None
    return fmean(each.floor for each in scaled), fmean(each.reference - each.floor for each in scaled)


def with_strangers(arm: Arm, team: str) -> Sample | None:
    """The return beside the baseline's other seeds."""
    met = [run.analysis for run in arm.finished if team in run.analysis.with_strangers]
    if not met:
        return None
    means = [analysis.with_strangers[team] for analysis in met]
    rows = [list(analysis.stranger_returns.values()) for analysis in met]
    return Sample.of_pairings(means, fmean([variance(row) for row in rows if len(row) > 1] or [0]))


def scores(arm: Arm, team: str, measure: str = OWN_PARTNER) -> Sample | None:
    """Scaled scores: with strangers if that is the `measure`, and otherwise as the task states them."""
    if measure != STRANGERS:
        values = [score for run in arm.runs if (score := run.score(team)) is not None]
        return Sample.of(values) if values else None
    returns, bounds = with_strangers(arm, team), scale(team, arm)
    if returns is None or bounds is None:
        return None
    floor, span = bounds
    return Sample((returns.values - floor) / span, returns.added_variance / span**2)


def against_one_panel(first: Arm, second: Arm, team: str) -> list[dict[int, float]]:
    """Each arm's returns by seed, against the panel that the most of their seeds share.

    The shipped panel wins a tie, because no sweep can change it. Where a sweep was split by seed between
    folders that each had their own panel, a seed counts if both arms met the same one on it.
    """
    both = [{run.spec.seed: run.panels.get(team, {}) for run in arm.finished} for arm in (first, second)]
    shipped = {run.analysis.inputs.get("reference_members") for run in first.runs + second.runs}
    met = {members for arm in both for panels in arm.values() for members in panels}
    order = sorted(met, key=lambda members: (members not in shipped, members))
    choices = [
        [{seed: panels[members] for seed, panels in arm.items() if members in panels} for arm in both]
        for members in order
    ]
    shared = {
        seed: members
        for members in reversed(order)
        for seed in both[0]
        if all(members in arm.get(seed, {}) for arm in both)
    }
    choices.append([{seed: arm[seed][shared[seed]] for seed in sorted(shared)} for arm in both])
    return max(choices, key=lambda returns: sorted(map(len, returns)))


def solvers(arm: Arm, team: str) -> list[Run]:
    return [run for run in arm.runs if (score := run.score(team)) is not None and score >= SOLVED]


def frames_to_solve(arm: Arm, team: str) -> int | None:
    """The median, over the seeds that solved the task, of where their learning curves first did.

    None in a task of two teams, whose curves are of self-play and not against the opponent that scores them.
    """
    needed = []
    for run in solvers(arm, team) if len(arm.first.spec.teams) == 1 else []:
        scaled = run.analysis.scaled[team]
        enough = scaled.floor + SOLVED * (scaled.reference - scaled.floor)
        if reached := [frames for frames, earned in run.curve(f"{team}/return").items() if earned >= enough]:
            needed.append(min(reached))
    return round(median(needed)) if needed else None
