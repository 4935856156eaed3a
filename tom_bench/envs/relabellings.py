"""Every relabelling that a task's declared symmetries make when they are combined."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tom_bench.envs.simulator import Simulator, State, build
from tom_bench.envs.symmetries import relabelled
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError
from tom_bench.tracing import streams

MOST_RELABELLINGS = 720
_SAMPLES = 64
"""Two relabellings count as one if they do the same to every action, and to this many starts."""


@dataclass(frozen=True)
class Relabellings:
    """Each relabelling applies some of the same `steps`, in order, so that one batch can hold a mixture."""

    steps: list[str]
    """Names of the task's symmetries."""
    taken: Tensor
    """[relabellings, steps] booleans. Each relabelling has exactly one row, and the first changes nothing."""


def has_symmetries(task: Task) -> bool:
    if type(task).symmetries is Task.symmetries:
        return False
    return bool(build(task, 1, torch.device("cpu")).symmetries())


def relabellings(task: Task) -> Relabellings:
    """Apply each symmetry in turn to all that have been found, until none gives anything new."""
    simulator = Simulator(task, _SAMPLES)
    start = simulator.reset(streams.split(torch.tensor(streams.key("relabellings")), _SAMPLES)).state
    symmetries = simulator.task.symmetries()
    actions = {name: torch.arange(len(to)) for one in symmetries.values() for name, to in one.actions.items()}
    found: list[tuple[State, dict[str, Tensor], set[int]]] = [(start, actions, set())]
    effects, tried, steps = [_flat(start, actions)], dict.fromkeys(symmetries, 0), list[str]()

    while any(count < len(found) for count in tried.values()):
        for name, symmetry in symmetries.items():
            known = len(found)
            for state, actions, taken in found[tried[name] : known]:
                state = simulator.relabel(state, name)
                actions = {key: relabelled(own, symmetry.actions.get(key)) for key, own in actions.items()}
                effect = _flat(state, actions)
                if not any(torch.allclose(effect, other, atol=1e-4, equal_nan=True) for other in effects):
                    found.append((state, actions, taken | {len(steps)}))
                    effects.append(effect)
                if len(found) > MOST_RELABELLINGS:
                    raise UsageError(
                        f"The symmetries of {task.name} combine into more than {MOST_RELABELLINGS} "
                        "relabellings. Declare fewer, such as one rotation in place of every swap."
                    )
            tried[name] = known
            if len(found) > known:
                steps.append(name)
    rows = [[step in taken for step in range(len(steps))] for *_, taken in found]
    return Relabellings(steps, torch.tensor(rows, dtype=torch.bool))


def _flat(state: State, actions: dict[str, Tensor]) -> Tensor:
    return torch.cat([value.flatten().float() for value in (*actions.values(), *state.values())])
