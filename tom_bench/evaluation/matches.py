"""Many pairings at once, on one set of networks whose weights are swapped in place.

The protocol's episodes are cut into numbered blocks. A match is one pairing on one block, and a runner plays
as many matches side by side as it has slots. Its shapes never change, so everything is traced only once.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from statistics import fmean
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from tom_bench.algorithms.policy import Policy
from tom_bench.envs.simulator import Simulator, Snapshot, State, Transition
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError
from tom_bench.evaluation.combined import GreedyPlayer, MixedPlayer
from tom_bench.evaluation.interventions import OverwritablePlayer, SeparatePlayers
from tom_bench.launch.processes import share_out
from tom_bench.rollout.episodes import EpisodeLoop, Episodes, evaluation_keys, first_episodes
from tom_bench.rollout.outside import Outside
from tom_bench.rollout.players import Player, Tensors
from tom_bench.rollout.returns import episode_returns
from tom_bench.rollout.saved import Lineup, Trained
from tom_bench.training import co_players
from tom_bench.training.modes import plays_stacked

BLOCKS = 32
"""What the final episodes are cut into, unless a block would then be too large or too small."""
LARGEST_BLOCK, SMALLEST_BLOCK = 128, 8
SAMPLE = 8
"""The blocks of a secondary measure. A runner's slots are a multiple of it."""
_KEPT_PLAYERS = 32
_ROUNDS_PER_WORKER = 25
"""Each worker traces the networks for itself, which takes about as long as playing this many rounds."""
T = TypeVar("T")
Frozen = Trained | Lineup | Outside | str
"""A whole team that does not learn. A string names a script."""


class Mixed(NamedTuple):
    """A team whose first half, rounded down, is played by one side and the rest by another."""

    first: Frozen
    rest: Frozen


class Greedy(NamedTuple):
    """A team that always takes its likeliest action."""

    side: Trained


Side = Frozen | Mixed | Greedy
"""Who plays for a team."""


@dataclass(frozen=True)
class Pairing:
    sides: Mapping[str, Side]
    blocks: Sequence[int]
    overwrite: dict[str, str] = field(default_factory=dict)
    """By team: what its beliefs are overwritten with."""


class OneEpisode(Simulator):
    """Restarts nothing. That saves a reset on every step, and leaves each episode's last state to be read."""

    def step(self, state: State, actions: Tensors, keys: Tensor) -> Transition:
        # No critic watches, and a trace drops the work behind a value that nothing reads.
        snapshot, *effects = super().step(state, actions, keys)
        return Transition(snapshot._replace(critic_state=snapshot.truth), *effects)  # type: ignore[arg-type]

    def restart(self, snapshot: Snapshot, done: Tensor, keys: Tensor) -> Snapshot:
        return snapshot


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def padded(items: Sequence[T], size: int) -> list[T]:
    return [*items, *[items[-1]] * (size - len(items))]


def frozen(side: Frozen, team: str, simulator: Simulator, runs: int = 1, compiled: bool = False) -> Player:
    if isinstance(side, Outside):
        return side.player(simulator)
    return co_players.frozen_player(side, team, simulator, runs, compiled)


def architecture(side: Side) -> str:
    if isinstance(side, Mixed | Greedy):
        return repr([architecture(part) for part in side])
    return side if isinstance(side, str) else side.architecture()


class MatchRunner:
    def __init__(
        self, task: Task, episodes: int, device: str = "cpu", slots: int = SAMPLE, repeats: int = 1
    ) -> None:
        """`repeats` multiplies the episodes, by making each block larger."""
        block = min(max(math.ceil(episodes / BLOCKS), SMALLEST_BLOCK), LARGEST_BLOCK)
        self.slots, self.block, self.blocks = slots, block * repeats, range(math.ceil(episodes / block))
        self.simulator = OneEpisode(task, slots * self.block, device)
        self.loop = EpisodeLoop(self.simulator)
        self.teams = list(self.simulator.layout.teams)
        self._players: dict[str, OverwritablePlayer] = {}
        self._guests: dict[str, Player] = {}

    def opposing(self, team: str, side: Side, opponent: Side | None) -> dict[str, Side]:
        """`side` as `team`, and `opponent` as the other team if there is one."""
        return {name: side if name == team or opponent is None else opponent for name in self.teams}

    def _player(self, team: str, sides: list, overwrites: list[str | None], half: int = 0) -> Player:
        if isinstance(sides[0], str | Outside):
            return frozen(sides[0], team, self.simulator)
        if isinstance(sides[0], Greedy):
            return GreedyPlayer(self._player(team, [each.side for each in sides], overwrites, half))
        if isinstance(sides[0], Mixed):
            return MixedPlayer(*(self._player(team, [s[i] for s in sides], overwrites, i) for i in range(2)))
        if isinstance(sides[0], Lineup):
            return self._lineup_player(team, sides, overwrites, half)
        if not plays_stacked(sides[0].spec, team):
            return self._separate_players(sides, overwrites)
        name = f"{half} {sides[0].architecture()}"
        player = self._players.pop(name, None) or OverwritablePlayer(self._policy(sides[0], self.slots))
        self._players = dict(list(self._players.items())[-_KEPT_PLAYERS:]) | {name: player}
        player.load([side.weights for side in sides], overwrites)
        return player

    def _separate_players(self, sides: list[Trained], overwrites: list[str | None]) -> Player:
        """Each is built from its own run, since such code may keep what it drew from its seed anywhere."""
        players, slots = [], []
        for (side, overwrite), alike in groupby(zip(sides, overwrites, strict=True)):
            players.append(OverwritablePlayer(self._policy(side, 1), traced=False))
            players[-1].load([side.weights], [overwrite])
            slots.append(len(list(alike)))
        return SeparatePlayers(players, slots)

    def _lineup_player(self, team: str, sides: list, overwrites: list[str | None], half: int) -> Player:
        lineup, name = sides[0], sides[0].architecture()
        if name not in self._guests:
            guests = co_players.one_of(lineup.guests, team, self.simulator, self.slots)
            self._guests = dict(list(self._guests.items())[-_KEPT_PLAYERS:]) | {name: guests}
        host = self._player(team, [side.own for side in sides], overwrites, half) if lineup.own else None
        return co_players.seated(lineup, host, self._guests[name], self.simulator)

    def _policy(self, side: Trained, copies: int) -> Policy:
        return side.policy(self.simulator.layout, self.simulator.device, copies)

    def play(self, matches: Sequence[tuple[Pairing, int]]) -> tuple[dict[str, Player], Episodes]:
        """One match per slot, all of one architecture. The players last until the next call."""
        pairings, blocks = zip(*padded(matches, self.slots), strict=True)
        players = {
            team: self._player(
                team, [p.sides[team] for p in pairings], [p.overwrite.get(team) for p in pairings]
            )
            for team in self.teams
        }
        episodes = evaluation_keys(0, (max(blocks) + 1) * self.block, 1, self.simulator.device)
        episodes = episodes.view(-1, self.block)[list(blocks)].flatten()
        return players, first_episodes(self.loop, players, episodes)

    def _mean_returns(self, matches: Sequence[tuple[Pairing, int]]) -> Tensor:
        """[slots, teams]."""
        totals = episode_returns((step.effect.reward, running) for step, running in self.play(matches)[1])
        means = torch.stack([totals[team].view(self.slots, -1).mean(1) for team in self.teams], 1)
        if not means.isfinite().all():
            raise UsageError(f"{self.simulator.task.name} gave a return that is not finite.")
        return means

    def returns(
        self,
        pairings: Sequence[Pairing],
        progress: Callable[[int, int], None] | None = None,
        workers: int = 1,
    ) -> list[dict[str, float]]:
        """Each pairing's mean return, by team. More `workers` than one are forks, and change no number."""
        alike: dict[tuple[str, ...], list[tuple[int, int]]] = defaultdict(list)
        for index, pairing in enumerate(pairings):
            shape = tuple(architecture(pairing.sides[team]) for team in self.teams)
            alike[shape] += [(index, block) for block in pairing.blocks]
        rounds = [chunk for matches in alike.values() for chunk in chunks(matches, self.slots)]
        means = torch.full((len(rounds), self.slots, len(self.teams)), math.nan)
        shares = min(workers, len(rounds) // _ROUNDS_PER_WORKER)

        def play_share(share: int, shares: int) -> None:
            numbers = range(len(rounds) * share // shares, len(rounds) * (share + 1) // shares)
            for number in (number for number in numbers if means[number].isnan().any()):
                if progress and not share:
                    progress(number, len(numbers))
                means[number] = self._mean_returns(
                    [(pairings[index], block) for index, block in rounds[number]]
                )

        if shares > 1:
            means.share_memory_()
            share_out(partial(play_share, shares=shares), shares)
        play_share(0, 1)
        rows: list[list[list[float]]] = [[] for _ in pairings]
        for chunk, earned in zip(rounds, means.tolist(), strict=True):
            for (index, _), row in zip(chunk, earned, strict=False):
                rows[index].append(row)
        return [dict(zip(self.teams, map(fmean, zip(*row, strict=True)), strict=True)) for row in rows]
