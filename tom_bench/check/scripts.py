"""Scripts must give legal actions, and each reference must beat its floor."""

import math
from collections import deque
from collections.abc import Iterator

from torch import Tensor

from tom_bench import keys
from tom_bench.check.faults import Fault
from tom_bench.check.shapes import expect
from tom_bench.envs.simulator import Simulator, Snapshot
from tom_bench.envs.task import BEST_RESPONSE, Score, Task
from tom_bench.envs.teams import is_legal
from tom_bench.rollout.episodes import first_episodes
from tom_bench.rollout.players import ScriptPlayer, Tensors
from tom_bench.rollout.scripted import RecordingLoop, keys_for, scripted_returns

_EPISODES = 2_048


def _opponents(task: Task, team: str, score: Score) -> list[dict[str, str]]:
    """Whom `team` plays for its score. The other team's scripts stand in for a trained best response."""
    rival = next((other for other in task.teams() if other != team), None)
    if rival is None:
        return [{}]
    names = task.script_names(rival) if score.opponent == BEST_RESPONSE else [str(score.opponent)]
    return [{rival: name} for name in names]


class _BadAction(Exception):
    """Carries the `Fault` out of the episode, before the action can reach the task."""


class _CheckedScript(ScriptPlayer):
    def act(
        self, snapshot: Snapshot, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        outputs, memory = super().act(snapshot, is_init, memory, draw)
        for fault in self._faults(outputs[keys.ACTION], snapshot):
            raise _BadAction(fault)
        return outputs, memory

    def _faults(self, action: Tensor, snapshot: Snapshot) -> Iterator[Fault]:
        agents, space = self.simulator.teams[self.team], self.simulator.layout.teams[self.team].actions
        kind, shape = ("float", [len(agents), space.size]) if space.continuous else ("integer", [len(agents)])
        subject = f"the action of script {self.script.__name__!r} for team {self.team!r}"
        yield from expect(subject, action, kind, shape)
        if not action.isfinite().all():
            yield Fault("not finite", f"{subject} has a NaN or an infinity.", "Clamp what it divides by.")
        if not is_legal(action, space, None).all():
            problem = f"{subject} runs from {action.min()} to {action.max()}."
            yield Fault("label out of range", problem, f"Keep it between 0 and {space.size - 1}.")
        for env, seat in (~is_legal(action, space, snapshot.legal.get(self.team))).nonzero().tolist():
            name, step = agents[seat].name, snapshot.state["world.t"][env] + 1
            problem = f"{subject} is {action[env, seat]} for {name} on step {step}, where that is not legal."
            yield Fault("illegal action", problem, "Choose among the actions that legal(agent) allows.")


def check_scripts(simulator: Simulator) -> Iterator[Fault]:
    """Each script plays a whole episode, against random play."""
    task, loop = simulator.task, RecordingLoop(simulator, lambda step: True)
    for team in simulator.teams:
        for name in sorted({*task.script_names(team)} - {"random"}):
            players = {each: ScriptPlayer(simulator, each, "random") for each in simulator.teams}
            players[team] = _CheckedScript(simulator, team, name)
            try:
                deque(first_episodes(loop, players, keys_for(simulator, "scripts")), maxlen=0)
            except _BadAction as bad:
                yield bad.args[0]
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
