"""VMAS's world, with a step counter and without the questions that stop a trace."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from vmas.simulator.core import Entity, World


class _Counting(World):
    task_steps: Tensor
    """[batch]: the steps taken in each episode. A scenario's own world may have a `t`."""

    def reset(self, env_index: int | None) -> None:
        super().reset(env_index)
        self.task_steps = torch.zeros_like(self.task_steps) if env_index is None else self.task_steps.clone()
        if env_index is not None:
            self.task_steps[env_index] = 0

    def step(self) -> None:
        super().step()
        self.task_steps = self.task_steps + 1


class _Traceable(World):
    """VMAS's physics skips gravity and distant pairs by looking at tensors, which waits for the device and
    ties an environment to its batch. Here both are decided from what never changes. A distant pair has no
    force, so the motion is the same.
    """

    ignores_distance: bool
    """While this is set, `collides` says only whether a pair can collide at all."""
    _has_gravity: bool

    def _apply_vectorized_enviornment_force(self) -> None:
        before, self.ignores_distance = self.ignores_distance, True
        try:
            super()._apply_vectorized_enviornment_force()
        finally:
            self.ignores_distance = before

    def collides(self, a: Entity, b: Entity) -> bool:
        """A scenario's own question gets VMAS's answer, as its reward may depend on the distance test."""
        if not self.ignores_distance:
            return super().collides(a, b)
        can_react = any(entity.movable or entity.rotatable for entity in (a, b))
        supported = {type(a.shape), type(b.shape)} in self._collidable_pairs
        return a is not b and can_react and supported and a.collides(b) and b.collides(a)

    def _apply_gravity(self, entity: Entity) -> None:
        pulls = [self._gravity if self._has_gravity else None, entity.gravity] if entity.movable else []
        for pull in pulls:
            if pull is not None:
                self.forces_dict[entity] = self.forces_dict[entity] + pull * entity.mass


class _PlainWorld(_Counting, _Traceable):
    pass


class StillWorld(World):
    """The world of a game in which nothing moves."""

    def step(self) -> None:
        pass


@cache
def _traceable(kind: type[World]) -> Any:
    """A scenario's own subclass of `World` keeps its physics, and its steps are counted whatever they do."""
    return _PlainWorld if kind is World else type(kind.__name__, (_Counting, kind, _Traceable), {})


def make_traceable(world: World) -> None:
    """Change the class of a scenario's world, so that existing scenarios need no edit."""
    kind: type = type(world)
    world.__class__ = _traceable(kind)
    world._has_gravity = bool(world._gravity.any())
    world.ignores_distance = False
    world.task_steps = torch.zeros(world.batch_dim, dtype=torch.long, device=world.device)
