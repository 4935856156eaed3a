"""The nearest rival: a reward for influence on the others' next actions (Jaques et al., 2019)."""

import torch
from pydantic import Field
from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.envs.actions import one_hot
from tom_bench.envs.beliefs import join, log_softmax
from tom_bench.errors import UsageError
from tom_bench.methods.base import Rollout, has_next, over_others
from tom_bench.methods.first_order import FirstOrder
from tom_bench.models.distributions import distribution, pick
from tom_bench.models.layers import MLP, scale

NEXT_ACTIONS, HAS_NEXT = "next_actions", "has_next"


def influence(given_action: Tensor, marginal: Tensor) -> Tensor:
    """KL(p(theirs | my action) ‖ p(theirs)), from the first's log and the second. [..., actions] -> [...]."""
    return (given_action.exp() * (given_action - marginal.clamp_min(1e-12).log())).sum(-1)


class SocialInfluence(FirstOrder):
    """Each agent learns a model of the others' next actions from its own observation and action."""

    name = "social_influence"
    description = "First-order beliefs, and a reward for influence on the others' next actions"

    class Options(FirstOrder.Options):
        intrinsic_weight: float = Field(0.5, ge=0, description="Weight of the influence reward")

    def build(self) -> None:
        super().build()
        plan, teams = self.plan, self.plan.layout.teams
        if any(team.actions.continuous for team in teams.values()):
            raise UsageError("social_influence needs discrete actions.")
        self.sizes = [team.actions.size for team in teams.values() for _ in range(team.agents)]
        inputs = plan.own.observation_size + plan.own.actions.size
        self.helpers["others"] = MLP(plan.runs, [inputs, plan.width, plan.width, sum(self.sizes)], gain=0.1)

    def _predict(self, own: TensorDictBase, action: Tensor) -> list[Tensor]:
        """For each of the K agents, [..., agents, its actions]: the log-probabilities of its next action."""
        logits = self.helpers["others"](
            join([own[keys.OBSERVATION], one_hot(action, self.plan.own.actions.size)])
        )
        return [log_softmax(part) for part in logits.split(self.sizes, -1)]

    def targets(self, rollout: Rollout) -> dict[str, Tensor]:
        actions = torch.cat([team[keys.ACTION] for team in rollout.values()], -1)
        return {NEXT_ACTIONS: actions.roll(-1, 1), HAS_NEXT: has_next(rollout[self.plan.team])}

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        errors = [
            -pick(predicted, action.unsqueeze(-1))
            for predicted, action in zip(
                self._predict(batch, batch[keys.ACTION]), batch[NEXT_ACTIONS].unbind(-1), strict=True
            )
        ]
        error = over_others(self.plan, errors) * batch[HAS_NEXT]
        return super().losses(batch) | {"loss_others": self.mean(error)}

    def intrinsic_reward(self, rollout: Rollout) -> Tensor:
        own, space = rollout[self.plan.team], self.plan.own.actions
        policy, taken = distribution(own[keys.LOGITS], space), own[keys.ACTION]
        marginals: list[Tensor | int] = [0] * len(self.sizes)
        for action in range(space.size):
            instead = torch.full_like(taken, action)
            chance = policy.log_prob(instead).exp().unsqueeze(-1)
            predictions = self._predict(own, instead)
            marginals = [total + chance * p.exp() for total, p in zip(marginals, predictions, strict=True)]
        influences = list(map(influence, self._predict(own, taken), marginals))  # type: ignore[arg-type]
        reward = over_others(self.plan, influences) * ~own[keys.DONE].unsqueeze(-1)
        return scale(reward, self.options.intrinsic_weight)
