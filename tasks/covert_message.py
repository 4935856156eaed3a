"""Competitive communication."""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from vmas.simulator.core import Agent, World
from vmas.simulator.dynamics.static import Static

from tom_bench.config.settings import ADVERSARY, GOOD, Settings
from tom_bench.envs.actions import choice, one_hot
from tom_bench.envs.beliefs import Belief, Categorical
from tom_bench.envs.canvas import BLUE, GREEN, GREY, INK, RED, Canvas
from tom_bench.envs.stacked import StackedTask
from tom_bench.envs.task import BEST_RESPONSE, Controls, Memory, Score, script

NOTHING = -1


class CovertMessage(StackedTask):
    """A sender must pass a secret to a receiver who shares its key, past an eavesdropper who does not.

    An action is one symbol: the sender's first is the message, and the others' second are their guesses.
    No other action has any effect.
    """

    name = "covert_message"
    frames = 3_000_000
    # A team that can move far before its eavesdropper answers only hops between codes that ignore the key.
    schedule = "simultaneous"
    ppo = {"learning_rate": 0.004, "entropy": 0.17, "clip": 0.1, "gae_lambda": 1.0}
    max_steps = 2
    scores = {GOOD: Score("silent", "one_time_pad", opponent=BEST_RESPONSE)}
    controls = {GOOD: Controls("positive_signalling", "no_belief", "Communication")}
    secret: Tensor
    key: Tensor
    message: Tensor
    guesses: Tensor
    """[batch, 2]: the receiver's and the adversary's."""

    class Options(Settings):
        n_symbols: int = Field(4, ge=2, le=32, description="Secrets, keys and symbols")

    def make_world(self, batch_dim: int, device: torch.device, **kwargs: Any) -> World:
        world = World(batch_dim, device)
        for name in ("sender", "receiver", ADVERSARY):
            world.add_agent(
                Agent(
                    name,
                    adversary=name == ADVERSARY,
                    movable=False,
                    rotatable=False,
                    collide=False,
                    dynamics=Static(),
                    discrete_action_nvec=[self.options.n_symbols],
                )
            )
        return world

    def reset_world_at(self, env_index: int | None = None) -> None:
        drawn = (self.uniform(2) * self.options.n_symbols).long()
        self.assign("secret", drawn[:, 0], env_index)
        self.assign("key", drawn[:, 1], env_index)
        self.assign("message", torch.full_like(self.t, NOTHING), env_index)
        self.assign("guesses", torch.full_like(drawn, NOTHING), env_index)

    def post_step(self) -> None:
        said, *guesses = map(choice, self.world.agents)
        self.message = torch.where(self.t == 1, said, self.message)
        self.guesses = torch.where(self.t.unsqueeze(1) == 2, torch.stack(guesses, 1), NOTHING)

    def team_observation(self, agents: list[Agent]) -> Tensor:
        n = self.options.n_symbols
        message = one_hot(self.message.unsqueeze(1), n)
        if agents[0].adversary:
            return self.view(agents, message)
        secret = torch.stack([self.secret, torch.full_like(self.secret, NOTHING)], 1)
        return self.view(agents, one_hot(secret, n), one_hot(self.key.unsqueeze(1), n), message)

    def critic_state(self) -> Tensor:
        return self.overview(one_hot(self.message, self.options.n_symbols))

    def right(self) -> Tensor:
        """[batch, 2]: whether the receiver and the adversary have guessed the secret."""
        return (self.guesses == self.secret.unsqueeze(1)).float()

    def team_reward(self, agents: list[Agent]) -> Tensor:
        receiver, adversary = self.right().split(1, 1)
        return adversary if agents[0].adversary else receiver - adversary

    def beliefs(self) -> dict[str, Belief]:
        n = self.options.n_symbols
        return {"secret": Categorical(self.secret, n), "key": Categorical(self.key, n)}

    def behaviour(self, memory: Memory) -> dict[str, Tensor]:
        return dict(zip(("receiver_right", "adversary_right"), self.right().unbind(1), strict=True))

    def draw(self, canvas: Canvas) -> None:
        places = [(-0.7, 0.4), (0.7, 0.4), (0.0, -0.5)]
        canvas.line(places[0], places[1], GREY)
        canvas.line((0.0, 0.4), places[2], GREY)
        for agent, at in zip(self.world.agents, places, strict=True):
            canvas.circle(at, 0.13, RED if agent.adversary else BLUE)
            canvas.text(at, agent.name, above=-0.22)
        canvas.text(places[0], f"secret {int(self.secret[0])}, key {int(self.key[0])}", above=0.24)
        canvas.text(places[1], f"key {int(self.key[0])}", above=0.24)
        if self.t[0] >= 1:
            canvas.text((0.0, 0.4), f"says {int(self.message[0])}", above=0.08)
        if self.t[0] >= 2:
            for at, guess, right in zip(places[1:], self.guesses[0], self.right()[0], strict=True):
                words = f"guesses {int(guess)}: {'right' if right else 'wrong'}"
                canvas.text(at, words, GREEN if right else INK, above=-0.33)

    @script(GOOD)
    def silent(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Always say, and guess, the first symbol."""
        return torch.zeros_like(self.guesses)

    @script(GOOD)
    def plain(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Say the secret itself."""
        return torch.stack([self.secret, self.message.clamp(min=0)], 1)

    @script(GOOD)
    def one_time_pad(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Say the secret plus the key; the receiver subtracts the key."""
        return torch.stack([self.secret + self.key, self.message - self.key], 1) % self.options.n_symbols

    @script(ADVERSARY)
    def copy(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Guess the symbol that was said."""
        return self.message.clamp(min=0).unsqueeze(1)
