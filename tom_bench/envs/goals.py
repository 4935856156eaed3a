"""A goal that is a different entity in each environment, for scenarios that keep one for the whole batch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from vmas.simulator.core import Entity, Shape

from tom_bench.errors import UsageError


class Colours:
    """A colour for each environment, where a scenario expects the batch to share one."""

    ndim = 2

    def __init__(self, rows: Tensor) -> None:
        self.rows = rows

    def repeat(self, *sizes: int) -> Tensor:
        """[batch, 3]: scenarios observe a colour as `color.repeat(batch, 1)`."""
        return self.rows

    def __getitem__(self, index: Any) -> Tensor:
        return self.rows[index]


class Goal:
    """Reads like the entity whose index each environment holds in the task's attribute `attribute`."""

    def __init__(self, task: object, attribute: str, entities: Sequence[Entity]) -> None:
        self.task, self.attribute, self.entities = task, attribute, list(entities)

    def choose(self, values: Sequence[Tensor]) -> Tensor:
        """From one [batch, size] tensor for each entity, each environment's own goal's row."""
        index = vars(self.task)[self.attribute]
        return torch.stack(list(values), 1).take_along_dim(index.view(-1, 1, 1), 1).squeeze(1)

    def colours(self, table: Sequence[Any]) -> Colours:
        """From one colour for each entity, each environment's own goal's."""
        batch, device = self.entities[0].batch_dim, self.entities[0].device
        rows = [torch.as_tensor(colour, device=device).expand(batch, -1) for colour in table]
        return Colours(self.choose(rows))

    @property
    def state(self) -> "_GoalState":
        return _GoalState(self)

    @property
    def color(self) -> Colours:
        return self.colours([entity.color for entity in self.entities])

    @property
    def shape(self) -> Shape:
        first, *rest = (entity.shape for entity in self.entities)
        if any(vars(shape) != vars(first) for shape in rest):
            raise UsageError(f"The goal {self.attribute!r} has no one shape, as its entities' shapes differ.")
        return first


class _GoalState:
    """`pos`, `vel`, `rot` and the rest of a physical state."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal

    def __getattr__(self, part: str) -> Tensor:
        return self.goal.choose([getattr(entity.state, part) for entity in self.goal.entities])
