"""A method for tom-bench. After each edit, run `tom-bench check my_method.py`."""

from pydantic import Field
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule
from torch import Tensor, nn

from tom_bench import FirstOrder, keys
from tom_bench.methods.base import Rollout


class MyMethod(FirstOrder):  # FirstOrder brings the belief heads. Subclass Method to go without them.
    name = "my_method"
    description = "The actor also reads a code that is trained to predict how the observation will change"

    class Options(FirstOrder.Options):
        prediction_weight: float = Field(0.5, ge=0, description="Weight of the auxiliary loss")

    def build(self) -> None:
        super().build()
        size = self.plan.own.observation_size
        # A head runs before the actor, on each agent's own observation.
        encoder = nn.Sequential(nn.Linear(size, 32), nn.LayerNorm(32), nn.ReLU())
        self.heads["code"] = TensorDictModule(encoder, [keys.OBSERVATION], ["code"])
        self.actor_inputs["code"] = 32
        # Any other network that the method keeps is optimised too.
        self.decoder = nn.Linear(32, size)

    def targets(self, rollout: Rollout) -> dict[str, Tensor]:
        own = rollout[self.plan.team]
        seen = own[keys.OBSERVATION]  # [runs, time, envs, agents, size]
        has_next = ~own[keys.DONE]
        has_next[:, -1] = False
        return {"change": seen.roll(-1, 1) - seen, "has_next": has_next.unsqueeze(-1)}

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        error = (self.decoder(batch["code"]) - batch["change"]).square().mean(-1) * batch["has_next"]
        # Terms whose names start with loss_ are minimised, and any others are only logged.
        return super().losses(batch) | {"loss_change": self.options.prediction_weight * error.mean()}
