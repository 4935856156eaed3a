"""The algorithm contract."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, ClassVar

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torch import Tensor

from tom_bench import keys
from tom_bench.config.settings import PPO, Settings
from tom_bench.errors import UsageError
from tom_bench.models.distributions import logits_size
from tom_bench.models.heads import Blueprint, Network
from tom_bench.models.hooks import Hooks
from tom_bench.models.layers import run_mean, stack_settings
from tom_bench.tracing.attributes import Unwatched

if TYPE_CHECKING:
    from tom_bench.algorithms.policy import Policy


class Algorithm(Hooks):
    """How a team acts and learns, whatever its method. Write `targets` and `losses`.

    `self.options` holds the team's `ppo.*` settings, and over them the fields of `Options`. The trainer reads
    `epochs`, `minibatches`, `learning_rate`, `final_rate` and `gradient_clip` from there.
    """

    next_keys: ClassVar[tuple[str, ...]] = ()
    """What `targets` needs of the state that each step reached, before any restart, under ("next", key):
    any of `keys.OBSERVATION`, `keys.LEGAL` and the policy's outputs.
    """
    unused_ppo: ClassVar[tuple[str, ...]] = ()
    """The `ppo.*` settings that it never reads, so that setting one by mistake is refused."""
    set_by_engine = (*Hooks.set_by_engine, "exploring")

    def __init__(
        self,
        plan: Blueprint,
        options: Sequence[Settings] = (),
        ppo: Sequence[PPO] = (),
        device: torch.device | str = "cpu",
    ) -> None:
        super().__init__(plan, options, device)
        shared = stack_settings(ppo or [PPO()] * plan.runs, device)
        self.options = SimpleNamespace(**vars(shared) | vars(self.options))
        self.exploring = torch.zeros((), device=device)
        """1 while the team collects frames to learn from, and 0 in an evaluation or a saved policy."""

    def attach(self, policy: "Policy") -> None:
        self._policy = Unwatched(policy)
        self.build()

    @property
    def policy(self) -> "Policy":
        """The method's heads and the actor."""
        return self._policy.value

    def check_minibatches(self, envs: int) -> None:
        if envs % (count := self.options.minibatches):
            raise UsageError(f"ppo.envs={envs} must be a multiple of {self.name}'s minibatches, {count}.")

    def build(self) -> None:
        """Make the networks and buffers that only training needs, such as a critic."""

    def actor(self, inputs: dict[str, int]) -> TensorDictModuleBase:
        """The network behind the method's heads. `inputs` are the keys that it reads, with their sizes."""
        size = logits_size(self.plan.own.actions)
        return Network(self.plan, inputs, keys.LOGITS, size, actor_depth(inputs), gain=0.01)

    def logits(self, data: TensorDictBase) -> Tensor:
        """[..., agents, size]: the distribution to act from, given the actor's output in `data`.

        The engine then rules out the actions that are not legal.
        """
        return data[keys.LOGITS]

    def targets(self, frames: TensorDictBase) -> dict[str, Tensor]:
        """Once an iteration: tensors [runs, time, envs, ...] for `losses`, and [runs] values to log.

        `frames["next", "reward"]` includes the method's intrinsic reward.
        """
        return {}

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        """Named [runs] terms for a minibatch that the policy has just run on. `loss_*` are minimised."""
        raise UsageError(f"The algorithm {self.name} needs a `losses(self, batch)`.")


def mean_over_learners(value: Tensor, batch: TensorDictBase, runs: int) -> Tensor:
    """[runs, ..., agents], or [runs, ..., 1] -> [runs]: the mean over the seats that the policy played."""
    return mean_over(value, batch.get(keys.LEARNS, None), runs)


def mean_over(value: Tensor, seats: Tensor | None, runs: int) -> Tensor:
    """[runs, ...] -> [runs]: the mean where `seats` is true, or of everything if it is None."""
    if seats is None:
        return run_mean(value, runs)
    own = seats.to(value.dtype)
    return run_mean(value * own, runs) / run_mean(own, runs).clamp_min(1e-8)


def actor_depth(inputs: dict[str, int]) -> int:
    """Behind a method's heads, one hidden layer: every path from observation to action then has two."""
    return 2 if keys.OBSERVATION in inputs else 1
