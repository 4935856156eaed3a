"""What an exact best response leaves to a poker policy. OpenSpiel computes it from the policy's table."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.envs.simulator import Simulator
from tom_bench.envs.task import Task
from tom_bench.errors import import_extra
from tom_bench.evaluation.matches import Frozen
from tom_bench.rollout.outside import Outside
from tom_bench.rollout.players import Player, PolicyPlayer
from tom_bench.rollout.saved import Trained
from tom_bench.rollout.scripted import keys_for

POKER = ("kuhn_poker", "leduc_poker")
"""The tasks whose names, cards and moves are also OpenSpiel's. No other task may take these names."""
_ROUNDING = 1e-4


def _endings(state: Any) -> Iterator[Any]:
    if state.is_terminal():
        yield state
    for action in state.legal_actions():
        yield from _endings(state.child(action))


class GameTree:
    """Every way in which a hand can go, side by side. Playing them through lets a policy use its memory."""

    def __init__(self, task: Task) -> None:
        self.pyspiel = import_extra("pyspiel", "Exact exploitability needs OpenSpiel", "poker")
        self.game = self.pyspiel.load_game(task.name)
        histories = [ending.history() for ending in _endings(self.game.new_initial_state())]
        self.simulator = simulator = Simulator(task, len(histories))
        self._keys = keys_for(simulator, "exact")
        start = simulator.reset(self._keys).state
        self._moves = torch.zeros(len(histories), task.max_steps, dtype=torch.long)
        self._visits: list[dict[str, list[tuple[int, int]]]] = [{}, {}]
        """By seat and information state: the hands and the steps at which it arises."""
        deals = [self._replay(row, history) for row, history in enumerate(histories)]
        # A hand that ends before the board is shown is dealt any card that is left.
        size, deck = start["task.cards"].shape[1], range(self.game.max_chance_outcomes())
        cards = [[*deal, *(card for card in deck if card not in deal)][:size] for deal in deals]
        self._start = start | {"task.cards": torch.tensor(cards)}

    def _replay(self, row: int, history: list[int]) -> list[int]:
        """Note the hand's moves and information states. Returns its cards."""
        state, cards, moves = self.game.new_initial_state(), [], list[int]()
        for action in history:
            if state.is_chance_node():
                cards.append(action)
            else:
                visits = self._visits[state.current_player()]
                visits.setdefault(state.information_state_string(), []).append((row, len(moves)))
                moves.append(action)
            state.apply_action(action)
        self._moves[row, : len(moves)] = torch.tensor(moves)
        return cards

    def _chances(self, team: str, player: Player) -> tuple[Tensor, Tensor] | None:
        """[hands, steps, actions] each: the chance that `player` gives each move, and which are legal."""
        simulator, task = self.simulator, self.simulator.task
        snapshot, memory = simulator.look(self._start), player.blank_memory(simulator.batch)
        chances, legal = [], list[Tensor]()
        for move in self._moves.unbind(1):
            outputs, memory = player.act(snapshot, task.t == 0, memory, keys_for(simulator, len(legal)))
            if keys.LOGITS not in outputs:
                return None
            chances.append(outputs[keys.LOGITS][:, 0].double().softmax(-1))
            legal.append(snapshot.legal[team][:, 0])
            moves = {name: move.unsqueeze(1) * (mask.sum(-1) > 1) for name, mask in snapshot.legal.items()}
            snapshot = simulator.step(snapshot.state, moves, self._keys).snapshot
        return torch.stack(chances, 1), torch.stack(legal, 1)

    def left_to(self, side: Frozen) -> float | None:
        if isinstance(side, Trained):
            return self.return_left(side.team, PolicyPlayer(side.policy(self.simulator.layout), traced=False))
        return self.return_left(side.team, side.player(self.simulator)) if isinstance(side, Outside) else None

    def return_left(self, team: str, player: Player) -> float | None:
        """None if the player gives no chances, or if they depend on more than it may know, such as noise."""
        if not (played := self._chances(team, player)):
            return None
        seat, (chances, legal) = list(self.simulator.teams).index(team), played
        table = {}
        for name, visits in self._visits[seat].items():
            found = chances[tuple(torch.tensor(visits).T)]
            if (found - found[0]).abs().max() > _ROUNDING:
                return None
            table[name] = [
                (move, float(found[0, move])) for move in legal[visits[0]].nonzero()[:, 0].tolist()
            ]
        response = self.pyspiel.TabularBestResponse(self.game, 1 - seat, table)
        return -response.value(self.game.new_initial_state().history_str())
