"""The shipped pool of strangers. Cooperative teams are tested with it, so none may train with it."""

from tom_bench.config.settings import GOOD, RunSpec
from tom_bench.errors import UsageError
from tom_bench.results import reference
from tom_bench.rollout.saved import Trained, read_trained
from tom_bench.store.identity import portable
from tom_bench.store.runs import Run


def members(spec: RunSpec) -> list[Run]:
    """The pool of this run's task, under any options. It is empty for most tasks."""
    shipped = reference.with_weights(reference.POOL_SWEEP, spec.task.name) if len(spec.teams) == 1 else []
    return [run for run in shipped if run.spec.baseline == reference.POOL_BASELINE and not run.spec.variant]


def is_member(trained: Trained, member: Run) -> bool:
    """Training a member's seed again repeats its conventions, even where it rounds to other weights."""
    ours, theirs = (
        portable(spec) | {"baseline": "", "evaluation": None} for spec in (trained.spec, member.spec)
    )
    return ours == theirs or trained.digest() == read_trained(member.folder, GOOD).digest()


def refuse_member(trained: Trained) -> None:
    for member in members(trained.spec):
        if is_member(trained, member):
            raise UsageError(
                f"This run is seed {member.spec.seed} of the shipped pool of strangers. Teams are tested "
                "with it, so no training may use it. Train co-players on seeds from 1000 up."
            )
