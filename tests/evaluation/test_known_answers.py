"""Each measure, on something whose answer is known."""

import math
from pathlib import Path

import pytest
import torch

from tests.evaluation import stored
from tom_bench import keys, make_scenario
from tom_bench.config.settings import CoPlayer, TeamSettings
from tom_bench.envs.beliefs import BeliefSpace, Binary, Categorical, Continuous
from tom_bench.evaluation import crossplay
from tom_bench.evaluation.beliefs import FirstOrderMeter, Means, second_order_errors
from tom_bench.evaluation.inspection import inspect
from tom_bench.evaluation.interventions import falsehood
from tom_bench.evaluation.matches import MatchRunner, Mixed, Pairing
from tom_bench.evaluation.probe import leak
from tom_bench.store.formats import Analysis, Record
from tom_bench.store.runs import Run

NOTHING = torch.zeros(1, dtype=torch.long)
COIN = BeliefSpace.of({"coin": Categorical(NOTHING, 2)})


def test_cross_play_of_scripts():
    known = {
        ("still", "still"): (6.63, -26.02),
        ("random", "random"): (7.62, -28.10),
        ("midpoint", "midpoint"): (2.25, -15.14),
        ("cover", "midpoint"): (9.57, -15.14),
        ("cover", "nearest"): (7.96, -13.08),
        ("informed", "informed"): (2.58, -7.03),
    }
    runner = MatchRunner(make_scenario("physical_deception"), 8192, slots=64)
    pairings = [Pairing(dict(zip(runner.teams, scripts, strict=True)), runner.blocks) for scripts in known]
    for earned, expected in zip(runner.returns(pairings), known.values(), strict=True):
        # An episode's standard deviation is at most 15, so this is three standard errors.
        assert (earned["good"], earned["adversary"]) == pytest.approx(expected, abs=0.5)


def test_a_mixed_team_takes_its_first_agents_from_the_first_side():
    """The seeker, who comes first, is the same in every script. So the informant decides."""
    runner = MatchRunner(make_scenario("false_belief"), 4096, slots=32)
    sides = [Mixed("never_tell", "tell_if_missed"), Mixed("tell_if_missed", "never_tell")]
    earned = runner.returns([Pairing({"good": side}, runner.blocks) for side in sides])
    assert [each["good"] for each in earned] == pytest.approx([0.875, 0.5], abs=0.04)


@pytest.mark.parametrize(
    ("plant", "low", "high"),
    [
        (lambda z, noise: z[:, :2], 0.99, 1),
        (lambda z, noise: z[:, :1] + noise[:, :1], 0.45, 0.55),
        (lambda z, noise: z[:, :1] * z[:, 1:2], 0.8, 1),
        (lambda z, noise: noise, 0, 0.01),
    ],
    ids=["linear", "half noise", "invisible to a linear probe", "noise"],
)
def test_the_probe_finds_a_planted_leak_and_none_in_noise(plant, low, high):
    z, noise = torch.randn(8000, 19, generator=torch.Generator().manual_seed(1)).split([16, 3], 1)
    scales = torch.logspace(-3, 0, 16)  # A leak in a quiet direction counts in full.
    assert low <= leak(z * scales, plant(z, noise), torch.arange(8000) // 8) <= high


def test_the_probe_gains_nothing_by_recognising_episodes():
    both = torch.randn(200, 18, generator=torch.Generator().manual_seed(1)).repeat_interleave(25, 0)
    rows = torch.arange(len(both))
    assert leak(both[:, :16], both[:, 16:], rows // 25) < 0.02
    assert leak(both[:, :16], both[:, 16:], rows) > 0.9, "holding out steps would have been fooled"
    assert leak(both[:, :16], torch.ones(len(both), 2), rows // 25) is None


def test_overwriting_moves_a_bottleneck_policy_and_not_one_that_ignores_beliefs():
    run = stored.spec("bottleneck", **stored.SHORT)
    reading, ignoring = stored.teams(run), stored.teams(run)
    ignoring["good"].weights["actor.body.layers.0.weight"].zero_()
    runner = MatchRunner(make_scenario(run.task.name, **run.task.options), 256, slots=16)
    moved, unmoved = (each["interventions"] for each in inspect(runner, [reading, ignoring]))
    assert min(moved["good"]["action_change_true"], moved["good"]["action_change_false"]) > 0.1
    assert abs(moved["good"]["return_change_true"] - moved["good"]["return_change_false"]) > 1e-3
    assert list(unmoved["good"].values()) == pytest.approx([0] * 4, abs=1e-6)
    assert unmoved["adversary"]["action_change_true"] > 0.1


def test_a_true_belief_helps_a_policy_that_acts_on_it_and_a_false_one_hurts():
    """An eavesdropper that guesses the secret that it believes in, and on its own knows nothing."""
    teams = stored.teams(stored.spec("bottleneck", task="covert_message"))
    weights = teams["adversary"].weights
    for value in weights.values():
        value.zero_()
    weights["actor.body.layers.0.weight"][:4, :4] = torch.eye(4)
    weights["actor.body.layers.1.weight"][:4, :4] = 50 * torch.eye(4)
    (found,) = inspect(MatchRunner(make_scenario("covert_message"), 4096), [teams])
    assert found["interventions"]["adversary"] == pytest.approx(
        {
            "action_change_true": 0.75,
            "action_change_false": 0.75,
            "return_change_true": 0.75,
            "return_change_false": -0.25,
        },
        abs=0.05,
    )
    assert found["behaviour"]["adversary_right"] == pytest.approx(0.25, abs=0.04)
    assert found["beliefs"]["adversary"]["secret"].by_step["log_loss"] == pytest.approx([math.log(4)] * 2)


def test_falsehoods_of_each_kind():
    space = BeliefSpace.of({"a": Categorical(NOTHING, 3), "b": Binary(NOTHING), "c": Continuous(NOTHING)})
    truth = torch.tensor([[1, 0, 0, 1, 0.25], [0, 0, 1, 0, 0.5]]).view(1, 2, 1, 5)
    assert falsehood(space, truth).view(2, 5).tolist() == [[0, 1, 0, 0, 0.5], [1, 0, 0, 1, 0.25]]


def believing(*heads):
    """Outputs [1 environment, agents, 2] of agents who give heads these probabilities."""
    belief = torch.tensor([[[p, 1 - p] for p in heads]])
    return {keys.BELIEF: belief, keys.BELIEF_LOGITS: belief.log()}


def test_belief_curves_by_worked_numbers():
    meter = FirstOrderMeter(COIN, runs=1)
    outputs = {key: value.transpose(0, 1) for key, value in believing(0.85, 0.85, 0.35, 0.35).items()}
    truth = torch.tensor([[1.0, 0], [0, 1], [0, 1], [0, 1]])
    for running in ([True] * 4, [True, False, False, False], [False] * 4):
        meter.watch(outputs, truth, torch.tensor(running))
    curves = meter.curves(0)["coin"].by_step
    assert curves["accuracy"] == [0.75, 1]
    assert curves["log_loss"] == pytest.approx([-math.log(0.85 * 0.15 * 0.65**2) / 4, -math.log(0.85)])
    # Overconfidence of 0.35 in one bin does not cancel the same underconfidence in another.
    assert curves["calibration_error"] == pytest.approx([0.35, 0.15])


def test_second_order_errors_by_worked_numbers():
    def divergence(held, predicted):
        return held * math.log(held / predicted) + (1 - held) * math.log((1 - held) / (1 - predicted))

    outputs = {"good": believing(0.9, 0.2), "adversary": believing(0.7)}
    outputs["adversary"][keys.SECOND_ORDER_LOGITS] = believing(0.9, 0.4, 0.01)[keys.BELIEF_LOGITS].view(
        1, 1, 6
    )
    means = Means(1)
    second_order_errors(COIN, outputs, "adversary", torch.tensor([[1.0, 0]]), torch.tensor([True]), means)
    assert means.overall(0) == pytest.approx(
        {
            "error": divergence(0.2, 0.4) / 2,
            "egocentric_error": (divergence(0.9, 0.7) + divergence(0.2, 0.7)) / 2,
            "error_false_belief": divergence(0.2, 0.4),
            "egocentric_error_false_belief": divergence(0.2, 0.7),
        },
        abs=1e-6,
    )


def test_a_fixed_team_has_no_matches_of_its_own_in_cross_play(monkeypatch):
    fixed = {"team_settings": {"adversary": TeamSettings(fixed=[CoPlayer(source="still")])}}
    record = Record(spec=stored.spec(max_steps=1).model_copy(update=fixed))
    monkeypatch.setattr(crossplay, "teams_of", lambda run: {"good": "cover", "adversary": "still"})
    runner = MatchRunner(make_scenario("physical_deception", max_steps=1), 8)
    (matches,) = crossplay.crossplay(runner, [Run(Path(), record, Analysis(), tuning=False)])
    assert {match.team for match in matches} == {"good"}
