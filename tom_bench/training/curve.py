"""The evaluations along a learning curve."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.rollout.episodes import EpisodeLoop, Step, evaluation_keys, first_episodes
from tom_bench.rollout.players import Player, Tensors
from tom_bench.rollout.returns import episode_returns


def evaluate(loop: EpisodeLoop, players: Mapping[str, Player], runs: int, episodes: int) -> Tensors:
    """[runs] means over the protocol's first `episodes`. Beliefs are averaged over agents and steps."""
    simulator = loop.simulator
    envs = simulator.batch // runs
    sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=simulator.device))
    for first in range(0, episodes, envs):
        counted = (torch.arange(first, first + envs, device=simulator.device) < episodes).repeat(runs)
        played = first_episodes(loop, players, evaluation_keys(first, envs, runs, simulator.device))
        for name, value in _totals(loop, list(players), played).items():
            sums[name] = sums[name] + torch.where(counted, value, 0).view(runs, envs).sum(1)
    steps = sums["episode_length"]
    return {name: value / (steps if "belief" in name else episodes) for name, value in sums.items()}


def _totals(loop: EpisodeLoop, teams: list[str], played: Iterator[tuple[Step, Tensor]]) -> Tensors:
    """[batch] sums over each environment's one episode."""
    columns: dict[tuple[str, str], list[Tensor]] = defaultdict(list)
    rewards = []
    for step, running in played:
        rewards.append((step.effect.reward, running))
        columns["", "running"].append(running)
        columns["", keys.TRUTH].append(step.before.snapshot.truth)
        for team in teams:
            if keys.BELIEF_LOGITS in step.outputs[team]:
                columns[team, keys.BELIEF_LOGITS].append(step.outputs[team][keys.BELIEF_LOGITS])
    stacked = {key: torch.stack(values) for key, values in columns.items()}
    running, truth = stacked["", "running"], stacked["", keys.TRUTH].unsqueeze(-2)

    space, per_agent = loop.simulator.layout.beliefs, {}
    for team in teams:
        if (logits := stacked.get((team, keys.BELIEF_LOGITS))) is not None:
            logits = (
                logits.movedim(-1, 0).contiguous().movedim(0, -1)
            )  # Feature-major, as the layers have it.
            per_agent[f"{team}/belief_loss"] = space.loss(logits, truth)
            if (accuracy := space.accuracy(space.from_logits(logits), truth)) is not None:
                per_agent[f"{team}/belief_accuracy"] = accuracy
    totals = {name: torch.where(running, value.mean(-1), 0).sum(0) for name, value in per_agent.items()}
    returns = {f"{team}/return": value for team, value in episode_returns(rewards).items()}
    return {"episode_length": running.sum(0).float()} | returns | totals
