"""Find what a scenario keeps between steps, wherever it keeps it, and swap it in and out."""

from collections import deque
from collections.abc import Iterator
from enum import Enum
from types import ModuleType
from typing import Any

from torch import Tensor
from vmas.simulator.core import Entity, Sphere

from tom_bench.envs.task import Task

State = dict[str, Tensor]
Address = tuple[str, ...]
"""A root's name, then the attributes, indices and keys that lead from it to a value."""

# VMAS's work space, which every step overwrites, and what only its renderer reads.
_IGNORED = {"forces_dict", "torques_dict", "entity_index_map", "_action", "_state", "_render", "options"}


def _label(key: Any) -> str:
    """A dict key in words that are the same in every world built from the task."""
    if isinstance(key, tuple | frozenset):
        return "+".join(sorted(map(_label, key)) if isinstance(key, frozenset) else map(_label, key))
    return key.name if isinstance(key, Entity) else str(key)


def _members(holder: Any) -> dict[str, Any] | None:
    """What `holder` contains, by label; None if it is a plain value."""
    if isinstance(holder, dict):
        return {_label(key): value for key, value in holder.items()}
    if isinstance(holder, list | tuple | deque):
        return {str(index): value for index, value in enumerate(holder)}
    if isinstance(holder, Tensor | Enum | type | ModuleType) or callable(holder):
        return None
    return getattr(holder, "__dict__", None)


def _replaced(holder: Any, path: Address, value: Tensor) -> Any:
    """`holder`, with `value` at `path`. Only a tuple has to be copied for that."""
    label, rest = path[0], path[1:]
    if rest:
        value = _replaced((_members(holder) or {})[label], rest, value)
    if isinstance(holder, dict):
        holder[next(key for key in holder if _label(key) == label)] = value
    elif isinstance(holder, list | deque):
        holder[int(label)] = value
    elif isinstance(holder, tuple):
        items = [value if str(index) == label else item for index, item in enumerate(holder)]
        return getattr(holder, "_make", tuple)(items)
    else:
        vars(holder)[label] = value
    return holder


class Contents:
    """Every value that a built task holds, by address."""

    def __init__(self, task: Task) -> None:
        self.world = task.world
        self.roots: dict[str, Any] = {"task": task, "world": task.world}
        self.names: dict[Entity, str] = {}
        for index, entity in enumerate(task.world.entities):
            name = f"{entity.name}#{index}" if entity.name in self.roots else entity.name
            self.names[entity] = name
            self.roots |= {name: entity, f"{name}.state": entity.state}

    def values(self) -> dict[Address, Any]:
        """All but the physical state. A reference to an entity counts as a value."""
        seen = {id(root) for root in self.roots.values()}

        def walk(holder: Any, address: Address) -> Iterator[tuple[Address, Any]]:
            for label, value in (_members(holder) or {}).items():
                if label in _IGNORED and not isinstance(holder, dict):
                    continue
                if isinstance(value, Entity) or _members(value) is None:
                    yield (*address, label), value
                elif id(value) not in seen:
                    seen.add(id(value))
                    yield from walk(value, (*address, label))

        roots = [(name, root) for name, root in self.roots.items() if not name.endswith(".state")]
        return {address: value for name, root in roots for address, value in walk(root, (name,))}

    def find_state(self) -> dict[str, Address]:
        """The address behind each name in the state. Call it after a reset."""
        found = {
            ".".join(address): address for address, value in self.values().items() if self.is_batched(value)
        }
        for entity, name in self.names.items():
            state = entity.state
            kept = {
                "pos": True,
                "vel": entity.movable or state.vel.any(),
                "rot": entity.rotatable or not isinstance(entity.shape, Sphere) or state.rot.any(),
                "ang_vel": entity.rotatable or state.ang_vel.any(),
                "c": getattr(state, "c", None) is not None,
            }
            found |= {f"{name}.state.{part}": (f"{name}.state", f"_{part}") for part in kept if kept[part]}
        return found

    def is_batched(self, value: Any) -> bool:
        return isinstance(value, Tensor) and value.shape[:1] == (self.world.batch_dim,)

    def read(self, addresses: dict[str, Address]) -> State:
        """Copies, as scenarios change their tensors in place."""
        state = {}
        for name, (root, *path) in addresses.items():
            value = self.roots[root]
            for label in path:
                value = (_members(value) or {})[label]
            state[name] = value.clone()
        return state

    def write(self, addresses: dict[str, Address], state: State) -> None:
        for name, address in addresses.items():
            _replaced(self.roots[address[0]], address[1:], state[name].clone())
