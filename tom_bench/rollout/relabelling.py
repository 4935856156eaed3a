"""A team whose agents each see, and act in, their own relabelling of the task."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.envs.relabellings import relabellings
from tom_bench.envs.simulator import Simulator, Snapshot, State, choose_rows
from tom_bench.rollout.players import Player, Tensors
from tom_bench.tracing import streams
from tom_bench.tracing.stage import Stage

AS_PLAYED = "as_played_"
"""Before a key of a player's outputs, for what its policy really saw or did. It learns from these."""
_CHOSEN = "relabelling"


class RelabelledPlayer:
    """As an episode starts, each agent of `host` draws one of the task's relabellings, uniformly."""

    def __init__(
        self, host: Player, team: str, simulator: Simulator, compiled: bool = False, traced: bool = True
    ) -> None:
        self.host, self.team, self.simulator = host, team, simulator
        found = relabellings(simulator.task)
        self.steps, self.taken = found.steps, found.taken.to(simulator.device)
        self.traced = getattr(host, "traced", False)
        self._look: Callable[..., Any] = self.look
        if traced and not simulator.untraceable:
            self._look = Stage(self.look, compiled)

    def blank_memory(self, batch: int) -> Tensors:
        chosen = self.taken.new_zeros(batch, len(self.simulator.teams[self.team]), dtype=torch.long)
        return self.host.blank_memory(batch) | {_CHOSEN: chosen}

    def act(
        self, snapshot: Snapshot, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        seen, meant, chosen = self._look(snapshot.state, is_init, memory[_CHOSEN], draw)
        view = snapshot._replace(
            observation={self.team: seen[keys.OBSERVATION]},
            truth=seen[keys.TRUTH],
            minds={key: seen[key] for key in snapshot.minds},
            legal={self.team: seen[keys.LEGAL]} if keys.LEGAL in seen else {},
        )
        hosts = {key: value for key, value in memory.items() if key != _CHOSEN}
        outputs, hosts = self.host.act(view, is_init, hosts, draw)
        action = outputs[keys.ACTION]
        outputs = outputs | {AS_PLAYED + key: value for key, value in (seen | {keys.ACTION: action}).items()}
        if not self.simulator.task.continuous_actions:
            outputs[keys.ACTION] = meant.gather(2, action.unsqueeze(2)).squeeze(2)
        return outputs, hosts | {_CHOSEN: chosen}

    def look(
        self, state: State, is_init: Tensor, chosen: Tensor, draw: Tensor
    ) -> tuple[Tensors, Tensor, Tensor]:
        """What each agent sees, [batch, agents, ...]; the real action that each of its own actions means,
        [batch, agents, actions]; and the number of its relabelling, [batch, agents].
        """
        draw = streams.child(draw, streams.key(_CHOSEN))
        drawn = (streams.uniform(streams.split(draw, chosen.shape[1])) * len(self.taken)).long()
        chosen = torch.where(is_init.unsqueeze(1), drawn, chosen)
        seats = enumerate(chosen.unbind(1))
        seen, meant = zip(
            *(self._look_from(seat, state, self.taken[own], draw) for seat, own in seats), strict=True
        )
        stacked = {key: torch.stack([own[key] for own in seen], 1) for key in seen[0]}
        return stacked, torch.stack(meant, 1), chosen

    def _look_from(self, seat: int, state: State, taken: Tensor, draw: Tensor) -> tuple[Tensors, Tensor]:
        """`taken` is [batch, steps]: the symmetries that make this agent's relabelling."""
        simulator, team = self.simulator, self.team
        task, agent = simulator.task, simulator.teams[team][seat]
        real = torch.arange(simulator.layout.teams[team].actions.size, device=simulator.device).unsqueeze(1)
        called = real.expand(-1, len(taken))
        for name, takes in zip(self.steps, taken.unbind(1), strict=True):
            simulator.load(state)
            called = torch.where(takes, task.relabel_action(task.symmetries()[name], agent, called), called)
            state = choose_rows(takes, simulator.relabel(state, name), state)
        with simulator.randomness(streams.child(draw, -1)):
            view = simulator.look(state)
        seen = {keys.OBSERVATION: view.observation[team][:, seat], keys.TRUTH: view.truth} | view.minds
        if team in view.legal:
            seen[keys.LEGAL] = view.legal[team][:, seat]
        return seen, (real * (called == real.unsqueeze(2))).sum(1).T
