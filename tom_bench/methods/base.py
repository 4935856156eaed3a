"""The method contract."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from tom_bench import keys
from tom_bench.config.settings import Settings
from tom_bench.errors import UsageError
from tom_bench.models.heads import Blueprint
from tom_bench.models.hooks import Hooks

Rollout = dict[str, TensorDictBase]
"""By team, with batch [runs, time, envs]: what it saw, every output of its heads, and what it did."""


def has_next(frames: TensorDictBase) -> Tensor:
    """[runs, time, envs, 1]: whether the following frame is in the rollout, and of the same episode."""
    going_on = ~frames[keys.DONE]
    return torch.cat([going_on[:, :-1], torch.zeros_like(going_on[:, :1])], 1).unsqueeze(-1)


def over_others(plan: Blueprint, values: list[Tensor]) -> Tensor:
    """One [..., agents] for each agent of every team -> [..., agents]: the sum over all but oneself."""
    first = 0 if plan.team == next(iter(plan.layout.teams)) else plan.all_agents - plan.own.agents
    index = torch.arange(plan.own.agents, device=values[0].device) + first
    return torch.stack([value * (index != other) for other, value in enumerate(values)]).sum(0)


class Method(Hooks):
    """What one team adds to its algorithm. Override any of `build`, `targets`, `losses`, `intrinsic_reward`.

    It is an ordinary module: every parameter that it keeps is optimised, and its buffers and plain attributes
    are checkpointed.
    """

    has_beliefs: ClassVar[bool] = False
    """Its heads write `keys.BELIEF`."""
    reads_others_beliefs: ClassVar[bool] = False
    """It cannot train against a team without beliefs."""
    relabels: ClassVar[bool] = False
    """In training, each agent plays each episode under its own relabelling of the task, as in other-play."""
    needs: ClassVar[Literal["opponent", "teammate", "other agent"] | None] = None
    """Whom its agents must have. A sweep skips the tasks in which they do not."""
    trains_logits: ClassVar[bool] = False
    """Its losses work only through `keys.LOGITS`, so an algorithm that acts on action values is refused."""

    class Options(Settings):
        """Override with typed fields; users set them as `method.NAME=VALUE`."""

    def __init__(
        self, plan: Blueprint, options: Sequence[Settings] = (), device: torch.device | str = "cpu"
    ) -> None:
        super().__init__(plan, options, device)
        if self.lacks({name: team.agents for name, team in plan.layout.teams.items()}, plan.team):
            raise UsageError(f"{self.name} cannot apply here, as a {plan.team} agent has no {self.needs}.")
        self.heads = nn.ModuleDict()
        """TensorDict modules that run in order before the actor, on the agent's own observation."""
        self.helpers = nn.ModuleDict()
        """Networks used only in training. Each head and other network has its own gradient clip."""
        self.actor_inputs = {keys.OBSERVATION: plan.own.observation_size}
        """The keys that the actor reads, with their sizes."""
        self.build()

    @classmethod
    def lacks(cls, agents: Mapping[str, int], team: str) -> bool:
        """Whether `team` is without what the method `needs`, in a task whose teams have these sizes."""
        teammates, opponents = agents[team] - 1, sum(agents.values()) - agents[team]
        present = {"opponent": opponents, "teammate": teammates, "other agent": opponents + teammates}
        return cls.needs is not None and not present[cls.needs]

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
