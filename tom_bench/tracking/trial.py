"""One trial of a W&B search: several tuning seeds with the trial's parameters, and their mean score."""

import copy
import json
import os
import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from tom_bench.config import sweeps
from tom_bench.errors import RunError, UsageError
from tom_bench.launch import runner
from tom_bench.store.folder import FIRST_TUNING_SEED, Store, write
from tom_bench.tracking.entries import TRIAL, Trial
from tom_bench.tracking.logger import follow
from tom_bench.tracking.names import Target

SEEDS = 4


def request(parameters: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The sweep and the overrides that a trial's parameters stand for."""
    # A copy, so that parameters read from a file keep the places that errors name.
    overrides = copy.copy(parameters)
    source, seeds = str(overrides.pop("sweep", sweeps.DEFAULT)), overrides.setdefault("seeds", SEEDS)
    sweep = sweeps.load(source, overrides)
    if sweep.space.grid or sweep.space.drawn:
        raise UsageError(f"The sweep {source} varies settings itself, so it cannot be a W&B search's trial.")
    if isinstance(seeds, int):
        overrides["seeds"] = [FIRST_TUNING_SEED + seed for seed in sweep.seeds]
    elif min(sweep.seeds) < FIRST_TUNING_SEED:
        raise UsageError(
            f"Give `seeds` as a count, or from {FIRST_TUNING_SEED} up: lower seeds are for reports."
        )
    return source, overrides


def scores(root: Path) -> list[float]:
    """Each seed's score, over the trial's tasks and baselines."""
    from tom_bench.results.search import objective
    from tom_bench.store.runs import read_runs

    by_seed = defaultdict(list)
    for run in read_runs(root):
        score = objective(run) if run.finished else None
        # A mean over the other runs would let a setting that diverges win.
        if score is None:
            raise RunError(f"The trial has no score, because {run.folder} has none against a fixed opponent.")
        by_seed[run.spec.seed].append(score)
    return [fmean(by_seed[seed]) for seed in sorted(by_seed)]


def run_trial(arguments: str, out: Path) -> None:
    """`arguments` is the agent's `${args_json}`. The results go to `out`/SWEEP_ID/RUN_ID."""
    sweep_id, run_id = (os.environ.get(name, "") for name in ("WANDB_SWEEP_ID", "WANDB_RUN_ID"))
    if not all(re.fullmatch(r"[\w-]+", name) for name in (sweep_id, run_id)):
        raise UsageError("Trials are started by `wandb agent` or `tom-bench sweep`.")
    try:
        parameters = dict(json.loads(arguments))
    except (ValueError, TypeError):
        raise UsageError("The sweep file's command must end with: tom-bench, trial, ${args_json}") from None
    source, overrides = request(parameters)
    target = Target(os.environ.get("WANDB_ENTITY") or None, Target.default().project)
    trial = Trial(run_id=run_id, sweep_id=sweep_id, parameters=parameters)
    root = out.expanduser() / sweep_id / run_id
    with Store(root).lock():
        write(root / TRIAL, trial)
    with follow(root, str(target)):
        from tom_bench.config.expansion import without_unused

        try:
            runner.run(source, without_unused(source, overrides), root)
            trial.scores = scores(root)
        finally:
            trial.ended = True
            write(root / TRIAL, trial)
    print(f"Trial {run_id} scored {fmean(trial.scores):.3f} on seeds {overrides['seeds']}.")
