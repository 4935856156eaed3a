"""VMAS's world, with a step counter and without the questions that stop a trace."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from vmas.simulator.core import Entity, World


class TraceableWorld(World):
    """VMAS skips gravity and distant pairs by looking at tensors, which waits for the device and ties an
    environment to its batch. Here both are decided from what never changes. A distant pair has no force.
    """

    t: Tensor
    has_gravity: bool

    def reset(self, env_index: int | None) -> None:
        super().reset(env_index)
        self.t = torch.zeros_like(self.t) if env_index is None else self.t.clone()
        if env_index is not None:
            self.t[env_index] = 0

    def step(self) -> None:
        super().step()
        self.t = self.t + 1

    def collides(self, a: Entity, b: Entity) -> bool:
        can_react = any(entity.movable or entity.rotatable for entity in (a, b))
        supported = {type(a.shape), type(b.shape)} in self._collidable_pairs
        return a is not b and can_react and supported and a.collides(b) and b.collides(a)

    def _apply_gravity(self, entity: Entity) -> None:
        pulls = [self._gravity if self.has_gravity else None, entity.gravity] if entity.movable else []
        for pull in pulls:
            if pull is not None:
                self.forces_dict[entity] = self.forces_dict[entity] + pull * entity.mass


@cache
def _traceable(kind: type[World]) -> Any:
    return TraceableWorld if kind is World else type(kind.__name__, (TraceableWorld, kind), {})


def make_traceable(world: World) -> None:
    """Change the class of a scenario's world, so that existing scenarios need no edit."""
    kind: type = type(world)
    world.__class__ = _traceable(kind)
    world.has_gravity = bool(world._gravity.any())
    world.t = torch.zeros(world.batch_dim, dtype=torch.long, device=world.device)
