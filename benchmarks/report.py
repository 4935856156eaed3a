"""CPU time of `tom-bench report`, start-up included, on made-up results: `python -m benchmarks.report`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.results import synthetic
from tom_bench.store.formats import Comparison

TASKS = ["physical_deception", "informed_deception", "covert_message", *sorted(synthetic.COOPERATIVE)]
RIVALS = ["constant_reward", "shuffled_reward", "egocentric_reward", "oracle_belief", "bottleneck"]
RIVALS += ["free_residual", "whitened_residual", "social_influence", "belief_shaping"]


def paper(root: Path) -> Path:
    return synthetic.save(root, synthetic.sweep(crossplay=True))


def suite(root: Path) -> Path:
    """Every baseline on every task with 10 seeds, and cross-play between them all."""
    comparisons = synthetic.COMPARISONS + [
        Comparison(team=team, baseline=f"{name}_{team}", against="first_order")
        for name in RIVALS
        for team in synthetic.LEVEL
    ]
    baselines = list(dict.fromkeys(synthetic.PAPER + [each.baseline for each in comparisons]))
    effects = {name: (index % 5 - 1) / 3 for index, name in enumerate(baselines)}
    runs = [
        run for task in TASKS for run in synthetic.sweep(baselines, range(10), task, effects, crossplay=True)
    ]
    return synthetic.save(root, runs, comparisons, ["oracle_belief_good", "oracle_belief_adversary"])


def main() -> None:
    for make in (paper, suite):
        with tempfile.TemporaryDirectory() as folder:
            root = make(Path(folder))
            before = os.times()
            subprocess.run(
                [sys.executable, "-m", "tom_bench", "report", root], check=True, stdout=subprocess.DEVNULL
            )
            after = os.times()
            cpu = after.children_user + after.children_system - before.children_user - before.children_system
            runs, page = len(list(root.rglob("run.json"))), (root / "report/index.html").stat().st_size
            wall = after.elapsed - before.elapsed
            print(f"{runs} runs: {cpu:.1f} s of CPU, {wall:.1f} s in all, a page of {page / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
