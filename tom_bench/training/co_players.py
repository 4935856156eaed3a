"""Players for those who do not learn: a task's scripts, and the teams of finished runs."""

from collections.abc import Sequence

from tom_bench.envs.simulator import Simulator
from tom_bench.rollout import mixing
from tom_bench.rollout.players import Player, PolicyPlayer, ScriptPlayer
from tom_bench.rollout.saved import Guest, Lineup
from tom_bench.training.modes import plays_stacked


def frozen_player(
    side: Guest | Lineup, team: str, simulator: Simulator, runs: int = 1, compiled: bool = False
) -> Player:
    """`side` as the player of `team` in each of the simulator's `runs` equal shares of environments."""
    if isinstance(side, str):
        return ScriptPlayer(simulator, team, side)
    if isinstance(side, Lineup):
        guests = one_of(side.guests, team, simulator, runs, compiled)
        host = frozen_player(side.own, team, simulator, runs, compiled) if side.own else None
        return seated(side, host, guests, simulator)
    if plays_stacked(side.spec, team):
        return PolicyPlayer(side.policy(simulator.layout, simulator.device, runs), compiled)
    policies = (side.policy(simulator.layout, simulator.device) for _ in range(runs))
    players = [PolicyPlayer(policy, traced=False) for policy in policies]
    return players[0] if runs == 1 else mixing.RunByRun(players)


def one_of(
    guests: Sequence[Guest], team: str, simulator: Simulator, runs: int, compiled: bool = False
) -> Player:
    """A player that draws one of `guests` for each episode."""
    players = [frozen_player(guest, team, simulator, runs, compiled) for guest in guests]
    return players[0] if len(players) == 1 else mixing.Population(players, simulator.device)


def seated(lineup: Lineup, host: Player | None, guests: Player, simulator: Simulator) -> Player:
    """The lineup's player, from those of its own weights and of its guests."""
    seats = lineup.spec.settings_of(lineup.team).partner_seats
    return with_partners(host, guests, seats, lineup.team, simulator) if host else guests


def with_partners(
    host: Player, partners: Player, seats: Sequence[int], team: str, simulator: Simulator
) -> Player:
    """`partners` play `seats`. If there are none, they play seats that are drawn for each episode."""
    agents, device = simulator.layout.teams[team].agents, simulator.device
    seating = mixing.these_seats(seats, agents, device) if seats else mixing.some_seats(agents)
    return mixing.SharedSeats(host, partners, seating, "partners", device)
