"""Faults in a method, an algorithm or a model that would not stop a run, but would spoil it."""

from collections.abc import Iterator

import torch
from tensordict import TensorDict
from torch import Tensor
from torchrl.modules import set_recurrent_mode

from tom_bench import keys
from tom_bench.algorithms.policy import Policy
from tom_bench.config.settings import RunSpec
from tom_bench.rollout.players import PolicyPlayer
from tom_bench.tracing import streams
from tom_bench.tracing.randomness import seeded
from tom_bench.training.learner import Learner, as_rollout
from tom_bench.training.loss import total
from tom_bench.training.modes import choose_mode
from tom_bench.training.soundness import as_written
from tom_bench.training.trial import CodeTrial, explained


def check_learning(spec: RunSpec, team: str) -> list[str]:
    """Each fault in this team's code, with its fix. Raises `UsageError` for one that `run` would refuse."""
    choose_mode(spec)
    trial = CodeTrial.smallest(spec, [team])
    with explained(spec), seeded(0):
        checks = _not_finite, _never_trained, _replayed_otherwise, _saved_otherwise
        return [fault for check in checks for fault in check(trial, team)]


def _not_finite(trial: CodeTrial, team: str) -> Iterator[str]:
    names = [name for name, value in trial.reference[team].items() if not value.isfinite().all()]
    if names:
        name = next((each for each in names if each.startswith(("loss_", "intrinsic"))), names[0])
        yield (
            f"not finite: {name.rpartition(' ')[0]!r} is NaN or infinite within two iterations.\n"
            "  Fix: Look for a division by zero, or the log or root of zero, in what it is made from."
        )


def _never_trained(trial: CodeTrial, team: str) -> Iterator[str]:
    learner = Learner(trial.policy([trial.spec], team))
    batch = learner.prepare(trial.frames[0], torch.tensor([streams.key("check")]))[0]
    with set_recurrent_mode(True):
        loss = total(learner.terms(batch))
    named = {name: value for name, value in learner.trained.named_parameters() if value.requires_grad}
    gradients = torch.autograd.grad(loss, list(named.values()), allow_unused=True)
    if unused := [name for name, gradient in zip(named, gradients, strict=True) if gradient is None]:
        more = f", nor {len(unused) - 1} more" if unused[1:] else ""
        yield (
            f"never trained: no loss reaches `{as_written(unused[0])}`{more}.\n"
            "  Fix: Use it in a term named loss_*, or list its head's output in `actor_inputs`. "
            "If it is meant to stay as it is, call requires_grad_(False) on it."
        )


@torch.no_grad()
def _replayed_otherwise(trial: CodeTrial, team: str) -> Iterator[str]:
    """An update runs the policy on whole sequences, and must find what it found step by step."""
    policy = trial.policy([trial.spec], team)
    frames = as_rollout(trial.frames[0], 1)[team]
    inputs = frames.select(*PolicyPlayer(policy).reads, strict=False)
    with policy.acting(), set_recurrent_mode(True):
        first, second = (policy(inputs.clone()) for _ in range(2))
    for key in (key for key in policy.out_keys if key != keys.OBSERVATION):
        # A head that draws random numbers or keeps state cannot be held to one answer.
        if _same(first[key], second[key]) and not _same(first[key], frames[key]):
            yield (
                f"replay differs: on a whole sequence the policy gives another {key!r} than step by step.\n"
                "  Fix: A head sees one step when it acts, and all steps in an update, so it may mix only "
                "its last dimension. For memory, use a `Model` whose `sequence` agrees with `forward`."
            )
            return


def _saved_otherwise(trial: CodeTrial, team: str) -> Iterator[str]:
    trained = trial.policy([trial.spec], team)
    trial.rehearse([trial.spec], team, policy=trained)
    loaded = trial.policy([trial.spec], team)
    loaded.load_weights([trained.weights(0, attributes=True)])
    for part in (trained.method, trained.algorithm):
        part.progress.fill_(1)
    trained.algorithm.exploring.fill_(0)
    if not _same(*(_logits(policy, trial, team) for policy in (trained, loaded))):
        yield (
            "saved policy differs: after saving and loading, the policy acts otherwise.\n"
            "  Fix: Only the method and the actor are saved. Keep whatever `logits` reads inside the actor."
        )


@torch.no_grad()
def _logits(policy: Policy, trial: CodeTrial, team: str) -> Tensor:
    frames = as_rollout(trial.frames[0], 1)[team][:, 0]
    with policy.acting(), seeded(0):
        return policy(TensorDict(dict(frames.select(*PolicyPlayer(policy).reads, strict=False))))[keys.LOGITS]


def _same(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first.float(), second.float(), rtol=1e-3, atol=1e-5, equal_nan=True)
