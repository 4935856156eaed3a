"""A league: a team's past weights, which play against its opponent in a share of the episodes."""

from collections.abc import Sequence

from tom_bench.algorithms.policy import Policy
from tom_bench.rollout.players import Tensors
from tom_bench.tracing import streams


class Pool:
    """At most `size` snapshots of one team, evenly spaced over its `updates`, from its first weights on.

    Each run has snapshots of its own. They are kept on the host, and none is ever dropped.
    """

    def __init__(self, policy: Policy, past: Policy, size: int, updates: int, stateful: bool) -> None:
        """A snapshot of a `stateful` policy includes its plain attributes."""
        self.policy, self.past, self.stateful = policy, past, stateful
        self.size, self.updates = min(size, updates), updates
        self.snapshots: list[list[Tensors]] = []
        """By age, oldest first, and then by run."""

    def keep_up(self, updates_so_far: int) -> None:
        """Take a snapshot if one is due."""
        if len(self.snapshots) < min(self.size, 1 + updates_so_far * self.size // self.updates):
            runs = range(self.policy.plan.runs)
            self.snapshots.append([self.policy.weights(run, self.stateful) for run in runs])

    def draw(self, seeds: Sequence[int], iteration: int) -> None:
        """Copy one of each run's snapshots into `past`, in place, so that traced code reads it."""
        team = self.past.plan.team
        ages = [streams.key("league", team, seed, iteration) % len(self.snapshots) for seed in seeds]
        self.past.load_weights([self.snapshots[age][run] for run, age in enumerate(ages)])
