"""How much of poker's exact exploitability the learned best responses find, in folders of results.

python -m benchmarks.best_responses DIR [DIR ...]
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from tom_bench.results.exploitability import return_left
from tom_bench.store.runs import read_runs


def main(*folders: str) -> None:
    found = defaultdict(list)
    for run in (run for folder in folders for run in read_runs(Path(folder))):
        exact = run.analysis.exact_return_left
        learned = [left for team in exact if (left := return_left(run, team)) is not None]
        if len(learned) == len(run.spec.teams):
            found[run.spec.task.name, run.spec.baseline].append((-fmean(learned), -fmean(exact.values())))
    for (task, baseline), runs in found.items():
        learned_mean, exact_mean = map(fmean, zip(*runs, strict=True))
        by_seed = ", ".join(f"{estimate / truth:.0%}" for estimate, truth in runs)
        print(
            f"{task}, {baseline}: learned {learned_mean:.3f}, exact {exact_mean:.3f}, "
            f"{learned_mean / exact_mean:.0%} (by seed: {by_seed})"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
