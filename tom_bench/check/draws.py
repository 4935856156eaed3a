"""Hidden values must be drawn for each environment and each episode, or a belief head memorises them."""

from collections.abc import Iterator

import torch
from torch import Tensor

from tom_bench.check.comparing import differ
from tom_bench.check.faults import Fault, raised
from tom_bench.check.random_play import RandomPlay, reset_numbers
from tom_bench.envs.simulator import PROBE_BATCH, Simulator, build
from tom_bench.envs.state import Contents
from tom_bench.envs.task import Task
from tom_bench.tracing.randomness import fixed_globals

_DRAW = "In reset_world_at, draw one value per environment, as in torch.rand(self.world.batch_dim)."


def _varies(values: Tensor, dim: int) -> Tensor:
    """[resets, batch, size] -> [size]."""
    return (values != values.narrow(dim, 0, 1)).flatten(0, 1).any(0)


def check_draws(simulator: Simulator, trial: RandomPlay) -> Iterator[Fault]:
    starts = [snapshot for _, snapshot in trial.resets]
    truths = torch.stack([snapshot.truth for snapshot in starts])
    later = torch.stack([step.outcome.snapshot.truth for step in trial.steps])
    first_episode = 1 + next(i for i, step in enumerate(trial.steps) if step.outcome.done.any())
    faults: list[Fault] = []
    for name, (_, at) in simulator.layout.beliefs.parts.items():
        subject = f"the truth of belief {name!r}"
        # Where play moves a truth, such as a position, only its start is shared, and no head can memorise it.
        faults += _drawn_wrongly(subject, truths[..., at], _varies(later[:first_episode, :, at], 1))
        if (torch.cat([truths, later])[..., at] == truths[0, 0, at]).all():
            problem = f"{subject} was the same in every environment, episode and step of random play."
            faults.append(Fault("shared across the batch", problem, _DRAW, fatal=False))
    for name in [] if faults else simulator.addresses:
        values = torch.stack([snapshot.state[name].reshape(simulator.batch, -1) for snapshot in starts])
        faults += _drawn_wrongly(name, values.double().nan_to_num(), torch.tensor(True))
        if faults:
            break  # The rest of the state often follows from it.
    yield from faults


def _drawn_wrongly(subject: str, values: Tensor, harmless: Tensor) -> Iterator[Fault]:
    """`values` is [resets, batch, size], and `harmless` [size] says which of them the batch may share."""
    by_episode, by_environment = _varies(values, 0), _varies(values, 1)
    if (shared := by_episode & ~by_environment).any():
        problem = f"{subject} is drawn once for all environments."
        yield Fault("shared across the batch", problem, _DRAW, fatal=bool((shared & ~harmless).any()))
    if (by_environment & ~by_episode).any():
        yield Fault("not redrawn", f"{subject} keeps its value in every episode of an environment.", _DRAW)


def check_indexed_reset(task: Task) -> Iterator[Fault]:
    """The engine resets whole batches, but VMAS's and TorchRL's own loops reset one environment."""
    try:
        yield from _indexed_reset(task)
    except Exception as error:
        fault = raised(error)
        yield Fault("indexed reset", f"after reset_world_at(i), {fault.problem}", fault.fix, fatal=False)


def _indexed_reset(task: Task) -> Iterator[Fault]:
    task = build(task, PROBE_BATCH, torch.device("cpu"))
    contents = Contents(task)
    addresses, fix = contents.find_state(), "Set it with self.assign(name, value, env_index)."
    outside = "in a loop that resets one environment at a time"
    whole, single = [], []
    with fixed_globals(task.world.device):
        for _ in reset_numbers():
            task.env_reset_world_at(None)
            before = contents.read(addresses) | {"a belief's truth": task.truth()}
            whole.append(before["a belief's truth"])
            for index in range(3):
                task.env_reset_world_at(index)
            after = contents.read(addresses) | {"a belief's truth": task.truth()}
            single.append(after["a belief's truth"])
            for name in before:
                if before[name].shape != after[name].shape or differ(before[name][3:], after[name][3:]):
                    problem = f"reset_world_at(i) changes {name} in other environments, {outside}."
                    yield Fault("indexed reset", problem, fix, fatal=False)
                    return
    redrawn = (torch.stack(whole) != torch.stack(single)).flatten(0, 1).any(0)
    if _varies(torch.stack(whole), 0).any() and not redrawn.any():
        problem = f"reset_world_at(i) does not redraw the beliefs' truth, {outside}."
        yield Fault("not redrawn", problem, fix, fatal=False)
