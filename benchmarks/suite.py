"""Training speed and memory beyond the `speed` workload, on one core, beside the arithmetic in a frame.

python -m benchmarks.suite [tasks] [sizes] [baselines] [--jobs N] [--set KEY=VALUE ...]
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.measure import OURS, print_table
from tom_bench.config import sweeps

COOPERATIVE = ["reference_game", "false_belief", "symmetric_tom"]
TASKS = ["physical_deception", "informed_deception", "covert_message", *COOPERATIVE]


def baseline_cases() -> list[list[str]]:
    return [
        [f"tasks=[{task}]", f"baselines=[{baseline}]", f"model={model}"]
        for model in ("mlp", "gru")
        for task in TASKS
        for baseline in (entry.baseline.name for entry in sweeps.load("paper", {}).entries)
        if task not in COOPERATIVE or baseline != "second_order_adversary"
    ]


@contextmanager
def users_task() -> Iterator[str]:
    """The path of the task that `new-task` writes."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/mine.py"
        subprocess.run([sys.executable, "-m", "tom_bench", "new-task", path], check=True, capture_output=True)
        yield path


def size_cases(mine: str) -> list[list[str]]:
    plain = ["ppo.width=32", "ppo.width=128", "ppo.width=256", "ppo.envs=16", "ppo.envs=4096"]
    beliefs = ["task.n_landmarks=4", "task.n_landmarks=8", f"tasks=[{mine}]"]
    return [["baselines=[no_belief]", key] for key in plain] + [
        ["baselines=[first_order]", key] for key in beliefs
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=["tasks", "sizes"])
    parser.add_argument("--jobs", type=int, default=1, help="cases at a time, each on one core")
    parser.add_argument("--set", nargs="*", default=[])
    args = parser.parse_args()

    def cells(row: dict) -> list[int]:
        speed, cost = row["frames_per_s"], row["kflop_per_frame"]
        return [speed, cost, round(speed * cost / 1e6)]

    with users_task() as mine:
        groups = {
            "tasks": [["baselines=[first_order]", f"tasks=[{task}]"] for task in TASKS],
            "sizes": size_cases(mine),
            "baselines": baseline_cases(),
        }
        print_table(
            ["Frames/s", "kFLOP a frame", "GFLOP/s"],
            [case for group in args.groups for case in groups[group]],
            lambda case: [*OURS, "paper", "seeds=1", "workers=1", *args.set, *case, "--iterations=10"],
            cells,
            args.jobs,
        )


if __name__ == "__main__":
    main()
