"""Seconds on one core for what follows training: the measures, cross-play and the report.

    python -m benchmarks.analysis [--jobs N]

Each case is the `paper` sweep with three seeds. It trains for one iteration, so episodes run to full length.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import print_table
from benchmarks.suite import TASKS, users_task


def time_one(keys: list[str]) -> dict[str, float]:
    import tom_bench
    from tom_bench.config import overrides
    from tom_bench.evaluation.analysis import analyse
    from tom_bench.launch import runner
    from tom_bench.launch.processes import prepare_worker

    def seconds(work, *arguments, **keywords) -> float:
        start = time.perf_counter()
        work(*arguments, **keywords)
        return time.perf_counter() - start

    prepare_worker()
    runner._conclude = lambda *arguments: []  # Only train.
    settings = {"seeds": 3, "frames": 1, "ppo.envs": 64, "ppo.epochs": 1, "workers": 0, "device": "cpu"}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        rows = tom_bench.run("paper", settings | overrides.parse(keys), root)
        return {
            "runs": rows.folder.nunique(),
            "measures": seconds(analyse, root),
            "crossplay": seconds(analyse, root, measures=["crossplay"]),
            "report": seconds(tom_bench.report, root, quiet=True),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1, help="cases at a time, each on one core")
    parser.add_argument("--one", nargs="*", metavar="KEY=VALUE", help="time only this case, and print JSON")
    args = parser.parse_args()
    if args.one is not None:
        return print(json.dumps(time_one(args.one)))

    with users_task() as mine:
        cases = [[f"tasks=[{task}]"] for task in [*TASKS, mine]]
        cases += [["model=gru"], ["ppo.width=32"], ["ppo.width=256"], ["task.n_landmarks=8"], ["seeds=10"]]
        print_table(
            ["Runs", "Measures", "Cross-play", "Report"],
            cases,
            lambda case: [sys.executable, "-m", "benchmarks.analysis", "--one", *case],
            lambda row: [row["runs"], *(round(row[part]) for part in ("measures", "crossplay", "report"))],
            args.jobs,
        )


if __name__ == "__main__":
    main()
