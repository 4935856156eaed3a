"""The teams that a user names to `play` or `record`, ready to play the protocol's episodes."""

import os
from collections.abc import Iterator
from numbers import Integral
from pathlib import Path
from typing import Any

from tom_bench import catalog
from tom_bench.config.settings import ADVERSARY, GOOD
from tom_bench.envs.simulator import Simulator
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError, unknown
from tom_bench.evaluation.matches import LARGEST_BLOCK, SAMPLE, OneEpisode
from tom_bench.rollout.episodes import EpisodeLoop, Episodes, evaluation_keys, first_episodes
from tom_bench.rollout.fitting import check_fits
from tom_bench.rollout.module_player import Module, module_player
from tom_bench.rollout.outside import from_file
from tom_bench.rollout.players import Player, PolicyPlayer
from tom_bench.rollout.saved import Lineup, Trained, check_unchanged, finished_spec, read_teams
from tom_bench.training.co_players import frozen_player
from tom_bench.training.modes import is_own_code

Team = str | Path | Module
MOST_EPISODES = 2**22


def _resolve(kind: type[Task], team: str, given: Team) -> Trained | Lineup | str | Module:
    given = from_file(given)
    if callable(given) and not isinstance(given, type):
        return given
    if not isinstance(given, str | os.PathLike):
        found = f"the class {given.__name__}" if isinstance(given, type) else f"a {type(given).__name__}"
        raise UsageError(
            f"{team} is {found}. Give one policy for the whole team: a script's name, a run's folder, "
            "a function or a module."
        )
    if isinstance(given, str) and given in kind.script_names(team):
        return given
    folder = Path(given).expanduser()
    if isinstance(given, str) and os.sep not in given and not folder.is_dir():
        raise unknown(f"{team} script", given, kind.script_names(team))
    spec = finished_spec(folder)
    check_unchanged(spec.task, kind, "task")
    return read_teams(folder, spec)[team]


def _player(simulator: Simulator, team: str, side: Trained | Lineup | str | Module) -> Player:
    if callable(side):
        return module_player(simulator, team, side)
    for each in (side.own, *side.guests) if isinstance(side, Lineup) else (side,):
        if isinstance(each, Trained):
            check_fits(each, simulator)
    if isinstance(side, Trained):
        # A user's code plays as plain Python, which spares the trial that would show whether it traces.
        policy = side.policy(simulator.layout, simulator.device)
        return PolicyPlayer(policy, traced=is_own_code(side.spec, team))
    return frozen_player(side, team, simulator)


class Matchup:
    """The task has `options`, and otherwise the options of the first run among the teams.

    A run that plays `good` meets its own adversary by default.
    """

    episodes: int
    kind: type[Task]
    options: dict[str, Any]
    sides: dict[str, Trained | Lineup | str | Module]
    task: Task
    simulator: Simulator
    players: dict[str, Player]
    _loop: EpisodeLoop

    def __init__(
        self,
        source: str | Path,
        good: Team,
        adversary: Team | None,
        episodes: int,
        device: str,
        options: dict[str, Any],
    ) -> None:
        if not isinstance(episodes, Integral) or not 1 <= episodes <= MOST_EPISODES:
            raise UsageError(f"episodes={episodes!r}: give a whole number from 1 to {MOST_EPISODES:,}.")
        self.episodes, self.options = int(episodes), options
        self.kind = kind = catalog.load_task(str(source))
        self.sides = {GOOD: _resolve(kind, GOOD, good)}
        if adversary is not None:
            if len(Simulator(self._task(), 1).teams) == 1:
                raise UsageError(f"{kind.name} is cooperative: it has no adversary.")
            self.sides[ADVERSARY] = _resolve(kind, ADVERSARY, adversary)
        self.task = self._task()
        self.simulator = OneEpisode(self.task, min(self.episodes, SAMPLE * LARGEST_BLOCK), device)
        if ADVERSARY in self.simulator.teams and adversary is None:
            if GOOD not in self._saved():
                scripts = ", ".join(kind.script_names(ADVERSARY))
                raise UsageError(f"{kind.name} needs an adversary: a run's folder, or one of {scripts}.")
            self.sides[ADVERSARY] = _resolve(kind, ADVERSARY, good)
        self.players = {team: _player(self.simulator, team, side) for team, side in self.sides.items()}
        self._loop = EpisodeLoop(self.simulator)

    def _saved(self) -> dict[str, Trained | Lineup]:
        return {team: side for team, side in self.sides.items() if isinstance(side, Trained | Lineup)}

    def _task(self) -> Task:
        brought = next((side.spec.task.options for side in self._saved().values()), {})
        return self.kind(**brought | self.options)

    def trained_with(self) -> dict[str, dict[str, Any]]:
        """For each run that plays under other task options than it was trained with, what those were."""
        now = self.task.options.model_dump(mode="json")
        differing = {
            team: {key: value for key, value in side.spec.task.options.items() if now.get(key) != value}
            for team, side in self._saved().items()
        }
        return {team: options for team, options in differing.items() if options}

    def rounds(self) -> Iterator[Episodes]:
        """The episodes, a batch at a time. The last batch may run past the number that was asked for."""
        batch, device = self.simulator.batch, self.simulator.device
        for first in range(0, self.episodes, batch):
            yield first_episodes(self._loop, self.players, evaluation_keys(first, batch, 1, device))
