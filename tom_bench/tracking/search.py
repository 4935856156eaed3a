"""`tom-bench sweep`: what `wandb sweep` and `wandb agent` do, after checking the file."""

import io
import logging
import os
import shlex
import sysconfig
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from statistics import fmean
from typing import Any

from tom_bench.config.sweeps import DEFAULT
from tom_bench.errors import UsageError
from tom_bench.store.folder import read
from tom_bench.text import spell
from tom_bench.tracking import client, search_files
from tom_bench.tracking.entries import TRIAL, Trial, flatten
from tom_bench.tracking.names import Target

LOCAL_HINT = "or search with no account through a sweep's `search` section and `tom-bench run`"


def start(source: str, fixed: Mapping[str, Any], target: str | None, count: int | None, out: Path) -> bool:
    """Create the search and run up to `count` of its trials. False if none of them has a score."""
    where = None if target is None else Target.parse(target)
    if client.mode() != "online":
        raise UsageError(f"A W&B search needs W&B's server. Go online, {LOCAL_HINT}.")
    search = search_files.load(source, fixed)
    entity, project = search.pop("entity", None), search.pop("project", None)
    where = where or (Target.parse(str(project)) if project else Target.default())
    if search["command"] == search_files.COMMAND:
        search["command"] = [*search["command"], "--out", str(out)]
    client.log_in(LOCAL_HINT)

    wandb = client.import_wandb()
    try:
        with redirect_stdout(io.StringIO()):
            name = wandb.sweep(search, entity=where.entity or entity, project=where.project)
    except Exception as error:
        raise UsageError(f"W&B did not create the search: {client.describe(error)}") from None
    address = Target(os.environ.get("WANDB_ENTITY"), where.project)
    print(
        f"Created the search. To run its trials on another machine: wandb agent {address}/{name}", flush=True
    )
    if count == 0:
        return True

    # Trials must use this installation, even if its environment is not activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    logging.getLogger("wandb.wandb_agent").addFilter(lambda record: record.levelno >= logging.ERROR)
    try:
        wandb.agent(name, count=count)
    except Exception as error:
        print(f"W&B's agent stopped: {client.describe(error)}")
        _show_best(out.expanduser() / name)
        return False
    return _show_best(out.expanduser() / name)


def _show_best(folder: Path) -> bool:
    trials = [read(path, Trial) for path in sorted(folder.glob(f"*/{TRIAL}"))]
    scored = [trial for trial in trials if trial.scores]
    if not scored:
        print("No trial here has a score.")
        return False
    best = max(scored, key=lambda trial: fmean(trial.scores))
    settings = flatten(best.parameters, separator=".")
    sweep = str(settings.pop("sweep", DEFAULT))
    keys = [f"{key}={spell(value)}" for key, value in settings.items() if key != "seeds"]
    print(
        f"{len(scored)} of {len(trials)} trials here have a score. The best is {best.run_id}, with "
        f"{fmean(best.scores):.3f}. To train it on the reporting seeds:\n"
        + shlex.join(["tom-bench", "run", sweep, *keys, "--out", str(Path("results", best.run_id))])
    )
    return True
