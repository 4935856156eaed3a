"""The exact beliefs of a task's scripted characters, as labels."""

from collections.abc import Iterable

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.envs.task import Chain, Task


def chains_by_order(chains: Iterable[Chain]) -> dict[int, tuple[Chain, ...]]:
    """A belief about the world is of order 1, so one about a chain of n minds is of order n + 1."""
    found: dict[int, tuple[Chain, ...]] = {}
    for chain in sorted(chains, key=len):
        found[len(chain) + 1] = (*found.get(len(chain) + 1, ()), chain)
    return found


def encode_minds(task: Task) -> dict[str, Tensor]:
    """By `keys.minds(order)`, [batch, chains * beliefs]: each chain's belief vector, one after another."""
    minds = task.minds()
    names = list(task.beliefs()) if minds else []
    return {
        keys.minds(order): torch.cat([minds[chain][name].encoded() for chain in chains for name in names], -1)
        for order, chains in chains_by_order(minds).items()
    }
