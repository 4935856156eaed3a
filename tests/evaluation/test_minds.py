"""The accuracy of each order of belief, and the held-out score, on a task whose answers are known."""

import math
from pathlib import Path

import pytest
import torch

from tests.evaluation import stored
from tom_bench import keys, layout_of, load_results, make_scenario
from tom_bench.envs.beliefs import BeliefSpace, Binary, Categorical, Continuous
from tom_bench.envs.simulator import Layout
from tom_bench.evaluation.analysis import analyse
from tom_bench.evaluation.beliefs import Means, second_order_errors
from tom_bench.evaluation.matches import MatchRunner, Pairing
from tom_bench.evaluation.minds import MindMeter, MindReader, accuracy, mind_accuracies
from tom_bench.rollout.orders import held_beliefs

GOSSIP = str(Path(__file__).with_name("gossip.py"))
NOTHING = torch.zeros(1, dtype=torch.long)


def cups(*rows):
    """[samples, chains, 3], from each sample's cups."""
    return torch.eye(3)[torch.tensor(rows)]


def test_a_belief_is_false_where_it_differs_from_what_it_is_about():
    layout = layout_of(GOSSIP)
    exact = {1: cups([0], [0], [0], [0]), 2: cups([0], [1], [1], [2]), 3: cups([0], [1], [0], [0])}

    def scored(order, held):
        found = accuracy(layout, order, held, exact, probed=False)
        return found.overall, found.true_belief, found.false_belief

    assert scored(1, cups([0], [0], [0], [1])) == (0.75, None, None)
    assert scored(2, cups([0], [1], [0], [0])) == pytest.approx((0.5, 1, 1 / 3))
    # Anne is right about Sally in the second sample, though both differ from the world.
    assert scored(3, exact[2]) == (0.5, 1, 0)
    assert scored(3, exact[1]) == (0.75, 0.5, 1)


def test_each_belief_counts_alike_and_each_fact_is_true_or_false_by_itself():
    beliefs = {"cup": Categorical(NOTHING, 2), "facts": Binary(torch.zeros(1, 4)), "x": Continuous(NOTHING)}
    layout = Layout({}, BeliefSpace.of(beliefs), 0, 1, {3: (("anne", "sally"),)})
    truth, mind, held = torch.tensor(
        [[1, 0, 1, 1, 0, 0, 5.0], [1, 0, 1, 1, 1, 1, 6], [0.6, 0.4, 0.1, 0.9, 0.9, 0.1, 7]]
    ).view(3, 1, 1, 7)
    found = accuracy(layout, 3, held, {1: truth, 3: mind}, probed=False)
    assert (found.overall, found.true_belief, found.false_belief) == pytest.approx((0.75, 1.25 / 1.5, 0.5))


def test_heads_are_found_by_order_and_the_papers_rows_follow_the_learners():
    layout, rows = layout_of(GOSSIP), cups([0, 1, 2]).view(1, 1, 9)
    paper = held_beliefs(layout, {keys.BELIEF: rows[..., :3], keys.SECOND_ORDER: rows[..., :6]})
    nested = held_beliefs(layout, {"order_2": rows[..., 6:], "order_3": rows[..., :3]})
    assert {order: held.argmax().item() for order, held in paper.items()} == {1: 0, 2: 1}
    assert {order: held.argmax().item() for order, held in nested.items()} == {2: 2, 3: 0}
    assert held_beliefs(layout, {keys.SECOND_ORDER: rows[..., :3]}) == {}


def test_the_probe_gains_nothing_by_recognising_episodes():
    generator = torch.Generator().manual_seed(0)
    exact = {order: torch.eye(3)[torch.randint(3, (300, 1), generator=generator)] for order in (1, 2, 3)}
    hidden = torch.cat([exact[2], torch.randn(300, 1, 40, generator=generator)], -1)
    meter = MindMeter(layout_of(GOSSIP), "good")
    for _ in range(10):
        meter.add(exact, {1: exact[1].unsqueeze(1)}, hidden, torch.arange(300))
    found = meter.accuracies()
    assert [each.probed for each in found.values()] == [False, True, True]
    assert found[1].overall == 1 and found[2].false_belief > 0.9
    assert found[3].overall == pytest.approx(1 / 3, abs=0.18)


@pytest.mark.parametrize(("model", "expected"), [("gru", 1), ("mlp", (1 + 1 / 3) / 2)])
def test_only_a_memory_holds_what_was_seen_earlier_and_nothing_holds_the_unseen(model, expected):
    teams = stored.teams(stored.spec("plain", task=GOSSIP, model=model))
    found = mind_accuracies(MatchRunner(make_scenario(GOSSIP), 4096), teams)["good"]
    assert all(each.probed for each in found.values())
    assert [found[order].overall for order in (1, 2, 3)] == pytest.approx(
        [expected, expected, 1 / 3], abs=0.07
    )


def test_second_order_errors_include_the_characters():
    belief, characters = torch.tensor([[[0.8, 0.1, 0.1]]]), cups([1])
    predicted = torch.tensor([[[0.8, 0.1, 0.1, 0.25, 0.5, 0.25]]])
    own = {keys.BELIEF: belief, keys.BELIEF_LOGITS: belief.log(), keys.SECOND_ORDER_LOGITS: predicted.log()}
    space, means = layout_of(GOSSIP).beliefs, Means(1)
    second_order_errors(space, {"good": own}, "good", cups(0), torch.tensor([True]), means, characters)
    assert means.overall(0)["error_false_belief"] == pytest.approx(math.log(2))
    assert means.overall(0)["egocentric_error"] == pytest.approx(math.log(10))


def test_the_analysis_scores_the_held_out_variant_on_its_own_scale(tmp_path):
    run = stored.spec("second_order", task=GOSSIP, final=2048)
    stored.store(tmp_path, run)
    assert analyse(tmp_path) == []
    (analysis,) = stored.analyses(tmp_path).values()
    held_out = analysis.held_out["good"]
    assert (held_out.floor, held_out.reference) == pytest.approx((2 / 3 - 3, -1), abs=0.08)
    usual = MatchRunner(make_scenario(GOSSIP), 2048)
    (earned,) = usual.returns([Pairing(stored.teams(run), usual.blocks)])
    assert held_out.mean_return == pytest.approx(2 * earned["good"] - 3, abs=1e-5)
    assert load_results(tmp_path).held_out_score[0] == pytest.approx(held_out.score)
    assert {order: each.probed for order, each in analysis.minds["good"].items()} == {
        1: False,
        2: False,
        3: True,
    }


def test_a_probed_accuracy_has_beside_it_that_of_untrained_networks():
    teams = stored.teams(stored.spec("first_order", task=GOSSIP, model="gru"))
    for weights in teams["good"].weights.values():
        weights.zero_()
    found = MindReader(MatchRunner(make_scenario(GOSSIP), 4096)).read(teams)["good"]
    assert found[1].untrained is None
    assert (found[2].overall, found[2].untrained.overall) == pytest.approx((1 / 3, 1), abs=0.1)
