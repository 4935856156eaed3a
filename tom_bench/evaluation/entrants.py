"""The finished runs that are evaluated together, and who among them may meet whom."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from tom_bench.config.settings import RunSpec
from tom_bench.evaluation.policies import Trained, read_teams
from tom_bench.results.runs import Run
from tom_bench.store.folder import digest


@dataclass(eq=False)
class Entrant:
    run: Run
    teams: dict[str, Trained]

    @classmethod
    def of(cls, run: Run) -> "Entrant":
        return cls(run, read_teams(run.folder, run.spec))

    @property
    def spec(self) -> RunSpec:
        return self.run.spec

    @cached_property
    def digest(self) -> str:
        return digest([{team: trained.digest() for team, trained in self.teams.items()}])

    @cached_property
    def architecture(self) -> tuple[str, ...]:
        return tuple(trained.architecture() for trained in self.teams.values())

    def agrees_with(self, other: "Entrant") -> bool:
        """Whether the two have the same value of every varied setting that applies to both."""
        theirs = other.spec.varied
        return all(theirs.get(key, value) == value for key, value in self.spec.varied.items())


def roster(entrants: Iterable[Entrant]) -> str:
    """A hash that is the same for the same policies, wherever they are stored."""
    return digest([sorted((entrant.spec.seed, entrant.digest) for entrant in entrants)])
