"""Episodes between scripted teams, for checking a task before anything is trained on it."""

from collections.abc import Iterator

import torch
from torch import Tensor

from tom_bench.envs.simulator import Simulator, Snapshot, Transition
from tom_bench.envs.task import Memory
from tom_bench.tracing import streams


def keys_for(simulator: Simulator, *names: object) -> Tensor:
    """[batch]: a key for each environment, from the stream with these names."""
    return streams.split(torch.tensor(streams.key(*names), device=simulator.device), simulator.batch)


def scripted_steps(
    simulator: Simulator, scripts: dict[str, str], seed: int = 0
) -> Iterator[tuple[Snapshot, dict[str, Tensor], Transition, Tensor]]:
    """One episode per environment: each step's start, actions, outcome and the [batch] still playing."""
    players = {team: simulator.task.find_script(team, name) for team, name in scripts.items()}
    memories: dict[str, Memory] = {team: {} for team in scripts}
    snapshot = simulator.reset(keys_for(simulator, "reset", seed))
    playing = torch.ones(simulator.batch, dtype=torch.bool, device=simulator.device)
    for step in range(simulator.layout.max_steps):
        with simulator.randomness(keys_for(simulator, "act", seed, step)):
            actions = {team: play(simulator.teams[team], memories[team]) for team, play in players.items()}
        transition = simulator.step(snapshot.state, actions, keys_for(simulator, "step", seed, step))
        yield snapshot, actions, transition, playing
        snapshot, playing = transition.snapshot, playing & ~transition.done
        if not playing.any():
            return


def scripted_returns(simulator: Simulator, scripts: dict[str, str], seed: int = 0) -> dict[str, Tensor]:
    """[batch] each: every team's return, as the mean over its agents, and the episodes' `length`."""
    totals = {name: torch.zeros(simulator.batch, device=simulator.device) for name in [*scripts, "length"]}
    for _, _, transition, playing in scripted_steps(simulator, scripts, seed):
        totals["length"] += playing
        for team, reward in transition.reward.items():
            totals[team] += torch.where(playing, reward.mean(1), 0)
    return totals
