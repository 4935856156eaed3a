"""The scripts and saved runs that `start`, `fixed` and `partners` name, found and checked before any work."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tom_bench import catalog
from tom_bench.config.layers import Located, as_list
from tom_bench.config.settings import CoPlayer, RunSpec
from tom_bench.envs.simulator import Simulator
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError, unknown
from tom_bench.rollout.fitting import check_fits, check_starts
from tom_bench.rollout.pool import refuse_member
from tom_bench.rollout.saved import Trained, check_unchanged, read_trained

MOST = 64
"""Of a team's `fixed` or `partners`. Each of them acts in every environment at every step."""


@dataclass
class CoPlayers:
    """Who may play in one task, at one choice of its options."""

    task: Task
    agents: dict[str, list[str]]
    """The names of each team's agents, in the order of their seats."""
    _saved: dict[tuple[str, str], Trained] = field(default_factory=dict)
    _found: dict[tuple[str, str], CoPlayer] = field(default_factory=dict)
    _starts_checked: set[str] = field(default_factory=set)

    @cached_property
    def _simulator(self) -> Simulator:
        with catalog.blaming(catalog.file_of(type(self.task))):
            return Simulator(self.task, 1)

    def several(self, team: str, given: Located) -> list[CoPlayer]:
        """The value of `fixed` or `partners`. A script's name comes before a folder of that name."""
        names, scripts = as_list(given.value), self.task.script_names(team)
        if len(names) > MOST:
            raise given.error(f"The {team} team is given {len(names):,} co-players; the limit is {MOST}.")
        found = []
        for name in names:
            if script := next((each for each in scripts if name.lower() == each.lower()), None):
                found.append(CoPlayer(source=script))
            elif os.sep in name or "/" in name or (given.folder / name).is_dir():
                found.append(self.saved(team, name, given))
            else:
                raise given.error(str(unknown(f"{team} script of {self.task.name}:", name, scripts)))
        return found

    def saved(self, team: str, name: str, given: Located) -> CoPlayer:
        """The team of the finished run in the folder `name`."""
        key = team, str((given.folder / Path(name).expanduser()).resolve())
        if key not in self._found:
            with given.blamed():
                if not Path(key[1]).is_dir():
                    raise UsageError(f"There is no folder {key[1]}. Give the folder of a finished run.")
                trained = read_trained(Path(key[1]), team)
                refuse_member(trained)
                with Located(None, f"The run in {key[1]} does not fit").blamed():
                    check_unchanged(trained.spec.task, type(self.task), "task")
                    check_fits(trained, self._simulator)
            self._saved[key] = trained
            self._found[key] = CoPlayer(source=key[1], digest=trained.digest())
        return self._found[key]

    def seats(self, team: str, given: Located) -> list[int]:
        """The value of `partner_seats`, which names agents or counts them from 0."""
        names, seats = self.agents[team], set()
        for seat in as_list(given.value):
            if type(seat) is int and 0 <= seat < len(names):
                seats.add(seat)
            elif seat in names:
                seats.add(names.index(seat))
            else:
                raise given.error(f"partner_seats: {unknown(f'{team} agent', str(seat), names)}")
        if len(seats) == len(names):
            raise given.error(f"partner_seats leaves the {team} team no seat to learn in. Use {team}.fixed.")
        return sorted(seats)

    def check_starts(self, spec: RunSpec) -> None:
        """Refuse a `start` whose weights are not those of the networks that `spec` builds."""
        for team in spec.teams:
            start = spec.settings_of(team).start
            if start and (key := team + spec.architecture()) not in self._starts_checked:
                with Located(None, f"{spec.baseline} cannot start from {start.source}").blamed():
                    check_starts(self._saved[team, start.source], spec, self._simulator.layout)
                self._starts_checked.add(key)

    def without_beliefs(self, team: str, players: list[CoPlayer]) -> CoPlayer | None:
        """The first of `players` that holds no beliefs. A script never does."""

        def has_beliefs(player: CoPlayer) -> bool:
            method = self._saved[team, player.source].spec.teams[team]
            return catalog.load_method(method.source).has_beliefs

        return next((player for player in players if not (player.digest and has_beliefs(player))), None)
