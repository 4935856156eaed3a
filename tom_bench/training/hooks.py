"""Calling a method's or an algorithm's hooks: each on its own copy of the data, with its result checked."""

from typing import Any

from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.algorithms.base import Algorithm
from tom_bench.errors import UsageError
from tom_bench.methods.base import Method, Rollout
from tom_bench.rollout.players import Tensors


def _copy(rollout: Rollout) -> Rollout:
    """A hook may then change it in place. A trace drops every copy that nothing writes to."""
    return {team: frames.clone() for team, frames in rollout.items()}


def _fault(owner: Method | Algorithm, hook: str, wanted: str, found: Any) -> UsageError:
    kind = "method" if isinstance(owner, Method) else "algorithm"
    got = f"shape {list(found.shape)}" if isinstance(found, Tensor) else type(found).__name__
    return UsageError(f"`{hook}` of the {kind} {owner.name} must return {wanted}, but returned {got}.")


def _named(owner: Method | Algorithm, hook: str, result: Any) -> Tensors:
    if not (isinstance(result, dict | TensorDictBase) and all(isinstance(key, str) for key in result.keys())):  # noqa: SIM118
        raise _fault(owner, hook, "a dict of tensors, by name", result)
    return dict(result.items())  # type: ignore[arg-type]


def intrinsic_reward(method: Method, rollout: Rollout) -> Tensor:
    """[runs, time, envs, agents]. A reward that the team shares may have one column."""
    like, reward = rollout[method.plan.team][keys.REWARD], method.intrinsic_reward(_copy(rollout))
    if not isinstance(reward, Tensor) or reward.shape not in (like.shape, (*like.shape[:3], 1)):
        raise _fault(
            method, "intrinsic_reward", f"[runs, time, envs, agents], here {list(like.shape)}", reward
        )
    return reward.detach().to(like.dtype).expand_as(like)


def targets(owner: Method | Algorithm, rollout: Rollout) -> tuple[Tensors, Tensors]:
    """The tensors for the minibatches, [runs, time, envs, ...], and the [runs] values to log."""
    own, runs = rollout[owner.plan.team], owner.plan.runs
    result = owner.targets(_copy(rollout)) if isinstance(owner, Method) else owner.targets(own.clone())
    dealt, logged = {}, {}
    for name, value in _named(owner, "targets", result).items():
        if isinstance(owner, Method) and (name in keys.RESERVED or keys.is_label(name)):
            raise UsageError(f"`targets` of the method {owner.name} returns {name!r}, the engine's own key.")
        if isinstance(value, Tensor) and value.shape[:3] == own.shape:
            dealt[name] = value.detach()
        elif isinstance(value, Tensor) and value.dim() <= 1 and value.numel() == runs:
            logged[name] = value.detach().reshape(runs).float()
        else:
            wanted = f"{name!r} as [runs, time, envs, ...], here starting {list(own.shape)}"
            raise _fault(owner, "targets", wanted, value)
    return dealt, logged


def losses(owner: Method | Algorithm, batch: TensorDictBase) -> Tensors:
    """[runs] terms. With one run, a plain mean is one too."""
    terms, runs = _named(owner, "losses", owner.losses(batch.clone())), owner.plan.runs
    for name, value in terms.items():
        if isinstance(value, int | float) and not name.startswith("loss_"):
            terms[name] = value = owner.progress.new_full((runs,), value)
        if not isinstance(value, Tensor) or value.numel() != runs:
            raise _fault(owner, "losses", f"{name!r} as one number for each run, as `self.mean` does", value)
    if isinstance(owner, Algorithm) and not any(name.startswith("loss_") for name in terms):
        raise UsageError(
            f"`losses` of the algorithm {owner.name} returns no term whose name starts with loss_."
        )
    return {name: value.reshape(runs).float() for name, value in terms.items()}


def joined(ours: Tensors, methods: Tensors) -> Tensors:
    """Both sets of terms. One of the method's whose name is taken gets `_method` added to it."""
    return ours | {f"{name}_method" if name in ours else name: value for name, value in methods.items()}
