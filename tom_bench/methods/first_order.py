"""§3.1: an actor that reads supervised beliefs, and a residual that is kept free of them."""

from pydantic import Field
from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.config.settings import Settings
from tom_bench.envs.beliefs import BeliefSpace
from tom_bench.methods.base import Method
from tom_bench.methods.club import Variational
from tom_bench.models.heads import BeliefHead, ResidualHead


def belief_loss(space: BeliefSpace, logits: Tensor, truth: Tensor) -> Tensor:
    """Eq. 1, summed over the task's beliefs. [..., size] -> [...]."""
    return space.loss(logits, truth)


class Bottleneck(Method):
    name = "bottleneck"
    description = "The actor reads the beliefs and nothing else (Koh et al., 2020)"
    has_beliefs = True

    class Options(Settings):
        belief_weight: float = Field(1.0, ge=0, description="β of Eq. 6")

    def build(self) -> None:
        self.heads["belief"] = BeliefHead(self.plan)
        self.actor_inputs = {keys.BELIEF: self.plan.beliefs.size}

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        loss = belief_loss(self.plan.beliefs, batch[keys.BELIEF_LOGITS], batch[keys.TRUTH])
        return {"loss_belief": self.options.belief_weight * self.mean(loss)}


class FreeResidual(Bottleneck):
    name = "free_residual"
    description = "Beliefs and a residual, with no information penalty"

    class Options(Bottleneck.Options):
        residual_size: int = Field(16, ge=1, le=1_024, description="Size of the residual z")

    def build(self) -> None:
        super().build()
        self.heads["residual"] = ResidualHead(self.plan, self.options.residual_size)
        self.actor_inputs[keys.RESIDUAL] = self.options.residual_size


class FirstOrder(FreeResidual):
    name = "first_order"
    description = "Beliefs, and a residual under the CLUB penalty"

    class Options(FreeResidual.Options):
        residual_weight: float = Field(0.01, ge=0, description="γ of Eq. 6")

    def build(self) -> None:
        super().build()
        self.helpers["q"] = Variational(self.plan.runs, self.plan.beliefs.size, self.options.residual_size)

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        fit, bound = self.helpers["q"](batch[keys.BELIEF], batch[keys.RESIDUAL])
        return super().losses(batch) | {
            "loss_variational": fit,
            "loss_residual": self.options.residual_weight * bound,
            "information_bound": bound,
        }
