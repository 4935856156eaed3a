"""Try a task on a small batch, and say what would make training on it crash, mislead or crawl."""

from collections.abc import Iterator

from tom_bench.check import draws, hidden_state, minds, purity, scripts, shapes, symmetries
from tom_bench.check.faults import Fault, raised
from tom_bench.check.random_play import play_randomly
from tom_bench.envs.simulator import PROBE_BATCH, Simulator
from tom_bench.envs.task import Task

__all__ = ["Fault", "check_task"]


def check_task(task: Task, quick: bool = False) -> list[Fault]:
    """Every fault found, the fatal ones first. `quick` does not score the scripts, which can only warn."""
    faults: list[Fault] = []
    try:
        for stage in _stages(task, quick):
            for fault in stage:
                if fault not in faults:
                    faults.append(fault)
            if any(fault.fatal for fault in faults):
                break  # Later stages would only report its consequences.
    except Exception as error:
        faults.append(raised(error))
    return sorted(faults, key=lambda fault: not fault.fatal)


def _stages(task: Task, quick: bool) -> Iterator[Iterator[Fault]]:
    yield shapes.check_declarations(task)
    simulator = Simulator(task, PROBE_BATCH)
    simulator.rewrites = None  # The original calls check their arguments.
    trial = play_randomly(simulator)
    yield trial.faults()
    yield hidden_state.check_python_values(simulator, trial)
    yield purity.check_repeatable(simulator, trial)
    yield draws.check_draws(simulator, trial)
    yield hidden_state.check_lasting_state(simulator, trial)
    yield purity.check_independent(simulator, trial)
    yield draws.check_indexed_reset(task)
    yield minds.check_hidden(simulator, trial)
    yield symmetries.check_symmetries(simulator, trial)
    yield scripts.check_scripts(simulator)
    yield _check_compilable(simulator)
    if not quick:
        yield scripts.check_scores(task)


def _check_compilable(simulator: Simulator) -> Iterator[Fault]:
    if simulator.untraceable:
        yield Fault(
            "not compilable",
            f"the task will train uncompiled, one run at a time, because {simulator.untraceable}.",
            "Use torch.where in place of `if`, .item() and masks, and draw with torch.rand(batch, ...).",
            fatal=False,
        )
