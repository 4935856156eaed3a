"""Scripts must give legal actions, and each reference must beat its floor."""

import math
from collections.abc import Iterator

from torch import Tensor

from tom_bench.check.faults import Fault
from tom_bench.check.shapes import expect
from tom_bench.envs.simulator import Simulator
from tom_bench.envs.task import BEST_RESPONSE, Score, Task
from tom_bench.rollout.scripted import keys_for, scripted_returns

_EPISODES = 2_048


def _opponents(task: Task, team: str, score: Score) -> list[dict[str, str]]:
    """Whom `team` plays for its score. The other team's scripts stand in for a trained best response."""
    rival = next((other for other in task.teams() if other != team), None)
    if rival is None:
        return [{}]
    names = task.script_names(rival) if score.opponent == BEST_RESPONSE else [str(score.opponent)]
    return [{rival: name} for name in names]


def check_scripts(simulator: Simulator) -> Iterator[Fault]:
    task, keys = simulator.task, keys_for(simulator, "scripts")
    for team, agents in simulator.teams.items():
        space = task.action_space(agents[0])
        kind, shape = ("float", [len(agents), space.size]) if space.continuous else ("integer", [len(agents)])
        for name in task.script_names(team):
            simulator.reset(keys)
            with simulator.randomness(keys):
                actions = task.find_script(team, name)(agents, {})
            subject = f"the action of script {name!r} for team {team!r}"
            if faults := list(expect(subject, actions, kind, shape)):
                yield from faults
            elif not space.continuous and not 0 <= actions.min() <= actions.max() < space.size:
                problem = f"{subject} runs from {actions.min()} to {actions.max()}."
                yield Fault("label out of range", problem, f"Keep it between 0 and {space.size - 1}.")
    for team, score in task.scores.items():
        if team not in simulator.teams:
            yield Fault("scores", f"there is no team {team!r}.", f"Use: {', '.join(simulator.teams)}.")
            continue
        named = [(team, score.floor), (team, score.reference)]
        named += [pair for opponent in _opponents(task, team, score) for pair in opponent.items()]
        for side, name in named:
            if name not in task.script_names(side):
                problem = f"scores[{team!r}] needs a script {name!r} for team {side!r}."
                fix = (
                    f"Mark one with @script({side!r}), or choose from: {', '.join(task.script_names(side))}."
                )
                yield Fault("scores", problem, fix)


def check_scores(task: Task) -> Iterator[Fault]:
    if not task.scores:
        return
    simulator = Simulator(task, _EPISODES)

    def worst_case(team: str, name: str) -> Tensor:
        opponents = _opponents(simulator.task, team, task.scores[team])
        returns = [scripted_returns(simulator, {team: name} | opponent)[team] for opponent in opponents]
        return min(returns, key=lambda episodes: float(episodes.mean()))

    for team, score in task.scores.items():
        floor, reference = worst_case(team, score.floor), worst_case(team, score.reference)
        gain = reference - floor
        if not gain.mean() > 3 * gain.std() / math.sqrt(_EPISODES):
            yield Fault(
                "scores",
                f"team {team!r}'s reference {score.reference!r} earns {reference.mean():.3f}, which does not "
                f"clearly beat its floor {score.floor!r}, {floor.mean():.3f}.",
                "Write a stronger reference, or look for a rule that keeps skill from paying.",
                fatal=False,
            )
