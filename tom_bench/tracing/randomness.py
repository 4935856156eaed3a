"""Make the random calls in a task or a method follow the engine's keys."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from tom_bench.tracing import streams

_KEYED = {"rand", "uniform", "randn", "normal", "randint", "bernoulli", "native_dropout"}
_plain_calls: dict[int, Callable[..., Any]] = {}
"""The operations that are known to draw nothing."""


class Unkeyed(Exception):
    """A random call that cannot be given to each environment apart."""


class KeyedRandomness(TorchDispatchMode):
    """Answers torch's random functions with row i drawn from `keys[i]` alone. One key serves any shape.

    A call that cannot be answered so raises `Unkeyed`, or if not `strict` goes to torch's own generator.
    """

    def __init__(self, keys: Tensor, strict: bool = True) -> None:
        super().__init__()
        self.keys, self.strict, self.used = keys, strict, 0

    def uniform(self, shape: Sequence[int]) -> Tensor:
        if len(self.keys) > 1 and (not shape or shape[0] != len(self.keys)):
            raise Unkeyed(f"a random draw of shape {tuple(shape)} does not have one row per environment")
        count = math.prod(shape) // len(self.keys)
        self.used += count
        return streams.uniform(streams.split(self.keys, count, self.used - count)).view(tuple(shape))

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """PyTorch's guard against a user's `torch.compile` would double the cost of every operation."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (plain := _plain_calls.get(id(func))) is not None:
            return plain(*args, **(kwargs or {}))
        return self._examine(func, args, kwargs or {})

    @torch.compiler.disable
    def _examine(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if torch.Tag.nondeterministic_seeded not in func.tags:
            if func.namespace == "aten":  # These are never freed, so their addresses identify them.
                _plain_calls[id(func)] = func.op
            return func(*args, **kwargs)
        schema = func._schema.arguments
        given = dict(zip((argument.name for argument in schema), args, strict=False)) | kwargs
        # Attention and recurrent layers count as random, although they draw only for their dropout.
        dropouts = [argument.name for argument in schema if argument.name in ("dropout", "dropout_p")]
        if dropouts and not (given.get(dropouts[0]) and given.get("train", True)):
            return func(*args, **kwargs)
        try:
            return self._answer(func.overloadpacket.__name__, given)
        except Unkeyed:
            if self.strict:
                raise
            return func(*args, **kwargs)

    def _answer(self, name: str, given: dict[str, Any]) -> Any:
        if given.get("generator") is not None:
            raise Unkeyed("it draws from a generator of its own")
        if name == "randperm" and len(self.keys) == 1:
            return streams.split(streams.child(self.keys[0], self._next_child()), given["n"]).argsort()
        if name.removesuffix("_like").rstrip("_") not in _KEYED:
            raise Unkeyed(
                f"torch's {name} has no per-environment form; use rand, randn, randint or bernoulli"
            )
        if name == "normal" and "size" not in given:
            raise Unkeyed("torch.normal of tensors has no per-environment form; use randn")
        like: Any = given.get("self", given.get("input"))
        drawn = self.uniform(given["size"] if like is None else like.shape)
        if name == "native_dropout":
            share = 0 if given["train"] is False else given["p"]
            return like * (kept := drawn < 1 - share) / max(1 - share, 1e-12), kept
        if name.startswith("randint"):
            low = given.get("low", 0)
            drawn = (drawn * (given["high"] - low)).long() + low
        elif name.startswith(("randn", "normal")):
            drawn = streams.normal(drawn) * given.get("std", 1.0) + given.get("mean", 0.0)
        elif name.startswith("uniform"):
            low = given.get("from", 0.0)
            drawn = drawn * (given.get("to", 1.0) - low) + low
        elif name.startswith("bernoulli"):
            drawn = drawn < given.get("p", like if name == "bernoulli" else 0.5)
        if like is not None and name.endswith("_"):
            return like.copy_(drawn)
        return drawn.to(given.get("dtype") or (drawn if like is None else like).dtype)

    def _next_child(self) -> int:
        self.used += 1
        return self.used - 1


# This keeps a user's `torch.compile` out of that one function, at no cost for each call.
with suppress(ImportError):
    from torch._dynamo.eval_frame import skip_code

    skip_code(KeyedRandomness.__torch_dispatch__.__code__)


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's, NumPy's and Python's own generators, and restore them afterwards."""
    seed %= 2**32
    on_gpu = device is not None and device.type == "cuda"
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng([device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def seeded_globals(keys: Tensor) -> AbstractContextManager[None]:
    """`seeded`, by the first of these keys."""
    return seeded(int(keys[0]), keys.device)


def fixed_globals(device: torch.device) -> AbstractContextManager[None]:
    """For building and probing a task, which must leave no mark on anyone's random numbers."""
    return seeded(0, device)
