"""A fingerprint of each task's rules. `python tests/tasks/pin.py` records those of new task versions."""

import json
from pathlib import Path

import torch

from tom_bench import make_scenario
from tom_bench.catalog import summaries
from tom_bench.envs.simulator import Simulator
from tom_bench.rollout.scripted import keys_for

TASKS = sorted(summaries.tasks())


def pin_of(task):
    return Path(__file__).parent / "pins" / f"{task.name}-v{task.version}.json"


def fingerprint(task):
    """A row for each step of random play: a weighted sum of each thing that training sees."""
    simulator, rows = Simulator(task, 256), []
    after, playing = simulator.reset(keys_for(simulator, "reset", 0)), torch.ones(256, dtype=torch.bool)
    while playing.any():
        actions = simulator.random_actions(keys_for(simulator, "act", 0, len(rows)))
        step = simulator.step(after.state, actions, keys_for(simulator, "step", 0, len(rows)))
        after = step.snapshot
        seen = [*after.observation.values(), *step.reward.values(), after.critic_state, after.truth]
        seen += after.minds.values()
        flat = [value[playing].flatten().double() for value in [*seen, step.terminated, step.done]]
        rows.append([round(float(value @ torch.arange(len(value)).double().cos()), 4) for value in flat])
        playing = playing & ~step.done
    return rows


if __name__ == "__main__":
    for name in TASKS:
        task = make_scenario(name)
        if not pin_of(task).exists():
            pin_of(task).write_text("[\n" + ",\n".join(map(json.dumps, fingerprint(task))) + "\n]\n")
            print("Wrote", pin_of(task))
