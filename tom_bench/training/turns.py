"""Which teams learn in each iteration."""

from collections import Counter
from collections.abc import Sequence

from tom_bench.config.settings import RunSpec


class Turns:
    """Every learning team gets its share of the updates, to within one turn.

    A turn ends whenever the frames so far pass a multiple of `ppo.swap_frames`. Where that would be unfair,
    because the budget holds too few turns or a turn too few iterations, turns are equal numbers of whole
    iterations instead, and short enough for every team to have one.
    """

    def __init__(self, spec: RunSpec, teams: Sequence[str]) -> None:
        self.teams, self.iterations = tuple(teams), spec.iterations
        self.together = spec.schedule == "simultaneous" or not 1 < len(teams) <= spec.iterations
        self._by_frames = frames, turn = spec.frames_per_iteration, spec.ppo.swap_frames
        self._length = self._by_frames
        self.shares = self._count(self.iterations)
        """The updates that each team gets in the whole run."""
        fewest, most = min(self.shares.values()), max(self.shares.values())
        if not self.together and (turn < frames or (most - fewest) * frames > turn or most > 2 * fewest):
            self._length = 1, max(1, min(turn // frames, self.iterations // len(teams)))
            self.shares = self._count(self.iterations)
        self.taken = dict.fromkeys(teams, 0)
        """The updates that each team has had."""

    def _whose(self, iteration: int, length: tuple[int, int]) -> str:
        """`length` is that of an iteration and that of a turn, in one unit."""
        return self.teams[iteration * length[0] // length[1] % len(self.teams)]

    def _count(self, iterations: int, length: tuple[int, int] | None = None) -> dict[str, int]:
        if self.together:
            return dict.fromkeys(self.teams, iterations)
        counts = Counter(self._whose(each, length or self._length) for each in range(iterations))
        return {team: counts[team] for team in self.teams}

    def take(self, iteration: int) -> tuple[str, ...]:
        """The teams that learn in this iteration. Call it once for each, in order."""
        teams = self.teams
        if not self.together:
            team = self._whose(iteration, self._length)
            # Only after `resume_format_1` can a team have had its share while the other has not.
            if self.taken[team] >= self.shares[team]:
                team = min(teams, key=lambda each: self.taken[each] - self.shares[each])
            teams = (team,)
        for team in teams:
            self.taken[team] += 1
        return teams

    def resume_format_1(self, iteration: int) -> None:
        """Go on from a checkpoint whose turns went by frames, fair or not. A starved team catches up."""
        self.taken = self._count(iteration, self._by_frames)
