"""Local information agent modelling (Papoudakis et al., 2021).

An encoder turns an agent's own history into an embedding z. In training, a decoder must recover from z what
every other agent now sees and does. The actor reads z, but only the decoder's loss trains the encoder.
"""

from pydantic import Field
from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.config.settings import Settings
from tom_bench.methods.base import Method, Rollout, over_others
from tom_bench.models.distributions import distribution, logits_size
from tom_bench.models.heads import ShieldedHead
from tom_bench.models.layers import MLP
from tom_bench.models.stacked import Gru, Mlp

ENCODING, EMBEDDING = "encoding", "embedding"  # [agents, size]: z, and z detached


class Liam(Method):
    name = "liam"
    description = "Decodes the others' observations and actions from its history (Papoudakis et al., 2021)"
    needs = "other agent"

    class Options(Settings):
        embedding_size: int = Field(20, ge=1, le=1_024, description="Size of the embedding z")

    def build(self) -> None:
        plan, size = self.plan, self.options.embedding_size
        # The encoder reads a history, so it has a memory even if the team's model has none.
        model = Gru if plan.model == Mlp.name else None
        self.heads["encoder"] = ShieldedHead(plan, ENCODING, EMBEDDING, size, model=model)
        self.actor_inputs[EMBEDDING] = size
        teams = plan.layout.teams.values()
        self.sizes = [
            each.observation_size + logits_size(each.actions) for each in teams for _ in range(each.agents)
        ]
        self.helpers["decoder"] = MLP(plan.runs, [size, plan.width, plan.width, sum(self.sizes)], gain=0.1)

    def targets(self, rollout: Rollout) -> dict[str, Tensor]:
        wanted = keys.OBSERVATION, keys.ACTION
        return {f"{team}_{key}": frames[key] for team, frames in rollout.items() for key in wanted}

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        """‖fᵒ(z) - o‖² - log fᵖ(a | z), summed over the other agents."""
        decoded = iter(self.helpers["decoder"](batch[ENCODING]).split(self.sizes, -1))
        squared_errors, surprises = [], []
        for name, team in self.plan.layout.teams.items():
            seen, done = (batch[f"{name}_{key}"].split(1, 3) for key in (keys.OBSERVATION, keys.ACTION))
            for observation, action in zip(seen, done, strict=True):
                guess, logits = next(decoded).split([team.observation_size, logits_size(team.actions)], -1)
                squared_errors.append((guess - observation).square().sum(-1))
                surprises.append(-distribution(logits, team.actions).log_prob(action))
        return {
            "loss_others_observations": self.mean(over_others(self.plan, squared_errors)),
            "loss_others_actions": self.mean(over_others(self.plan, surprises)),
        }
