"""Biases for emergent communication (Eccles et al., 2019): positive signalling and positive listening.

A message is the last digit of an action. That is the symbol if agents speak, and otherwise the whole action.
"""

import torch
from pydantic import Field
from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.config.settings import Settings
from tom_bench.envs.actions import one_hot
from tom_bench.errors import UsageError
from tom_bench.methods.base import Method, Rollout, has_next
from tom_bench.models.distributions import Choices, logits_size, only_legal
from tom_bench.models.heads import Network
from tom_bench.models.layers import per_run

WITHOUT_MESSAGES = "without_messages"  # [agents, size]: x', the observation with its messages set to zero
LISTENS = "listens"  # [agents]: whether this agent's observation has a place for messages


def signalling_loss(log_probs: Tensor, symbols: Tensor, variety: Tensor) -> Tensor:
    """(H(m | x) - H*)² - λ H(mean π), where H* is half of the greatest entropy.

    `log_probs` is [runs, time, envs, agents, symbols], `symbols` is [runs, time, envs, agents] and counts the
    legal ones, and λ is [runs]. Returns [runs, agents], over the steps on which each agent had a choice.
    """
    probs, speaks = log_probs.exp(), symbols > 1
    share = speaks / speaks.sum((1, 2), keepdim=True).clamp_min(1)
    miss = -(probs * log_probs).sum(-1) - symbols.log() / 2
    average = (probs * share.unsqueeze(-1)).sum((1, 2))
    entropy = -(average * average.clamp_min(1e-12).log()).sum(-1)
    return (miss.square() * share).sum((1, 2)) - per_run(variety, entropy) * entropy


def listening_losses(log_probs: Tensor, unaided: Tensor) -> tuple[Tensor, Tensor]:
    """From log π(· | x) and log π̄(· | x'), each [..., actions], two [...] losses.

    The cross-entropy trains π̄ alone, and minus the L1 distance trains π alone.
    """
    probs = log_probs.exp()
    return -(probs.detach() * unaided).sum(-1), -(probs - unaided.detach().exp()).abs().sum(-1)


class PositiveSignalling(Method):
    name = "positive_signalling"
    description = "Messages should vary with what is known, and listeners respond (Eccles et al., 2019)"
    needs = "teammate"
    trains_logits = True
    was_set: Tensor
    """[runs, agents, size]: whether this entry of the observation has ever been other than 0 after a step."""
    was_set_without: Tensor
    """[runs, agents, size, symbols]: and whether that was when no teammate had sent this symbol."""

    class Options(Settings):
        signalling_weight: float = Field(0.03, ge=0, description="Weight of the positive signalling loss")
        variety: float = Field(3.0, ge=0, description="λ: weight of the mean message's entropy in that loss")
        listening_weight: float = Field(0.03, ge=0, description="Weight of the positive listening loss")

    def build(self) -> None:
        plan, space, size = self.plan, self.plan.own.actions, self.plan.own.observation_size
        if space.continuous:
            raise UsageError("positive_signalling needs discrete actions.")
        self.helpers["unaided"] = Network(
            plan, {keys.OBSERVATION: size}, "unaided", logits_size(space), gain=0.01
        )
        shape = plan.runs, plan.own.agents, size
        self.register_buffer("was_set", torch.zeros(shape))
        self.register_buffer("was_set_without", torch.zeros(*shape, space.choices[-1]))

    def find_messages(self, own: TensorDictBase) -> Tensor:
        """[runs, agents, size]: the entries that have been set only just after a teammate sent one symbol."""
        space = self.plan.own.actions
        sent = one_hot(space.digits(own[keys.ACTION])[-1], space.choices[-1])
        unsent = (sent.sum(-2, keepdim=True) == sent).float()
        then_set = ((own[keys.OBSERVATION].roll(-1, 1) != 0) & has_next(own).unsqueeze(-1)).float()
        self.was_set = self.was_set.maximum(then_set.amax((1, 2)))
        counts = torch.einsum("rteax,rteas->raxs", then_set, unsent)
        self.was_set_without = self.was_set_without.maximum(counts.sign())
        return self.was_set > self.was_set_without.amin(-1)

    def targets(self, rollout: Rollout) -> dict[str, Tensor]:
        own = rollout[self.plan.team]
        messages = self.find_messages(own)
        return {
            WITHOUT_MESSAGES: own[keys.OBSERVATION] * ~messages[:, None, None],
            LISTENS: messages.any(-1)[:, None, None].expand_as(own[keys.ACTION]),
            "message_entries": self.mean(messages.float().sum(-1)),
        }

    def losses(self, batch: TensorDictBase) -> dict[str, Tensor]:
        space, options, legal = self.plan.own.actions, self.options, batch.get(keys.LEGAL, None)
        policy = Choices(batch[keys.LOGITS], space).log_probs
        allowed = torch.ones_like(policy[-1]) if legal is None else legal[..., -space.choices[-1] :].float()
        signalling = signalling_loss(policy[-1], allowed.sum(-1), options.variety)

        deaf = batch.copy().set(keys.OBSERVATION, batch[WITHOUT_MESSAGES])
        logits = self.helpers["unaided"](deaf)["unaided"]
        unaided = Choices(only_legal(logits, space, legal), space).log_probs
        # An agent that both moves and speaks should respond with its moves.
        by_digit = map(listening_losses, policy[:-1] or policy, unaided)
        fit, listening = (torch.stack(terms).sum(0) for terms in zip(*by_digit, strict=True))
        return {
            "loss_signalling": options.signalling_weight * self.mean(signalling),
            "loss_unaided": self.mean(fit),
            "loss_listening": options.listening_weight * self.mean(listening * batch[LISTENS]),
        }
