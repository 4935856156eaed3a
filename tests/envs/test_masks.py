"""Turns, unlike teammates and games without physics."""

import pytest
import torch
from scipy import stats
from vmas.scenarios.debug import diff_drive

from tests.envs.stock import assert_matches_stock_vmas, wrap
from tom_bench import Categorical, UsageError
from tom_bench.check import check_task
from tom_bench.envs.actions import ActionSpace
from tom_bench.envs.canvas import Canvas
from tom_bench.envs.games import Game
from tom_bench.envs.simulator import Simulator
from tom_bench.rollout.scripted import keys_for, scripted_steps


class Turns(Game):
    """The teller acts on even steps, and the guesser, which has fewer actions, on odd ones."""

    name, max_steps = "turns", 4

    def players(self):
        return {"good": {"teller": 4, "guesser": 3}}

    def reset_world_at(self, env_index=None):
        self.assign("card", torch.randint(3, (self.world.batch_dim,)), env_index)

    def legal(self, agent):
        its_turn = self.t % 2 == (agent.name == "guesser")
        return its_turn.unsqueeze(1) | (torch.arange(self.action_space(agent).size) == 0)

    def observation(self, agent):
        seen = [self.t, self.played["teller"]] + [self.card] * (agent.name == "teller")
        return torch.stack(seen, 1).float() + 2

    def reward(self, agent):
        return (self.played["guesser"] == self.card) * (self.t % 2 == 0).float()

    def beliefs(self):
        return {"card": Categorical(self.card, 3)}


def test_a_game_with_turns_is_sound_traceable_and_still_a_vmas_scenario():
    assert check_task(Turns()) == []
    assert_matches_stock_vmas(Turns())
    assert not any(".state." in name for name in Simulator(Turns(), 1).addresses)


def test_unlike_teammates_are_padded_and_masked():
    simulator = Simulator(Turns(), 2)
    start = simulator.reset(keys_for(simulator, 0))
    assert simulator.layout.teams["good"].actions == ActionSpace((4,), 4)
    assert start.observation["good"][0, 1].tolist() == [2, 1, 0]
    _, _, step, _ = next(scripted_steps(simulator, {"good": "random"}))
    assert start.legal["good"][0].int().tolist() == [[1, 1, 1, 1], [1, 0, 0, 0]]
    assert step.snapshot.legal["good"][0].int().tolist() == [[1, 0, 0, 0], [1, 1, 1, 0]]


def test_random_play_is_uniform_over_the_legal_actions():
    first, second, *_ = (
        actions["good"] for _, actions, _, _ in scripted_steps(Simulator(Turns(), 3_000), {"good": "random"})
    )
    assert not first[:, 1].any() and not second[:, 0].any()
    for chosen, actions in ((first[:, 0], 4), (second[:, 1], 3)):
        counts = torch.bincount(chosen)
        assert len(counts) == actions and stats.chisquare(counts).pvalue > 1e-3


def test_a_continuous_control_that_is_masked_has_no_effect():
    class Stuck(wrap(diff_drive.Scenario)):
        def legal(self, agent):
            return torch.zeros(self.world.batch_dim, 2, dtype=torch.bool) if agent.action_size == 2 else None

    simulator = Simulator(Stuck(), 2)
    keys = keys_for(simulator, 0)
    start = simulator.reset(keys)
    assert simulator.layout.teams["good"].actions == ActionSpace((), 3)
    assert start.legal["good"][0].int().tolist() == [[0, 0, 0], [1, 1, 1]]
    simulator.step(start.state, {"good": torch.ones(2, 2, 3)}, keys)
    assert [bool(agent.action.u.any()) for agent in simulator.teams["good"]] == [False, True]


def test_a_game_draws_its_actions_and_rewards():
    simulator, canvas = Simulator(Turns(), 1), Canvas()
    keys = keys_for(simulator, 0)
    state = simulator.reset(keys).state | {"world.t": torch.tensor([1]), "task.card": torch.tensor([2])}
    after = simulator.step(state, {"good": torch.tensor([[0, 2]])}, keys).snapshot.state
    simulator.reset(keys)
    simulator.load(after)
    simulator.task.draw(canvas)
    assert [mark.text for mark in canvas.marks if mark.text][-3:] == ["guesser", "action 2", "reward 1"]


@pytest.mark.parametrize(
    "players", [{"blue": {"a": 2}}, {"good": {"a": 1}}, {"good": {"a": 2}, "adversary": {"a": 2}}]
)
def test_a_game_refuses_players_that_cannot_play(players):
    with pytest.raises(UsageError, match=r"'blue'|'a'"):
        Simulator(type("Bad", (Turns,), {"players": lambda self: players})(), 1)
