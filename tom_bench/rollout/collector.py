"""Collecting an iteration's frames."""

from collections.abc import Mapping

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.rollout.episodes import EpisodeLoop, Position, Step
from tom_bench.rollout.players import Player, Tensors


def collect(
    loop: EpisodeLoop, players: Mapping[str, Player], position: Position, episode_keys: Tensor, steps: int
) -> tuple[dict[str, Tensors], Position]:
    """Each team's frames, [time, runs * envs, ...], and where play has got to."""
    shared, own = [], {team: list[Tensors]() for team in players}
    for step in loop.play(players, position, episode_keys, steps):
        shared.append(_shared(step))
        for team, frames in own.items():
            seen = {
                keys.OBSERVATION: step.before.snapshot.observation[team],
                keys.REWARD: step.effect.reward[team],
            }
            frames.append(step.outputs[team] | seen)
    common = _stack(shared)
    return {team: _stack(frames) | common for team, frames in own.items()}, step.after


def _shared(step: Step) -> Tensors:
    return step.before.snapshot.minds | {
        keys.IS_INIT: step.before.is_init,
        keys.TRUTH: step.before.snapshot.truth,
        keys.CRITIC_STATE: step.before.snapshot.critic_state,
        keys.NEXT_CRITIC_STATE: step.effect.critic_state,
        keys.TERMINATED: step.effect.terminated,
        keys.DONE: step.effect.done,
    }


def _stack(frames: list[Tensors]) -> Tensors:
    return {key: torch.stack([frame[key] for frame in frames]) for key in frames[0]}
