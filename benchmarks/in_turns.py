"""Time this checkout's training against another's, a few iterations at a time.

    python -m benchmarks.in_turns OTHER_CHECKOUT [SWEEP] [KEY=VALUE ...]

A shared host's speed drifts by more between two whole runs than most changes are worth. Here two processes of
each checkout take short turns on one core, so that the drift cancels.
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path

ROUNDS = 20
WORKER = """
import sys, time
from benchmarks.ours import Trainer, plan, prepare_worker

prepare_worker(1)
trainer = Trainer(plan(sys.argv[1], [*sys.argv[2:], "workers=1"])[1][0].specs, "cpu", True)
for _ in sys.stdin:
    trainer.advance()
    start = time.perf_counter()
    for _ in range(4):
        trainer.advance()
    print(time.perf_counter() - start, flush=True)
"""


def turn(worker: subprocess.Popen) -> float:
    print(file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main(other: str, *arguments: str) -> None:
    command = [sys.executable, "-c", WORKER, *(arguments or ["speed", "seeds=2"])]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [
        subprocess.Popen(command, cwd=checkout, env=os.environ | {"PYTHONPATH": "."}, **pipes)
        for checkout in (other, Path(__file__).parent.parent) * 2
    ]
    seconds = [[turn(worker) for worker in workers] for _ in range(1 + ROUNDS)][1:]  # The first compiles.
    for worker in workers:
        worker.communicate()
    ratios = [row[first] / row[first + 1] for row in seconds for first in (0, 2)]
    low, median, high = statistics.quantiles(ratios)
    print(f"This checkout is {median:.2f} times as fast. Half of the turns gave {low:.2f} to {high:.2f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
