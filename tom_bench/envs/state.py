"""Find what a scenario keeps between steps, wherever it keeps it, and swap it in and out."""

from collections import deque
from collections.abc import Iterator
from enum import Enum
from types import ModuleType
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from vmas.simulator.core import Entity, Sphere, World

from tom_bench.envs.physics import StillWorld
from tom_bench.envs.task import Task

State = dict[str, Tensor]
Address = tuple[str, ...]
"""A root's name, then the attributes, indices and keys that lead from it to a value."""

# VMAS's work space, which every step overwrites, what only its renderer reads, and the task's options.
_IGNORED = {
    World: {"forces_dict", "torques_dict", "entity_index_map"},
    Entity: {"_action", "_state", "_render"},
    Task: {"_Task__options"},
}
# Checkpoints know the step counter as "world.t", so a world's own `t` is stored under another name.
_STORED_NAMES = {"world.task_steps": "world.t", "world.t": "world.t#own"}


def _label(key: Any) -> str:
    """A dict key in words that are the same in every world built from the task."""
    if isinstance(key, tuple | frozenset):
        return "+".join(sorted(map(_label, key)) if isinstance(key, frozenset) else map(_label, key))
    return key.name if isinstance(key, Entity) else str(key)


def members(holder: Any) -> dict[str, Any] | None:
    """What `holder` contains, by label; None if it is a plain value."""
    if isinstance(holder, dict):
        return {_label(key): value for key, value in holder.items()}
    if isinstance(holder, list | tuple | deque):
        return {str(index): value for index, value in enumerate(holder)}
    if isinstance(holder, Tensor | Enum | type | ModuleType) or callable(holder):
        return None
    return getattr(holder, "__dict__", None)


def _replaced(holder: Any, path: Address, value: Any) -> Any:
    """`holder`, with `value` at `path`. Only a tuple has to be copied for that."""
    label, rest = path[0], path[1:]
    if rest:
        value = _replaced((members(holder) or {})[label], rest, value)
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


class Reads(TorchDispatchMode):
    """Notes whether any operation uses the values in `tensors`, and not just their shapes."""

    def __init__(self, tensors: list[Tensor]) -> None:
        super().__init__()
        self.tensors, self.happened = tensors, False

    def among(self, values: Any) -> bool:
        return any(value is tensor for value in tree_leaves(values) for tensor in self.tensors)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__
        if not (name.endswith("_like") or name.startswith("new_")):
            self.happened = self.happened or self.among((args, kwargs))
        return func(*args, **(kwargs or {}))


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
            ignored = next((labels for kind, labels in _IGNORED.items() if isinstance(holder, kind)), ())
            for label, value in (members(holder) or {}).items():
                if label in ignored:
                    continue
                if isinstance(value, Entity) or members(value) is None:
                    yield (*address, label), value
                elif id(value) not in seen:
                    seen.add(id(value))
                    yield from walk(value, (*address, label))

        roots = [(name, root) for name, root in self.roots.items() if not name.endswith(".state")]
        return {address: value for name, root in roots for address, value in walk(root, (name,))}

    def find_state(self) -> dict[str, Address]:
        """The address behind each name in the state. Call it after a reset."""
        batched = {".".join(at): at for at, value in self.values().items() if self.is_batched(value)}
        found = {_STORED_NAMES.get(name, name): address for name, address in batched.items()}
        for entity, name in () if isinstance(self.world, StillWorld) else self.names.items():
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

    def get(self, address: Address) -> Any:
        value = self.roots[address[0]]
        for label in address[1:]:
            value = (members(value) or {})[label]
        return value

    def set(self, address: Address, value: Any) -> None:
        _replaced(self.roots[address[0]], address[1:], value)

    def read(self, addresses: dict[str, Address]) -> State:
        """Copies, as scenarios change their tensors in place."""
        return {name: self.get(address).clone() for name, address in addresses.items()}

    def write(self, addresses: dict[str, Address], state: State) -> None:
        for name, address in addresses.items():
            self.set(address, state[name].clone())
