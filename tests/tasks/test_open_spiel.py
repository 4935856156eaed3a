"""The games beside OpenSpiel's, move for move, from the same deals."""

from collections import defaultdict

import pyspiel
import pytest
import torch

from tom_bench import catalog, make_scenario, script
from tom_bench.envs.simulator import Simulator
from tom_bench.rollout.scripted import keys_for, scripted_steps

THEIR_OPTIONS = {
    "colours": "colors",
    "ranks": "ranks",
    "players": "players",
    "hand": "hand_size",
    "hints": "max_information_tokens",
    "lives": "max_life_tokens",
}
HANABI = {
    "small": (2, 5, 2, 2, 3, 1),
    "full": (5, 5, 2, 5, 8, 3),
    "full_for_five": (5, 5, 5, 4, 8, 3),
    "three_players": (3, 3, 3, 2, 2, 2),
    "tiniest": (2, 2, 2, 1, 1, 2),
    "no_deck": (2, 2, 4, 2, 2, 3),
}


def hanabi(size):
    return make_scenario("hanabi", **dict(zip(THEIR_OPTIONS, HANABI[size], strict=True)))


def by_seat(by_team):
    return torch.cat(list(by_team.values()), 1)


def careless_steps(simulator):
    """Hanabi's reference, with a share of random moves that runs from none to all over the batch.

    Random play alone would hardly ever empty the deck or finish a stack.
    """
    task, snapshot = simulator.task, simulator.reset(keys_for(simulator, "deal"))
    playing, carelessness = torch.ones(simulator.batch).bool(), torch.linspace(0, 1, simulator.batch) ** 3
    for number in range(task.max_steps):
        keys = keys_for(simulator, number)
        with simulator.randomness(keys_for(simulator, "slip", number)):
            slips = (torch.rand(simulator.batch) < carelessness).unsqueeze(1)
        careful = task.rule_based(task.world.agents, {})
        actions = {"good": torch.where(slips, simulator.random_actions(keys)["good"], careful)}
        step = simulator.step(snapshot.state, actions, keys)
        yield snapshot, actions, step, playing
        snapshot, playing = step.snapshot, playing & ~step.done
        if not playing.any():
            return


def replay(game, steps, deck, knowledge):
    """Asserts that every move agrees. Returns OpenSpiel's endings, and pairs of what each side shows."""
    states, decks, views = None, None, set()

    def deal(row):
        while states[row].is_chance_node():
            card = decks[row].pop(0)
            assert card in states[row].legal_actions()
            states[row].apply_action(card)

    for before, actions, step, playing in steps:
        if states is None:
            states, decks = [game.new_initial_state() for _ in playing], before.state[deck].tolist()
        legal, chosen, reward = (by_seat(each).tolist() for each in (before.legal, actions, step.reward))
        seen, ended = by_seat(before.observation).numpy(), step.terminated.tolist()
        assert torch.equal(step.done[playing], step.terminated[playing])
        for row in playing.nonzero()[:, 0].tolist():
            deal(row)
            state = states[row]
            mover, earned = state.current_player(), state.returns()
            for seat, mask in enumerate(legal[row]):
                allowed = [action for action, flag in enumerate(mask) if flag]
                assert allowed == (state.legal_actions() if seat == mover else [0])
            views.add((mover, seen[row, mover].tobytes(), knowledge(state)))
            state.apply_action(chosen[row][mover])
            assert reward[row] == [now - then for now, then in zip(state.returns(), earned, strict=True)]
            assert ended[row] == state.is_terminal()
    assert all(state.is_terminal() for state in states)
    return states, views


def assert_one_to_one(views):
    """Ours then tell a player neither less than OpenSpiel's do, nor more."""
    ours, theirs = defaultdict(set), defaultdict(set)
    for seat, observation, known in views:
        ours[seat, observation].add(known)
        theirs[seat, known].add(observation)
    assert len(ours) == len(theirs) == len(views)


@pytest.mark.parametrize(
    ("name", "games", "information_states"),
    [("kuhn_poker", 2_000, 12), ("tiny_hanabi", 2_000, 8), ("leduc_poker", 15_000, 936)],
)
def test_small_games_agree_in_every_information_state(name, games, information_states):
    class WithBoldPlay(catalog.load_task(name)):
        @script("good", "adversary")
        def bold(self, agents, memory):
            """Random play that seldom folds, and so reaches the longest hands."""
            move = self.random(agents, memory)
            boldest = torch.stack([self.legal(agent).cumsum(1).argmax(1) for agent in agents], 1)
            return torch.where((move == 0) & (torch.rand(move.shape) < 0.8), boldest, move)

    simulator = Simulator(WithBoldPlay(), games)
    steps = scripted_steps(simulator, dict.fromkeys(simulator.teams, "bold"))
    _, views = replay(pyspiel.load_game(name), steps, "task.cards", pyspiel.State.information_state_string)
    assert_one_to_one(views)
    assert len(views) == information_states


@pytest.mark.parametrize(
    ("size", "games"),
    [
        ("small", 1_000),
        ("full", 150),
        ("full_for_five", 100),
        ("three_players", 500),
        ("tiniest", 2_000),
        ("no_deck", 500),
    ],
)
def test_hanabi_agrees(size, games):
    game = pyspiel.load_game("hanabi", dict(zip(THEIR_OPTIONS.values(), HANABI[size], strict=True)))

    def knowledge(state):
        """OpenSpiel's view leaves out only how many turns have passed since the deck ran out."""
        history = state.full_history()
        dealt = [step for step, each in enumerate(history) if each.player < 0]
        last_turns = len(history) - 1 - dealt[-1] if len(dealt) == simulator.task.deck_size else 0
        return tuple(state.observation_tensor()), last_turns

    simulator = Simulator(hanabi(size), games)
    # Only in the smallest game do positions repeat often enough to compare views.
    shown = knowledge if size == "tiniest" else lambda state: None
    endings, views = replay(game, careless_steps(simulator), "task.deck", shown)
    scores = [ending.returns()[0] for ending in endings]
    assert min(scores) == 0 and max(scores) > 0
    assert any("Deck size: 0" in str(ending) for ending in endings)
    if size == "tiniest":
        assert_one_to_one(views)
        assert len(views) < sum(len(ending.history()) for ending in endings) / 4
