"""First weights come from the run's seed, and baselines share those of the networks that they share."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from tom_bench.tracing import streams
from tom_bench.tracing.randomness import seeded

_building: ContextVar[tuple[int, Counter[str]] | None] = ContextVar("building", default=None)


@contextmanager
def building(seed: int, team: str) -> Iterator[None]:
    """Whatever is drawn inside, through torch, NumPy or Python, follows the seed and the team."""
    key = streams.key("weights", seed, team)
    token = _building.set((key, Counter()))
    try:
        with seeded(key):
            yield
    finally:
        _building.reset(token)


@contextmanager
def own_stream(name: str) -> Iterator[None]:
    """Inside `building`, draw from a stream that depends on `name` and not on what was built before."""
    if (context := _building.get()) is None:
        yield
        return
    key, earlier = context
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(streams.key(key, name, earlier[name]))
        earlier[name] += 1
        yield
