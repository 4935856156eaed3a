"""The negative control for `nested_beliefs`: a second network and a supervised loss, but no beliefs."""

import torch
from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.methods.base import Method, Rollout
from tom_bench.models.heads import Blueprint, Network

PREDICTION, FORECAST = "prediction", "forecast"
NEXT_OBSERVATION, HAS_NEXT = "next_observation", "has_next"


class ForecastHead(Network):
    """The agent's next observation. The actor reads it detached, as it would a belief."""

    def __init__(self, plan: Blueprint) -> None:
        size = plan.own.observation_size
        super().__init__(plan, {keys.OBSERVATION: size}, PREDICTION, size, gain=0.1)
        self.out_keys = [PREDICTION, FORECAST]

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        prediction = self.compute(data)
        return data.update({PREDICTION: prediction, FORECAST: prediction.detach()})


class AuxiliaryControl(Method):
    name = "auxiliary_control"
    description = "A head of the size of nested_beliefs' that predicts the next observation, for the actor"

    def build(self) -> None:
        self.heads["forecast"] = ForecastHead(self.plan)
        self.actor_inputs[FORECAST] = self.plan.own.observation_size

    def targets(self, rollout: Rollout) -> dict[str, Tensor]:
        own = rollout[self.plan.team]
        # The frame after an episode's last belongs to another episode, and none follows the rollout's last.
        has_next = torch.cat([~own[keys.DONE][:, :-1], torch.zeros_like(own[keys.DONE][:, :1])], 1)
        return {NEXT_OBSERVATION: own[keys.OBSERVATION].roll(-1, 1), HAS_NEXT: has_next.unsqueeze(-1)}

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        error = (batch[PREDICTION] - batch[NEXT_OBSERVATION]).square().mean(-1)
        return {"loss_forecast": self.mean(error * batch[HAS_NEXT])}
