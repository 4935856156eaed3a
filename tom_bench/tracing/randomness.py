"""Make the random calls in a task follow the engine's keys."""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from tom_bench.tracing import streams


class Unkeyed(Exception):
    """A random call that cannot be given to each environment apart."""


class KeyedRandomness(TorchDispatchMode):
    """Answers torch's random functions with row i drawn from `keys[i]` alone."""

    def __init__(self, keys: Tensor) -> None:
        super().__init__()
        self.keys, self.used = keys, 0

    def uniform(self, shape: Sequence[int]) -> Tensor:
        if not shape or shape[0] != len(self.keys):
            raise Unkeyed(f"a random draw of shape {tuple(shape)} does not have one row per environment")
        count = math.prod(shape[1:])
        self.used += count
        return streams.uniform(streams.split(self.keys, count, self.used - count)).view(*shape)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded not in func.tags:
            return func(*args, **kwargs)
        name = func.overloadpacket.__name__
        given = dict(zip((argument.name for argument in func._schema.arguments), args, strict=False)) | kwargs
        like = given.get("self")
        if name.removesuffix("_like").rstrip("_") not in (
            "rand",
            "uniform",
            "randn",
            "normal",
            "randint",
        ) and (name != "bernoulli" or "p" in given):
            raise Unkeyed(
                f"torch's {name} has no per-environment form; use rand, randn, randint or bernoulli"
            )
        if name == "normal" and "size" not in given:
            raise Unkeyed("torch.normal of tensors has no per-environment form; use randn")
        drawn = self.uniform(given["size"] if like is None else like.shape)
        if name.startswith("randint"):
            low = given.get("low", 0)
            drawn = (drawn * (given["high"] - low)).long() + low
        elif name.startswith(("randn", "normal")):
            drawn = streams.normal(drawn) * given.get("std", 1.0) + given.get("mean", 0.0)
        elif name.startswith("uniform"):
            low = given.get("from", 0.0)
            drawn = drawn * (given.get("to", 1.0) - low) + low
        elif name == "bernoulli":
            drawn = drawn < like
        if like is not None and name.endswith("_"):
            return like.copy_(drawn)
        return drawn.to(given.get("dtype") or (drawn if like is None else like).dtype)


@contextmanager
def seeded_globals(keys: Tensor) -> Iterator[None]:
    """Seed torch's, NumPy's and Python's own generators from the first key, and restore them afterwards."""
    seed = int(keys[0]) % 2**32
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng([keys.device] if keys.is_cuda else []):
        torch.default_generator.manual_seed(seed)
        if keys.is_cuda:
            torch.cuda.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def fixed_globals(device: torch.device) -> AbstractContextManager[None]:
    """For building and probing a task, which must leave no mark on anyone's random numbers."""
    return seeded_globals(torch.zeros(1, dtype=torch.long, device=device))
