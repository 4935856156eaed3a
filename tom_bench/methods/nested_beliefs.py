"""Beliefs to any order: one rule, of which Eq. 7 is the case of order 2.

A chain says whose belief a row holds. The empty chain is the agent's own, `(anne,)` is what it thinks that
Anne believes, and `(anne, sally)` is what it thinks that Anne thinks that Sally believes. In logits,

    B[chain + (i,)] = B[chain] + f(x)[chain + (i,)],

so every mind takes another to believe what it does itself, but for a shift that is learned.
"""

import torch
from pydantic import Field
from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.config.settings import Settings
from tom_bench.envs.beliefs import join
from tom_bench.envs.task import Chain
from tom_bench.errors import UsageError
from tom_bench.methods.base import Method, Rollout
from tom_bench.methods.first_order import belief_loss
from tom_bench.methods.second_order import all_beliefs, tom_reward
from tom_bench.models.heads import Blueprint, Network
from tom_bench.models.layers import scale

MOST_OUTPUTS = 16_384


def belief_key(order: int) -> str:
    """[agents, chains * beliefs]: the beliefs of this order, chain after chain, detached."""
    return keys.BELIEF if order == 1 else f"order_{order}"


def logits_key(order: int) -> str:
    return f"{belief_key(order)}_logits"


def target_key(order: int) -> str:
    return f"{belief_key(order)}_target"


def chains_up_to(plan: Blueprint, highest: int) -> dict[int, tuple[Chain, ...]]:
    """By order: the task's own chains where it gives minds, and otherwise chains that start with a learner.

    Every learner has beliefs of order 1, but only teammates are sure to have the higher ones.
    """
    chains: dict[int, tuple[Chain, ...]] = {1: ((),)}
    for order in range(2, highest + 1):
        teams = plan.layout.teams if order == 2 else {plan.team: plan.own}
        learners = [f"{name} {index}" for name, team in teams.items() for index in range(team.agents)]
        of_learners = tuple((learner, *chain) for learner in learners for chain in chains[order - 1])
        chains[order] = plan.layout.minds.get(order, of_learners)
        if (size := sum(map(len, chains.values())) * plan.beliefs.size) > MOST_OUTPUTS:
            raise UsageError(
                f"method.order={highest}: on this task, order {order} needs {size:,} outputs, "
                f"and the most is {MOST_OUTPUTS:,}. Choose a lower order."
            )
    return chains


class NestedHead(Network):
    """One network gives b and every shift f. The actor reads them detached, so no reward trains it (§3.3).

    The holder's logits are not detached. If they were, each shift would have to chase and cancel a belief
    that grows ever more certain, and it would learn several times more slowly.
    """

    def __init__(self, plan: Blueprint, chains: dict[int, tuple[Chain, ...]]) -> None:
        size = sum(map(len, chains.values())) * plan.beliefs.size
        inputs = {keys.OBSERVATION: plan.own.observation_size}
        super().__init__(plan, inputs, keys.BELIEF_LOGITS, size, gain=0.1)
        self.beliefs, self.chains = plan.beliefs, chains
        self.out_keys = [key(order) for order in chains for key in (logits_key, belief_key)]

    def forward(self, data: TensorDictBase) -> TensorDictBase:
        size = self.beliefs.size
        shifts = self.compute(data).split([len(chains) * size for chains in self.chains.values()], -1)
        rows: dict[Chain, Tensor] = {}
        for (order, chains), logits in zip(self.chains.items(), shifts, strict=True):
            if order > 1:
                logits = logits + join([rows[_holder(chain, rows)] for chain in chains])
            rows |= zip(chains, logits.split(size, -1), strict=True)
            data[logits_key(order)] = logits
            data[belief_key(order)] = self.beliefs.from_logits(
                logits.detach().unflatten(-1, (-1, size))
            ).flatten(-2)
        return data


def _holder(chain: Chain, known: dict[Chain, Tensor]) -> Chain:
    """The mind that holds this chain's belief: the chain less its last name, or as much of it as is known."""
    return next(chain[:length] for length in reversed(range(len(chain))) if chain[:length] in known)


class NestedBeliefs(Method):
    name = "nested_beliefs"
    description = "Beliefs up to any order, taught by minds or by the others' heads, and read by the actor"
    has_beliefs = True
    reads_others_beliefs = True

    class Options(Settings):
        order: int = Field(2, ge=1, le=8, description="The highest order of belief; 1 is about the world")
        intrinsic_weight: float = Field(0.0, ge=0, description="λ of Eq. 9, for every order from 2 up")

    def build(self) -> None:
        chains = chains_up_to(self.plan, self.options.order)
        self.heads["belief"] = NestedHead(self.plan, chains)
        for order, rows in chains.items():
            self.actor_inputs[belief_key(order)] = len(rows) * self.plan.beliefs.size

    @property
    def higher_orders(self) -> range:
        return range(2, self.options.order + 1)

    def teacher(self, rollout: Rollout, order: int) -> Tensor:
        """[..., 1, chains * size]: what the minds at the start of this order's chains really hold."""
        own = rollout[self.plan.team]
        if order in self.plan.layout.minds:
            return own[keys.minds(order)]
        return all_beliefs(rollout) if order == 2 else own[belief_key(order - 1)].flatten(-2).unsqueeze(-2)

    def targets(self, rollout: Rollout) -> dict[str, Tensor]:
        return {target_key(order): self.teacher(rollout, order) for order in self.higher_orders}

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        space = self.plan.beliefs
        terms = {"loss_belief": self.mean(belief_loss(space, batch[keys.BELIEF_LOGITS], batch[keys.TRUTH]))}
        for order in self.higher_orders:
            fit = tom_reward(space, batch[logits_key(order)], batch[target_key(order)])
            terms[f"loss_order_{order}"] = -self.mean(fit)
        return terms

    def intrinsic_reward(self, rollout: Rollout) -> Tensor:
        own = rollout[self.plan.team]
        reward = torch.zeros_like(own[keys.REWARD])
        for order in self.higher_orders:
            reward = reward + tom_reward(
                self.plan.beliefs, own[logits_key(order)], self.teacher(rollout, order)
            )
        return scale(reward, self.options.intrinsic_weight)
