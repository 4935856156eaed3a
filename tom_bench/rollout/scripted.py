"""Episodes between scripted teams, for checking a task before anything is trained on it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from tom_bench.envs.simulator import Simulator, Snapshot, State, Transition
from tom_bench.rollout.episodes import Effect, EpisodeLoop, first_episodes
from tom_bench.rollout.players import ScriptPlayer, Tensors
from tom_bench.rollout.returns import episode_returns
from tom_bench.tracing import streams


class RecordedStep(NamedTuple):
    """The arguments of a `Simulator.step`, and its result."""

    state: State
    actions: Tensors
    keys: Tensor
    outcome: Transition


class RecordingLoop(EpisodeLoop):
    """Steps without tracing, and shows `watch` each step while the task's own objects still hold its outcome.

    Finished episodes restart if `watch` returns true, and otherwise run on past their end.
    """

    def __init__(self, simulator: Simulator, watch: Callable[[RecordedStep], bool | None]) -> None:
        super().__init__(simulator, traced=False)
        self.watch = watch

    def _step_and_restart(
        self, state: State, actions: Tensors, step_keys: Tensor, restart_keys: Tensor
    ) -> tuple[Snapshot, Effect]:
        snapshot, reward, terminated, done = outcome = self.simulator.step(state, actions, step_keys)
        effect = Effect(reward, terminated, done, snapshot.critic_state)
        if self.watch(RecordedStep(state, actions, step_keys, outcome)) and done.any():
            snapshot = self.simulator.restart(snapshot, done, restart_keys)
        return snapshot, effect


def keys_for(simulator: Simulator, *names: object) -> Tensor:
    """[batch]: a key for each environment, from the stream with these names."""
    return streams.split(torch.tensor(streams.key(*names), device=simulator.device), simulator.batch)


def scripted_steps(
    simulator: Simulator, scripts: dict[str, str], seed: int = 0
) -> Iterator[tuple[Snapshot, dict[str, Tensor], Transition, Tensor]]:
    """One episode per environment: each step's start, actions, outcome and the [batch] still playing."""
    players = {team: ScriptPlayer(simulator, team, scripts[team]) for team in simulator.teams}
    recorded: list[RecordedStep] = []
    loop = RecordingLoop(simulator, recorded.append)
    for step, playing in first_episodes(loop, players, keys_for(simulator, "scripted", seed)):
        _, actions, _, outcome = recorded.pop()
        yield step.before.snapshot, actions, outcome, playing


def scripted_returns(simulator: Simulator, scripts: dict[str, str], seed: int = 0) -> dict[str, Tensor]:
    """[batch] each: every team's return, as the mean over its agents, and the episodes' `length`."""
    steps = [(outcome.reward, playing) for _, _, outcome, playing in scripted_steps(simulator, scripts, seed)]
    return episode_returns(steps) | {"length": torch.stack([playing for _, playing in steps]).sum(0).float()}
