"""Every trained team against every opponent of another seed and every script, or beside every partner."""

from collections.abc import Callable, Sequence
from statistics import fmean

from tom_bench.evaluation.matches import SAMPLE, Frozen, MatchRunner, Mixed, Pairing, chunks
from tom_bench.evaluation.policies import teams_of
from tom_bench.store.formats import Match
from tom_bench.store.runs import Run

Rival = Run | str
_BLOCKS = SAMPLE // 2


def _side(rival: Rival, team: str) -> Frozen:
    return rival if isinstance(rival, str) else teams_of(rival)[team]


def _pairing(runner: MatchRunner, first: Rival, second: Rival) -> Pairing:
    """`first` plays the first team, or the first half of the only one."""
    # Seeds choose the episodes: baselines then meet the same ones, while their seeds together cover many.
    turn = sum(rival.spec.seed for rival in (first, second) if isinstance(rival, Run))
    blocks = [(_BLOCKS * turn + block) % len(runner.blocks) for block in range(_BLOCKS)]
    if len(runner.teams) == 1:
        (team,) = runner.teams
        return Pairing({team: Mixed(_side(first, team), _side(second, team))}, blocks)
    return Pairing(
        {team: _side(rival, team) for team, rival in zip(runner.teams, (first, second), strict=True)}, blocks
    )


def beside(runner: MatchRunner, run: Run, strangers: Sequence[Run]) -> dict[int, float]:
    """By the seed of each of `strangers`, the mean return of the only team beside it, both ways round."""
    (team,) = runner.teams
    seatings = [seating for other in strangers for seating in ((run, other), (other, run))]
    earned = [each[team] for each in runner.returns([_pairing(runner, *seating) for seating in seatings])]
    return {other.spec.seed: fmean(both) for other, both in zip(strangers, chunks(earned, 2), strict=True)}


def crossplay(
    runner: MatchRunner,
    runs: Sequence[Run],
    progress: Callable[[int, int], None] | None = None,
    workers: int = 1,
) -> list[list[Match]]:
    """Each run's matches. Partners play both ways round, as their roles may differ."""
    task, teams = runner.simulator.task, runner.teams
    if len(teams) == 1 and runner.simulator.layout.teams[teams[0]].agents == 1:
        return [[] for _ in runs]

    fixtures: list[tuple[Run, str, Rival, list[tuple[Rival, Rival]]]] = []
    for run in runs:
        trained = [one for one in runs if one.spec.seed != run.spec.seed and one.agrees_with(run)]
        for team in run.spec.learning_teams:
            place = teams.index(team)
            rivals: list[Rival] = [*trained, *task.script_names(teams[-1 - place])]
            for rival in rivals:
                seatings: list[tuple[Rival, Rival]] = [(run, rival), (rival, run)]
                fixtures.append((run, team, rival, seatings if len(teams) == 1 else [seatings[place]]))

    played = list(dict.fromkeys(seating for *_, seatings in fixtures for seating in seatings))
    earned = dict(
        zip(
            played,
            runner.returns([_pairing(runner, *each) for each in played], progress, workers),
            strict=True,
        )
    )
    matches: dict[Run, list[Match]] = {run: [] for run in runs}
    for run, team, rival, seatings in fixtures:
        name, seed = (rival, None) if isinstance(rival, str) else (rival.spec.baseline, rival.spec.seed)
        mean = fmean(earned[seating][team] for seating in seatings)
        matches[run].append(Match(team=team, opponent=name, seed=seed, mean_return=mean))
    return list(matches.values())
