"""Other-play against the objective of Hu et al. (2020)."""

from itertools import permutations

import pytest
import torch

from tests.engine.specs import spec, trained, weights
from tom_bench import Categorical, Symmetry, UsageError, keys, make_scenario
from tom_bench.envs.games import Game
from tom_bench.envs.relabellings import has_symmetries, relabellings
from tom_bench.envs.simulator import Simulator
from tom_bench.rollout.collector import NEXT, collect
from tom_bench.rollout.episodes import EpisodeLoop
from tom_bench.rollout.relabelling import RelabelledPlayer
from tom_bench.tracing import streams

SHOW, LIGHT_ON, LIGHT_OFF, GUESS_CAT = 1, 2, 3, 4


def levers(payoffs, orders):
    """The paper's lever game: two players earn a lever's payoff if they both pull it."""

    class Levers(Game):
        name, max_steps = "levers", 1

        def players(self):
            return {"good": {"left": len(payoffs), "right": len(payoffs)}}

        def reset_world_at(self, env_index=None):
            pass

        def observation(self, agent):
            return torch.ones(len(self.t), 1)

        def reward(self, agent):
            left, right = self.played.values()
            return torch.tensor(payoffs)[left] * (left == right)

        def beliefs(self):
            return {"nothing": Categorical(torch.zeros_like(self.t), 2)}

        def symmetries(self):
            return {str(order): Symmetry(dict.fromkeys(self.played, order)) for order in orders}

    return Levers()


class Follows:
    """A player whose actions are a function of what it is shown."""

    def __init__(self, rule):
        self.rule = rule

    def blank_memory(self, batch):
        return {}

    def act(self, snapshot, is_init, memory, draw):
        return {keys.ACTION: self.rule(snapshot)}, memory


def relabelled_frames(task, rule, envs, steps, **keywords):
    simulator, episodes = Simulator(task, envs), streams.split(torch.tensor(streams.key("test")), envs)
    loop = EpisodeLoop(simulator, traced=False, looks_ahead=True)
    players = {"good": RelabelledPlayer(Follows(rule), "good", simulator, traced=False)}
    return collect(loop, players, loop.start(players, episodes), episodes, steps, **keywords)[0]["good"]


@pytest.mark.parametrize(("lever", "objective"), [(0, 1 / 9), (9, 0.9)])
def test_the_papers_lever_game_pays_a_ninth_for_a_common_lever_and_all_for_the_odd_one(lever, objective):
    task = levers([1.0] * 9 + [0.9], [[*range(1, 9), 0, 9]])
    earned = relabelled_frames(task, lambda _: torch.full((8_000, 2), lever), 8_000, 1)[keys.REWARD]
    assert earned.mean() == pytest.approx(objective, abs=0.012)


@pytest.mark.parametrize(
    ("for_cat", "for_dog", "objective"),
    [(LIGHT_ON, LIGHT_OFF, 0.0), (SHOW, LIGHT_OFF, (5 + 0) / 2), (SHOW, SHOW, 5.0)],
)
def test_a_code_on_the_light_is_worth_nothing_and_showing_keeps_its_worth(for_cat, for_dog, objective):
    def rule(snapshot):
        """Bob guesses the dog if he sees it, or sees the light go off."""
        alice, bob = snapshot.observation["good"].long().unbind(1)
        moves = torch.where(alice[:, 3] == 1, for_dog, for_cat), GUESS_CAT + bob[:, 3] + bob[:, 7]
        return torch.stack(moves, 1) * (snapshot.legal["good"].sum(2) > 1)

    earned = relabelled_frames(make_scenario("cat_or_dog"), rule, 8_000, 2)[keys.REWARD].sum(0)
    assert earned.mean() == pytest.approx(objective, abs=0.4)


def test_swaps_of_neighbours_combine_into_every_order_exactly_once():
    swaps = [[1, 0, 2, 3], [0, 2, 1, 3], [0, 1, 3, 2]]
    found, orders = relabellings(levers([1.0] * 4, swaps)), []
    for row in found.taken:
        order = [0, 1, 2, 3]
        for step in (name for name, taken in zip(found.steps, row, strict=True) if taken):
            order = [swaps[list(map(str, swaps)).index(step)][lever] for lever in order]
        orders.append(tuple(order))
    assert sorted(orders) == sorted(permutations(range(4)))


def test_too_many_relabellings_are_refused():
    with pytest.raises(UsageError, match="more than 720 relabellings"):
        has_symmetries(levers([1.0] * 9, [[1, 0, *range(2, 9)], [*range(1, 9), 0]]))


def test_in_hanabi_an_agent_lives_in_one_consistent_game_for_a_whole_episode():
    """Three colours have relabellings that are not their own inverses."""
    task = make_scenario("hanabi", colours=3, ranks=2)
    first_hint, faces = 4, 5

    def name_a_colour(snapshot):
        legal = snapshot.legal["good"].float()
        return (legal + legal * (torch.arange(legal.shape[2]) >= first_hint)).argmax(2)

    frames = relabelled_frames(task, name_a_colour, 256, 3, next_keys={"good": [keys.OBSERVATION]})
    seen, action = frames[keys.OBSERVATION], frames[keys.ACTION]
    assert torch.equal(frames[NEXT + keys.OBSERVATION][:-1], seen[1:])
    # The first player sees its partner's first card, in the same colour that it is taught as the truth.
    assert torch.equal(seen[1, :, 0, :3], frames[keys.TRUTH][1, :, 0, :3])
    assert not torch.equal(frames[keys.TRUTH][1, :, 0], frames[keys.TRUTH][1, :, 1])
    # Its hint touches exactly the cards that it saw in the colour that it named.
    colours = seen[0, :, 0, : 2 * faces].view(-1, 2, faces)[..., :3].argmax(2)
    touched = seen[1, :, 0, -faces - 4 : -faces - 2]
    assert torch.equal(touched.bool(), colours == action[0, :, :1] - first_hint)


def test_traced_and_batched_training_equals_plain_python():
    specs = [spec("other_play", task="cat_or_dog", seed=seed) for seed in (0, 1)]
    together, alone = trained(specs), trained(specs[1:], traced=False)
    torch.testing.assert_close(weights(together, 1), weights(alone), atol=1e-5, rtol=0)
    plain = trained([spec(task="cat_or_dog", seed=1)], traced=False)
    assert not torch.allclose(weights(plain), weights(alone), atol=1e-4)


def test_a_method_with_beliefs_can_train_under_relabellings(tmp_path):
    """Alice sees the pet in her own labels, so she learns it only if her truth is in those labels too."""
    (tmp_path / "both.py").write_text(
        "from tom_bench.methods.first_order import FirstOrder\n"
        "class Both(FirstOrder):\n    name, relabels = 'both', True\n"
    )
    settings = {
        "envs": 64,
        "steps": 2,
        "minibatches": 1,
        "learning_rate": 0.03,
        "entropy": 10.0,
        "final": 256,
    }
    trainer = trained(
        [spec(tmp_path / "both.py", task="cat_or_dog", iterations=15, **settings)], traced=False
    )
    # Alice always knows the pet, and Bob seldom. With the wrong truth, both would be at chance.
    assert trainer.outcomes()[0].final["good/belief_accuracy"] > 0.72
