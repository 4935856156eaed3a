"""Every relabelling that a task's declared symmetries make when they are combined."""

import json
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from tom_bench.envs.simulator import Simulator, State
from tom_bench.envs.symmetries import relabelled
from tom_bench.envs.task import Task
from tom_bench.errors import UsageError
from tom_bench.tracing import streams

MOST_RELABELLINGS = 720
_SAMPLES = 64
"""Two relabellings count as one if they do the same to every action, and to this many starts."""
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Relabellings:
    """Each relabelling applies some of the same `steps`, in order, so that one batch can hold a mixture."""

    steps: list[str]
    """Names of the task's symmetries."""
    taken: Tensor
    """[relabellings, steps] booleans. Each relabelling has exactly one row, and the first changes nothing."""


def has_symmetries(task: Task) -> bool:
    """Raises `UsageError` if they combine into too many relabellings."""
    return type(task).symmetries is not Task.symmetries and bool(relabellings(task).steps)


def relabellings(task: Task) -> Relabellings:
    # The options go as text, since one may be a list.
    return _combined(type(task), task.options.model_dump_json())  # type: ignore[arg-type]


@lru_cache(maxsize=64)
def _combined(kind: type[Task], options: str) -> Relabellings:
    """Apply each symmetry in turn to all that have been found, until none gives anything new."""
    simulator = Simulator(kind(**json.loads(options)), _SAMPLES)
    start = simulator.reset(streams.split(torch.tensor(streams.key("relabellings")), _SAMPLES)).state
    symmetries = simulator.task.symmetries()
    actions = {name: torch.arange(len(to)) for one in symmetries.values() for name, to in one.actions.items()}
    found: list[tuple[State, dict[str, Tensor], set[int]]] = [(start, actions, set())]
    effects, tried, steps = _fingerprint(start, actions), dict.fromkeys(symmetries, 0), list[str]()

    while any(count < len(found) for count in tried.values()):
        for name, symmetry in symmetries.items():
            known = len(found)
            for state, actions, taken in found[tried[name] : known]:
                state = simulator.relabel(state, name)
                actions = {key: relabelled(own, symmetry.actions.get(key)) for key, own in actions.items()}
                effect = _fingerprint(state, actions)
                if (effects - effect).abs().amax(1).min() > _ROUNDING:
                    found.append((state, actions, taken | {len(steps)}))
                    effects = torch.cat([effects, effect])
                if len(found) > MOST_RELABELLINGS:
                    raise UsageError(
                        f"The symmetries of {kind.name} combine into more than {MOST_RELABELLINGS} "
                        "relabellings. Declare fewer, such as one rotation in place of every swap."
                    )
            tried[name] = known
            if len(found) > known:
                steps.append(name)
    rows = [[step in taken for step in range(len(steps))] for *_, taken in found]
    return Relabellings(steps, torch.tensor(rows, dtype=torch.bool))


def _fingerprint(state: State, actions: dict[str, Tensor]) -> Tensor:
    """[1, 4]: sums of all these numbers with random weights, which are quicker to compare."""
    numbers = torch.cat([value.flatten().double() for value in (*actions.values(), *state.values())])
    weights = streams.uniform(streams.split(torch.tensor(streams.key("fingerprint")), 4 * len(numbers)))
    return numbers.nan_to_num(0, 0, 0).unsqueeze(0) @ (weights.view(-1, 4).double() - 0.5)
