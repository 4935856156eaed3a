"""The negative control for `nested_beliefs`: a second network and a supervised loss, but no beliefs."""

from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.methods.base import Method, Rollout, has_next
from tom_bench.models.heads import ShieldedHead

PREDICTION, FORECAST = "prediction", "forecast"
NEXT_OBSERVATION, HAS_NEXT = "next_observation", "has_next"


class AuxiliaryControl(Method):
    name = "auxiliary_control"
    description = "A head of the size of nested_beliefs' that predicts the next observation, for the actor"

    def build(self) -> None:
        size = self.plan.own.observation_size
        self.heads["forecast"] = ShieldedHead(self.plan, PREDICTION, FORECAST, size, gain=0.1)
        self.actor_inputs[FORECAST] = size

    def targets(self, rollout: Rollout) -> dict[str, Tensor]:
        own = rollout[self.plan.team]
        return {NEXT_OBSERVATION: own[keys.OBSERVATION].roll(-1, 1), HAS_NEXT: has_next(own)}

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        error = (batch[PREDICTION] - batch[NEXT_OBSERVATION]).square().mean(-1)
        return {"loss_forecast": self.mean(error * batch[HAS_NEXT])}
