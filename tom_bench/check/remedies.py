"""The lines to add to a task that keeps a value in the wrong place."""

from typing import Any

from vmas.simulator.core import Entity

from tom_bench.check.random_play import RandomPlay
from tom_bench.envs.state import Address, Contents

_ROOTS = {"task": "self", "world": "self.world"}
_DEVICE = "device=self.world.device"


def _in_reset(introduction: str, lines: list[str]) -> str:
    body = "".join(f"\n        {line}" for line in ["super().reset_world_at(env_index)", *lines])
    return f"{introduction}\n    def reset_world_at(self, env_index=None):{body}"


def _expression(contents: Contents, address: Address) -> str:
    """How the task's own code reaches the value at `address`."""
    holder = contents.roots[address[0]]
    text = _entity(contents, holder) if isinstance(holder, Entity) else _ROOTS.get(address[0], address[0])
    for end, label in enumerate(address[1:], 1):
        holder = contents.get(address[:end])
        if isinstance(holder, dict):
            text += f"[{label!r}]"
        elif label.isdigit():
            text += f"[{label}]"
        else:  # VMAS keeps `mass` in `_mass`, behind a property.
            public = getattr(type(holder), label.removeprefix("_"), None)
            text += f".{label.removeprefix('_') if getattr(public, 'fset', None) else label}"
    return text


def _entity(contents: Contents, entity: Entity) -> str:
    group = "agents" if entity in contents.world.agents else "landmarks"
    return f"self.world.{group}[{getattr(contents.world, group).index(entity)}]"


def for_counter(name: str) -> str:
    return _in_reset(
        "Keep it in a [batch, ...] tensor on the task, made in the reset, and use that in its place:",
        [f'self.assign("{name}", torch.zeros(self.world.batch_dim, {_DEVICE}), env_index)'],
    )


def for_lasting(contents: Contents, addresses: list[Address]) -> str:
    lines = [f"{_expression(contents, address)}[rows] = 0" for address in addresses]
    rows = "rows = slice(None) if env_index is None else env_index"
    return _in_reset("Give it its first value in the reset, for example:", [rows, *lines])


def for_values(contents: Contents, addresses: list[Address], trial: RandomPlay) -> str:
    """Goals, their colours and numbers that a reset draws have lines of their own."""
    drawn = {at: [values.get(at) for values in trial.after_resets] for at in addresses}
    drawn = {at: values for at, values in drawn.items() if at not in trial.changed_by_steps}
    lines: list[str] = []
    goals: dict[tuple[Entity, ...], tuple[str, list[Entity]]] = {}
    for address, values in sorted(drawn.items(), key=lambda item: not isinstance(item[1][0], Entity)):
        target, now = _expression(contents, address), contents.get(address)
        if all(isinstance(value, Entity) for value in values):
            # Attributes that held the same entity after every reset are one goal.
            if tuple(values) not in goals:
                name = f"goal_{len(goals)}" if goals else "goal"
                source, entities = _candidates(contents, values)
                goals[tuple(values)] = name, entities
                lines.append(f'{name} = self.draw_goal("{name}_index", {source}, env_index)')
            lines.append(f"{target} = {goals[tuple(values)][0]}")
        elif address[-1] == "_color" and (colours := _colours(values, goals)):
            lines.append(f"{target} = {colours}")
        elif isinstance(now, int | float):
            lines.append(f"{target} = torch.full((self.world.batch_dim, 1), {target}, {_DEVICE})")
        else:
            break
    else:
        if len(drawn) == len(addresses):
            return _in_reset("Give each environment its own, by adding these lines to the task:", lines)
    return for_counter(addresses[0][-1].strip("_") if addresses[0][-1].isidentifier() else "kept")


def _candidates(contents: Contents, seen: list[Entity]) -> tuple[str, list[Entity]]:
    for group in ("landmarks", "agents", "entities"):
        entities = getattr(contents.world, group)
        if set(seen) <= set(entities):
            break
    return f"self.world.{group}", entities


def _colours(values: list[Any], goals: dict[tuple[Entity, ...], tuple[str, list[Entity]]]) -> str | None:
    """An expression for a colour that follows from a goal, if the resets showed it for every candidate."""
    for drawn, (name, entities) in goals.items():
        table = dict(zip(drawn, values, strict=True))
        if len(table) == len(entities) and [table[entity] for entity in drawn] == values:
            return f"{name}.colours({[_rounded(table[entity]) for entity in entities]})"
    return None


def _rounded(colour: Any) -> list[float]:
    return [round(float(part), 6) for part in colour]
