"""What is passed to `sbatch`, and what is asked of `squeue`."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tom_bench.config.sweeps import Slurm
from tom_bench.errors import UsageError
from tom_bench.tracing.fallback import cause

WARNING_SECONDS = 90
"""How long before its time limit a job is told to save and requeue."""
SQUEUE_SECONDS = 60
"""How long one call of `squeue` may take."""
_KEYS = {"time": "minutes", "mem": "memory_gb", "cpus-per-task": "cpus"}
"""The options whose values the jobs must know, with the keys that set them."""
_RESERVED = {
    *("array", "nodes", "ntasks", "ntasks-per-node", "wrap", "signal", "no-requeue"),
    *("output", "error", "open-mode", "parsable", "quiet", "wait", "test-only"),
}
"""The options that would keep a job from running once, from resuming, or from being followed."""
_CONNECTION = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
"""The variables that say how to reach the cluster. Its other variables describe the caller's own job."""


class NoAnswer(Exception):
    """`squeue` failed, or took too long."""


def extra_options(settings: Slurm) -> dict[str, str | bool]:
    """`slurm.options`, by name. Raises `UsageError` for one that cannot be passed on."""
    try:
        words = [word for text in settings.options for word in shlex.split(text)]
    except ValueError as error:
        raise UsageError(f"slurm.options: {error}.") from None
    options: dict[str, str | bool] = {}
    for word in words:
        if not (match := re.fullmatch(r"--([a-z][a-z-]*)(?:=(.+))?", word)):
            raise UsageError(f"slurm.options: {word!r} is not of the form --name or --name=value.")
        name, value = match.groups()
        if name in _KEYS:
            raise UsageError(f"slurm.options: set slurm.{_KEYS[name]} instead of --{name}.")
        if name in _RESERVED:
            raise UsageError(f"slurm.options: tom-bench could not follow or resume jobs that have --{name}.")
        options[name] = value or True
    return options


def parameters(settings: Slurm, memory_gb: int) -> dict[str, Any]:
    """For submitit's executor. A job gets `memory_gb` unless the settings give another amount."""
    options = extra_options(settings)
    own_memory = any(name.startswith("mem-per-") for name in options)  # sbatch takes only one kind.
    gres = None if not settings.gpu else "gpu:1" if settings.gpu is True else f"gpu:{settings.gpu}:1"
    return settings.model_dump(include={"partition", "account", "qos", "constraint", "setup"}) | {
        "job_name": "tom-bench",
        "time": settings.minutes,
        "signal_delay_s": min(WARNING_SECONDS, settings.minutes * 15),
        "cpus_per_task": settings.cpus,
        # Some versions of Slurm do not pass sbatch's value on to srun.
        "srun_args": [f"--cpus-per-task={settings.cpus}"],
        "mem": None if own_memory else f"{settings.memory_gb or memory_gb}G",
        "gres": gres,
        "array_parallelism": settings.parallel,
        "wckey": None,  # submitit's own default is rejected wherever keys are enforced.
        # Some sites requeue only jobs that ask for it. submitit's own names have underscores.
        "additional_parameters": {"requeue": True} | {k.replace("-", "_"): v for k, v in options.items()},
    }


@contextmanager
def clean_environment(settings: Slurm) -> Iterator[None]:
    """Hide Slurm's variables from new jobs, apart from the cluster's address and the user's defaults."""
    from submitit.helpers import clean_env

    # sbatch prefers these variables to its script, so each is kept only if the settings are silent on it.
    given = settings.model_dump(exclude_none=True).keys() | extra_options(settings).keys()
    defaults = {"account", "partition", "qos", "constraint", "reservation", "wckey", "clusters"} - given
    names = [*_CONNECTION, *(f"SBATCH_{name.upper()}" for name in defaults)]
    kept = {name: os.environ[name] for name in names if name in os.environ}
    with clean_env():
        os.environ.update(kept)
        yield


def unfiltered_environment() -> dict[str, str]:
    """Without the variables by which a user makes `squeue` and `scancel` skip some jobs."""
    return {name: text for name, text in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}


def live_jobs() -> set[str]:
    """The ids of the user's queued and running jobs. Unlike sacct, squeue needs no accounting."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    try:
        answer = subprocess.run(
            command, capture_output=True, text=True, env=unfiltered_environment(), timeout=SQUEUE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswer(getattr(error, "strerror", f"no answer in {SQUEUE_SECONDS} s")) from None
    if answer.returncode:
        raise NoAnswer(cause(answer.stderr.strip() or f"status {answer.returncode}"))
    return set(answer.stdout.split())
