"""The common panel: the frozen first_order opponents of other seeds, from the folder or the package."""

from collections.abc import Sequence
from statistics import fmean

from tom_bench.evaluation.matches import SAMPLE, MatchRunner, Pairing
from tom_bench.evaluation.policies import teams_of
from tom_bench.store.runs import ANCHOR, Run

NAME = f"the {ANCHOR} opponents of other seeds"
MOST_MET = 16
MISSING = f"The panel is {NAME}, and the folder has no such run that has finished."


def panel_for(run: Run, anchors: Sequence[Run]) -> list[Run]:
    """The panel of `run`'s variant, its own seed included."""
    members = [anchor for anchor in anchors if anchor.agrees_with(run)]
    variant = min((member.spec.variant for member in members), default="")
    return [member for member in members if member.spec.variant == variant]


def opponents(run: Run, panel: Sequence[Run], most: int = MOST_MET) -> list[Run]:
    """The members of other seeds. Of too many, those whose seeds follow, so that baselines meet the same."""
    seed = run.spec.seed
    others = [member for member in panel if member.spec.seed != seed]
    return sorted(others, key=lambda member: (member.spec.seed < seed, member.spec.seed))[:most]


def panel_returns(
    runner: MatchRunner,
    runs: Sequence[Run],
    panels: Sequence[Sequence[Run]],
    teams: Sequence[str],
) -> list[dict[str, float]]:
    """Each run's returns by team. A team plays half of the final episodes, dealt among its opponents."""
    blocks = runner.blocks[: max(SAMPLE, len(runner.blocks) // 2)]
    met = [opponents(*pair, len(blocks)) for pair in zip(runs, panels, strict=True)]
    pairings = [
        Pairing({**teams_of(member), team: teams_of(run)[team]}, blocks[place :: len(members)])
        for run, members in zip(runs, met, strict=True)
        for team in teams
        for place, member in enumerate(members)
    ]
    earned = iter(runner.returns(pairings))
    return [
        {team: fmean(next(earned)[team] for _ in members) for team in teams if members} for members in met
    ]
