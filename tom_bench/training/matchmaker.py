"""Who learns in each iteration, and who plays: the learners, their past selves, scripts and saved teams."""

from collections.abc import Mapping, Sequence
from typing import Any

from tom_bench.algorithms.policy import Policy
from tom_bench.config.settings import RunSpec
from tom_bench.envs.simulator import Simulator
from tom_bench.rollout import mixing
from tom_bench.rollout.players import Player, PolicyPlayer
from tom_bench.rollout.relabelling import RelabelledPlayer
from tom_bench.rollout.saved import Guest, read_co_player, stored_guest
from tom_bench.training import co_players
from tom_bench.training.league import Pool
from tom_bench.training.modes import choose_mode
from tom_bench.training.turns import Turns


class Matchmaker:
    """`learning` has the player of each team that learns, and `given` any that the caller brings itself."""

    def __init__(
        self,
        specs: Sequence[RunSpec],
        simulator: Simulator,
        learning: Mapping[str, PolicyPlayer],
        given: Mapping[str, Player],
        compiled: bool = False,
    ) -> None:
        self.turns = Turns(specs[0], list(learning))
        self.players: dict[str, Player] = {}
        """Who collects the frames to learn from, by team in the task's order."""
        self.measured: dict[str, Player] = {}
        """Who is evaluated. Past weights, relabellings and partners in drawn seats serve only training."""
        self.pools: dict[str, Pool] = {}
        self._sparring: dict[str, mixing.SharedSeats] = {}
        self._guests: dict[str, list[Guest]] = {}

        spec, runs = specs[0], len(specs)
        for team in simulator.layout.teams:
            own = spec.settings_of(team)
            named = own.fixed or own.partners
            if guests := [read_co_player(each, team) if each.digest else each.source for each in named]:
                company = co_players.one_of(guests, team, simulator, runs, compiled)
            if team not in learning:
                training = measured = company if guests else given[team]
            else:
                measured = learning[team]
                training = self._in_training(specs, simulator, learning[team], compiled)
                if guests:
                    training = co_players.with_partners(training, company, own.partner_seats, team, simulator)
                if own.partner_seats:
                    measured = co_players.with_partners(measured, company, own.partner_seats, team, simulator)
            self.players[team], self.measured[team] = training, measured
            if own.fixed or own.partner_seats:
                self._guests[team] = guests

    def _in_training(
        self, specs: Sequence[RunSpec], simulator: Simulator, learner: PolicyPlayer, compiled: bool
    ) -> Player:
        """`learner`, relabelled if its method asks for that, and joined by its own past weights if its
        opponent trains against a league.
        """
        team = learner.policy.plan.team
        host: Player = learner
        if learner.policy.method.relabels:
            host = RelabelledPlayer(learner, team, simulator, compiled, learner.traced)
        rivals = [specs[0].settings_of(other) for other in self.turns.teams if other != team]
        if not (rivals and rivals[0].opponents == "league"):
            return host
        league, past = rivals[0].league, Policy.for_runs(specs, team, simulator.layout, simulator.device)
        stateful = not choose_mode(specs[0]).traces(team)
        self.pools[team] = Pool(learner.policy, past, league.size, self.turns.shares[team], stateful)
        seating = mixing.whole_team(1 - league.latest, past.plan.own.agents)
        guest = PolicyPlayer(past, compiled, learner.traced)
        self._sparring[team] = mixing.SharedSeats(host, guest, seating, "league", simulator.device)
        return self._sparring[team]

    def begin(self, iteration: int, seeds: Sequence[int]) -> tuple[str, ...]:
        """Make `players` ready for this iteration, and return the teams that learn from it.

        What the players then compute depends only on those teams, so one CUDA graph serves each result.
        """
        for team, pool in self.pools.items():
            pool.keep_up(self.turns.taken[team])
        teams = self.turns.take(iteration)
        for team, pool in self.pools.items():
            self._sparring[team].active = teams != (team,)
            if self._sparring[team].active:
                pool.draw(seeds, iteration)
        return teams

    def stored_guests(self) -> dict[str, list[dict[str, Any]]]:
        """Those who are part of the finished teams. A run keeps copies, so that it plays by itself."""
        return {team: [stored_guest(guest) for guest in guests] for team, guests in self._guests.items()}

    def state_dict(self) -> dict[str, Any]:
        pools = {team: list(pool.snapshots) for team, pool in self.pools.items()}
        return {"updates": dict(self.turns.taken), "pools": pools}

    def load_state_dict(self, state: dict[str, Any] | None, iteration: int) -> None:
        """A checkpoint of format 1 has no state of a matchmaker."""
        if state is None:
            return self.turns.resume_format_1(iteration)
        self.turns.taken = dict(state["updates"])
        for team, pool in self.pools.items():
            pool.snapshots = list(state["pools"][team])
