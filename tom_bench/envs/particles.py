"""Point-like agents with five moves: making them, placing them, and steering them in scripts."""

import itertools
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from vmas.simulator.core import Agent, Entity
from vmas.simulator.utils import DRAG

from tom_bench.envs.actions import FORCE, FiveMoves, direction, one_hot
from tom_bench.envs.canvas import BLUE, RED

_TIME_STEP = 0.1  # VMAS's default.


def particle(name: str, adversary: bool = False, **traits: Any) -> Agent:
    """An agent that passes through everything. `traits` go to VMAS's `Agent`."""
    return Agent(
        name,
        collide=False,
        rotatable=False,
        adversary=adversary,
        color=RED if adversary else BLUE,
        dynamics=FiveMoves(),
        discrete_action_nvec=[5],
        **traits,
    )


def place(entities: Sequence[Entity], places: Tensor, env_index: int | None = None) -> None:
    """Put `entities` at `places`, [batch, entities, 2]: everywhere, or only in environment `env_index`."""
    for entity, at in zip(entities, places.unbind(1), strict=True):
        entity.set_pos(at if env_index is None else at[env_index], env_index)


def positions(entities: Sequence[Entity]) -> Tensor:
    """[batch, entities, 2]."""
    return torch.stack([entity.state.pos for entity in entities], 1)


def velocities(entities: Sequence[Entity]) -> Tensor:
    """[batch, entities, 2]."""
    return torch.stack([entity.state.vel for entity in entities], 1)


def offsets(origins: Tensor, places: Tensor) -> Tensor:
    """[batch, m, 2], [batch, n, 2] -> [batch, m, n, 2]: each place as seen from each origin."""
    return places.unsqueeze(1) - origins.unsqueeze(2)


def length(vectors: Tensor) -> Tensor:
    """[..., 2] -> [...]."""
    return vectors.square().sum(-1).sqrt()


def pick(places: Tensor, index: Tensor) -> Tensor:
    """[batch, n, 2], [batch, m] -> [batch, m, 2]: the places with these indices."""
    return (one_hot(index, places.shape[1]).unsqueeze(-1) * places.unsqueeze(1)).sum(2)


def distinct(uniforms: Tensor, population: int) -> Tensor:
    """[..., n] uniform numbers -> [..., n] integers below `population`, drawn without replacement."""
    order = torch.arange(uniforms.shape[-1], device=uniforms.device)
    drawn = (uniforms * (population - order)).long()
    for i in reversed(range(len(order) - 1)):  # Decoding a Lehmer code needs no sort.
        drawn = drawn + ((drawn >= drawn[..., i : i + 1]) & (order > i))
    return drawn


def after_each_move(position: Tensor, velocity: Tensor) -> tuple[Tensor, Tensor]:
    """[..., 2] -> [..., 5, 2]: the position and velocity one step on, in VMAS's default world."""
    pushes = FORCE * direction(torch.arange(5, device=position.device))
    velocity = (1 - DRAG) * velocity.unsqueeze(-2) + _TIME_STEP * pushes
    return position.unsqueeze(-2) + _TIME_STEP * velocity, velocity


def resting_place(position: Tensor, velocity: Tensor) -> Tensor:
    """Where drag alone would bring a particle to rest."""
    return position + _TIME_STEP * (1 - DRAG) / DRAG * velocity


def steer(agents: Sequence[Agent], goals: Tensor) -> Tensor:
    """[batch, agents]: the moves that bring each resting place nearest to its goal, [batch, agents, 2]."""
    ends = resting_place(*after_each_move(positions(agents), velocities(agents)))
    return length(ends - goals.unsqueeze(2)).argmin(-1)


def cheapest_assignment(costs: Tensor) -> Tensor:
    """[batch, n, n] -> [batch, n]: a different column for each row, at the least total cost.

    Rows are placed in turn, keeping the best way to fill each set of columns: 2^n sets, not n! orders.
    """
    n, rows = costs.shape[1], costs.permute(1, 2, 0).contiguous()
    best, picks = torch.zeros_like(rows[0, :1]), []
    for row, (columns, remainders) in zip(rows, _subsets(n, costs.device), strict=True):
        best, last = (best[remainders] + row[columns]).min(1)
        picks.append((columns, remainders, last))
    subset, chosen = torch.zeros_like(last[0]), []
    for columns, remainders, last in reversed(picks):
        member = last.gather(0, subset.unsqueeze(0))[0]
        chosen.append(columns[subset, member])
        subset = remainders[subset, member]
    return torch.stack(chosen[::-1], 1)


@cache
def _subsets(n: int, device: torch.device) -> list[tuple[Tensor, Tensor]]:
    """By size, [subsets, size]: each subset's members, and the index of what remains without each."""
    tables, smaller = [], {(): 0}
    for size in range(1, n + 1):
        subsets: list[Any] = list(itertools.combinations(range(n), size))
        remainders = [[smaller[subset[:i] + subset[i + 1 :]] for i in range(size)] for subset in subsets]
        tables.append((torch.tensor(subsets, device=device), torch.tensor(remainders, device=device)))
        smaller = {subset: index for index, subset in enumerate(subsets)}
    return tables
