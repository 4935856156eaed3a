"""Collecting an iteration's frames."""

from collections.abc import Collection, Mapping

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.envs.simulator import Snapshot
from tom_bench.rollout.episodes import EpisodeLoop, Position, Step
from tom_bench.rollout.players import Player, Tensors
from tom_bench.rollout.relabelling import AS_PLAYED

NEXT = "next_"
"""Before a key, for its value in the state that a step reached."""


def collect(
    loop: EpisodeLoop,
    players: Mapping[str, Player],
    position: Position,
    episode_keys: Tensor,
    steps: int,
    next_keys: Mapping[str, Collection[str]] | None = None,
) -> tuple[dict[str, Tensors], Position]:
    """Each team's frames, [time, runs * envs, ...], and where play has got to.

    `next_keys` is by team, as `Algorithm.next_keys`, and needs a loop that looks ahead.
    """
    shared, own = [], {team: list[Tensors]() for team in players}
    for step in loop.play(players, position, episode_keys, steps):
        shared.append(_shared(step))
        for team, frames in own.items():
            frame = step.outputs[team] | _seen(step.before.snapshot, team)
            frame[keys.REWARD] = step.effect.reward[team]
            if next_keys and (wanted := next_keys.get(team)):
                frame |= _ahead(players[team], team, step, wanted, episode_keys)
            frames.append(frame)
    common = _stack(shared)
    return {team: _as_played(_stack(frames) | common) for team, frames in own.items()}, step.after


def _as_played(frames: Tensors) -> Tensors:
    """What a relabelled player saw and did takes the place of what really happened."""
    played = {
        key.removeprefix(AS_PLAYED): value for key, value in frames.items() if key.startswith(AS_PLAYED)
    }
    return {key: value for key, value in frames.items() if not key.startswith(AS_PLAYED)} | played


def _seen(snapshot: Snapshot, team: str) -> Tensors:
    legal = {keys.LEGAL: snapshot.legal[team]} if team in snapshot.legal else {}
    return {keys.OBSERVATION: snapshot.observation[team], **legal}


def _ahead(player: Player, team: str, step: Step, wanted: Collection[str], draw: Tensor) -> Tensors:
    """What the team would see, and what its player would make of that, if no episode had ended."""
    (reached,) = step.effect.reached
    found = _seen(reached, team)
    if AS_PLAYED + keys.OBSERVATION in step.outputs[team] or not {keys.OBSERVATION, keys.LEGAL} >= set(
        wanted
    ):
        outputs = player.act(reached, torch.zeros_like(step.effect.done), step.after.memory[team], draw)[0]
        found = _as_played(found | outputs)
    return {NEXT + key: found[key] for key in wanted if key in found}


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
