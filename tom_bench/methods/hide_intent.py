"""Hiding intentions by information regularisation (Strouse et al., 2018).

What an agent's actions give away is I(action; goal | state) = E KL(π(· | goal, state) ‖ π₀(· | state)), where
π₀ is the policy averaged over goals. Here the state is what the opponent sees, and the goal is all the rest.
"""

from pydantic import Field
from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.config.settings import Settings
from tom_bench.methods.base import Method, Rollout
from tom_bench.models.distributions import distribution, logits_size, only_legal
from tom_bench.models.layers import MLP, scale

OPPONENTS_VIEW = "opponents_view"  # [size]: the opposing agents' observations, side by side


class HideIntent(Method):
    name = "hide_intent"
    description = "Pays for whatever its actions reveal beyond what the opponent sees (Strouse et al., 2018)"
    needs = "opponent"

    class Options(Settings):
        information_weight: float = Field(1.0, ge=0, description="-β: the price of each nat that is revealed")

    def build(self) -> None:
        plan = self.plan
        [(self.opponent, theirs)] = (each for each in plan.layout.teams.items() if each[0] != plan.team)
        inputs, outputs = theirs.agents * theirs.observation_size, logits_size(plan.own.actions)
        sizes = [inputs, plan.width, plan.width, plan.own.agents * outputs]
        self.helpers["base_policy"] = MLP(plan.runs, sizes, gain=0.01)

    def base_logits(self, view: Tensor) -> Tensor:
        """π₀: [..., size] -> [..., agents, logits]."""
        return self.helpers["base_policy"](view).unflatten(-1, (self.plan.own.agents, -1))

    def information(self, logits: Tensor, base_logits: Tensor, data: TensorDictBase) -> Tensor:
        """[..., agents]: KL(π ‖ π₀), in nats."""
        space, legal = self.plan.own.actions, data.get(keys.LEGAL, None)
        base = distribution(only_legal(base_logits, space, legal), space, legal)
        return distribution(logits, space, legal).divergence(base)

    def targets(self, rollout: Rollout) -> dict[str, Tensor]:
        return {OPPONENTS_VIEW: rollout[self.opponent][keys.OBSERVATION].flatten(-2)}

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        """The gradient's first part: the policy moves towards π₀ in the states that it visited."""
        logits, base = batch[keys.LOGITS], self.base_logits(batch[OPPONENTS_VIEW])
        revealed = self.mean(self.information(logits, base.detach(), batch))
        return {
            # The best π₀ under this loss is the policy's mean over what the opponent cannot see.
            "loss_base_policy": self.mean(self.information(logits.detach(), base, batch)),
            "loss_information": self.options.information_weight * revealed,
        }

    def intrinsic_reward(self, rollout: Rollout) -> Tensor:
        """The second part: it avoids the states in which it would reveal much."""
        own, base = rollout[self.plan.team], self.base_logits(self.targets(rollout)[OPPONENTS_VIEW])
        return -scale(self.information(own[keys.LOGITS], base, own), self.options.information_weight)
