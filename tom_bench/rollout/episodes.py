"""Players stepping a simulator. Training and evaluation share this one loop."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.envs.simulator import Simulator, Snapshot, State
from tom_bench.rollout.players import Player, Tensors
from tom_bench.tracing import streams
from tom_bench.tracing.cuda import side_by_side
from tom_bench.tracing.stage import Stage

_START, _STEP, _RESTART, _FIRST_TEAM = range(4)


class Position(NamedTuple):
    """All that is carried from one step to the next."""

    snapshot: Snapshot
    is_init: Tensor
    memory: dict[str, Tensors]


class Effect(NamedTuple):
    """What a step did, before finished episodes were restarted."""

    reward: Tensors
    terminated: Tensor
    done: Tensor
    critic_state: Tensor
    reached: tuple[Snapshot, ...] = ()
    """The whole snapshot, if the loop looks ahead."""


class Step(NamedTuple):
    before: Position
    outputs: dict[str, Tensors]
    effect: Effect
    after: Position


Episodes = Iterator[tuple[Step, Tensor]]
"""Each step of one episode per environment, with [batch]: where that episode is still running."""


class EpisodeLoop:
    def __init__(
        self, simulator: Simulator, compiled: bool = False, traced: bool = True, looks_ahead: bool = False
    ) -> None:
        self.simulator, self.looks_ahead = simulator, looks_ahead
        self._advance: Callable[..., Any] = self._step_and_restart
        if traced and not simulator.untraceable:
            self._advance = Stage(self._step_and_restart, compiled)

    def _step_and_restart(
        self, state: State, actions: Tensors, step_keys: Tensor, restart_keys: Tensor
    ) -> tuple[Snapshot, Effect]:
        snapshot, reward, terminated, done = self.simulator.step(state, actions, step_keys)
        effect = Effect(reward, terminated, done, snapshot.critic_state, (snapshot,) * self.looks_ahead)
        return self.simulator.restart(snapshot, done, restart_keys), effect

    def start(self, players: Mapping[str, Player], episode_keys: Tensor) -> Position:
        """New episodes, one for each of `episode_keys` [batch]."""
        memory = {team: player.blank_memory(len(episode_keys)) for team, player in players.items()}
        snapshot = self.simulator.reset(streams.child(episode_keys, _START))
        return Position(snapshot, torch.ones_like(episode_keys, dtype=torch.bool), memory)

    def play(
        self, players: Mapping[str, Player], position: Position, episode_keys: Tensor, steps: int
    ) -> Iterator[Step]:
        """Take `steps` steps, restarting each episode that ends. `players` is in the task's order."""
        purposes = _FIRST_TEAM + len(players)
        index = torch.arange(steps * purposes, device=episode_keys.device).unsqueeze(1)
        every_draw = streams.child(episode_keys, index).unbind()
        for first in range(0, len(every_draw), purposes):
            draws = every_draw[first : first + purposes]
            snapshot, is_init, memory = position
            acts = (
                partial(player.act, snapshot, is_init, memory[team], draw)
                for (team, player), draw in zip(players.items(), draws[_FIRST_TEAM:], strict=True)
            )
            outputs, memories = zip(*side_by_side(acts, episode_keys.device), strict=True)
            actions = {team: output[keys.ACTION] for team, output in zip(players, outputs, strict=True)}
            snapshot, effect = self._advance(snapshot.state, actions, draws[_STEP], draws[_RESTART])
            before, position = (
                position,
                Position(snapshot, effect.done, dict(zip(players, memories, strict=True))),
            )
            yield Step(before, dict(zip(players, outputs, strict=True)), effect, position)


def evaluation_keys(first: int, count: int, runs: int, device: torch.device | str) -> Tensor:
    """[runs * count]: the protocol's episodes from number `first` on, the same for every run."""
    return streams.split(torch.tensor(streams.key("evaluation"), device=device), count, first).repeat(runs)


def first_episodes(loop: EpisodeLoop, players: Mapping[str, Player], episode_keys: Tensor) -> Episodes:
    """Play exactly one episode in each environment: every step, and where it belongs to that episode."""
    position = loop.start(players, episode_keys)
    running = position.is_init
    for step in loop.play(players, position, episode_keys, loop.simulator.layout.max_steps):
        yield step, running
        running = running & ~step.effect.done
        if running.is_cpu and not running.any():
            return
