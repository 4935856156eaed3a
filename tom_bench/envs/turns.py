"""Games in which one player moves at a time, while the others wait."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.envs.canvas import BLUE, GREY, RED, Canvas
from tom_bench.envs.games import Game
from tom_bench.envs.symmetries import Symmetry, relabelled

NO_MOVE = -1


class TurnGame(Game):
    """Whoever waits has only action 0, which does nothing. Seats are numbered in the order of `players`."""

    move_names: ClassVar[Sequence[str]] = ()
    """The actions' names, for the drawing."""
    moves: Tensor
    """[batch, max_steps]: the episode's moves so far, and then -1."""
    movers: Tensor
    """[batch, max_steps]: the seats that made them, and then -1."""

    def turn(self) -> Tensor:
        """[batch]: the seat that moves next. By default, each in order."""
        return self.t % len(self.world.agents)

    def allowed(self, agent: Agent) -> Tensor | None:
        """[batch, actions] booleans: what `agent` may do if it is its turn. None allows everything."""
        return None

    def holding(self, seat: int) -> str:
        """For the drawing: the card that this seat holds in environment 0."""
        return ""

    def seat(self, agent: Agent) -> int:
        return self.world.agents.index(agent)

    def shuffled(self, cards: int) -> Tensor:
        """[batch, cards]: the numbers below `cards`, in a random order for each environment."""
        return torch.rand(self.world.batch_dim, cards, device=self.world.device).argsort(dim=1, stable=True)

    @property
    def move(self) -> Tensor:
        """[batch]: the latest move, or -1 before the first."""
        return self._latest(self.moves)

    @property
    def mover(self) -> Tensor:
        """[batch]: the seat that made it."""
        return self._latest(self.movers)

    def _latest(self, history: Tensor) -> Tensor:
        return history.gather(1, (self.t - 1).clamp(0, self.max_steps - 1).unsqueeze(1)).squeeze(1)

    def _its_turn(self, agent: Agent) -> Tensor:
        return (self.turn() == self.seat(agent)) & ~self.done()

    def legal(self, agent: Agent) -> Tensor:
        actions = torch.arange(self.action_space(agent).size, device=self.world.device)
        allowed = self.allowed(agent)
        return torch.where(
            self._its_turn(agent).unsqueeze(1), actions >= 0 if allowed is None else allowed, actions == 0
        )

    def on_turn(self, agents: Sequence[Agent], move: Tensor) -> Tensor:
        """For a script, [batch, agents]: `move` [batch] for the agent whose turn it is, and 0 for others."""
        return torch.stack([torch.where(self._its_turn(agent), move.long(), 0) for agent in agents], 1)

    def env_reset_world_at(self, env_index: int | None) -> None:
        for name in ("moves", "movers"):
            self.assign(name, self.t.new_full((len(self.t), self.max_steps), NO_MOVE), env_index)
        super().env_reset_world_at(env_index)

    def env_process_action(self, agent: Agent) -> None:
        super().env_process_action(agent)
        if agent is self.world.agents[-1]:
            seat = self.turn().unsqueeze(1)
            move = torch.stack(list(self.played.values()), 1).gather(1, seat)
            now = torch.arange(self.max_steps, device=self.world.device) == self.t.unsqueeze(1)
            self.moves, self.movers = torch.where(now, move, self.moves), torch.where(now, seat, self.movers)

    def relabel_action(self, symmetry: Symmetry, agent: Agent, action: Tensor) -> Tensor:
        return torch.where(self._its_turn(agent), super().relabel_action(symmetry, agent, action), action)

    def relabel(self, symmetry: Symmetry) -> None:
        played, mover = dict(self.played), self.mover
        super().relabel(symmetry)
        for seat, agent in enumerate(self.world.agents):
            self.played[agent.name] = torch.where(mover == seat, self.played[agent.name], played[agent.name])
            renamed = relabelled(self.moves, symmetry.actions.get(agent.name))
            self.moves = torch.where(self.movers == seat, renamed, self.moves)

    def draw(self, canvas: Canvas) -> None:
        """A column for each player: its card, its latest moves, and at the end its reward."""
        agents, over = self.world.agents, bool(self.done()[0])
        history = list(zip(self.movers[0].tolist(), self.moves[0].tolist(), strict=True))[: int(self.t[0])]
        rewards = torch.cat([earned[0] for earned in self.earned.values()]).tolist()
        for seat, agent in enumerate(agents):
            at, colour = (0.9 * (seat - (len(agents) - 1) / 2), 0.0), RED if agent.adversary else BLUE
            canvas.text(at, agent.name, colour, above=0.32)
            canvas.box(at, 0.32, 0.44, colour, filled=False)
            canvas.text(at, self.holding(seat))
            for row, (mover, move) in enumerate(history[-8:]):
                if mover == seat:
                    name = self.move_names[move] if self.move_names else f"action {move}"
                    canvas.text(at, name, above=-0.34 - 0.11 * row)
            if over:
                canvas.text(at, f"reward {rewards[seat] + 0:+g}", GREY, above=0.45)
        canvas.caption = "the game is over" if over else f"{agents[int(self.turn()[0])].name} to move"
