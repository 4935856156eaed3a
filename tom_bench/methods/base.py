"""The method contract."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from tom_bench import keys
from tom_bench.config.settings import Settings
from tom_bench.models.heads import Blueprint
from tom_bench.models.hooks import Hooks

Rollout = dict[str, TensorDictBase]
"""By team, with batch [runs, time, envs]: what it saw, every output of its heads, and what it did."""


class Method(Hooks):
    """What one team adds to its algorithm. Override any of `build`, `targets`, `losses`, `intrinsic_reward`.

    It is an ordinary module: every parameter that it keeps is optimised, and its buffers and plain attributes
    are checkpointed.
    """

    has_beliefs: ClassVar[bool] = False
    """Its heads write `keys.BELIEF`."""
    reads_others_beliefs: ClassVar[bool] = False
    """It cannot train against a team without beliefs."""

    class Options(Settings):
        """Override with typed fields; users set them as `method.NAME=VALUE`."""

    def __init__(
        self, plan: Blueprint, options: Sequence[Settings] = (), device: torch.device | str = "cpu"
    ) -> None:
        super().__init__(plan, options, device)
        self.heads = nn.ModuleDict()
        """TensorDict modules that run in order before the actor, on the agent's own observation."""
        self.helpers = nn.ModuleDict()
        """Networks used only in training. Each head and other network has its own gradient clip."""
        self.actor_inputs = {keys.OBSERVATION: plan.own.observation_size}
        """The keys that the actor reads, with their sizes."""
        self.build()

    def build(self) -> None:
        """Fill `heads`, `helpers` and `actor_inputs`."""

    def targets(self, rollout: Rollout) -> dict[str, Tensor]:
        """Tensors [runs, time, envs, ...] that `losses` will find in its minibatch."""
        return {}

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        """Named [runs] terms. Those named `loss_*` are minimised, and the others are only logged."""
        return {}

    def intrinsic_reward(self, rollout: Rollout) -> Tensor:
        """[runs, time, envs, agents]: what is added to the task's reward, already weighted."""
        return torch.zeros_like(rollout[self.plan.team][keys.REWARD])


class Plain(Method):
    name = "plain"
    description = "MAPPO, without beliefs"
