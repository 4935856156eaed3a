import math

import pytest
import torch
from tensordict import TensorDict

from tests.engine.specs import spec, trained
from tom_bench import UsageError, keys, layout_of
from tom_bench.methods import BUILT_IN
from tom_bench.methods.auxiliary_control import PREDICTION
from tom_bench.methods.second_order import all_beliefs
from tom_bench.models.heads import Blueprint

LOG_3 = math.log(3)


def built(name, task, team="good", task_options=None, **options):
    kind = BUILT_IN[name]
    return kind(Blueprint(layout_of(task, **task_options or {}), team), [kind.Options(**options)])


def frame(**values):
    """One run, one step and one environment, from values of shape [agents, ...]."""
    return TensorDict(
        {key: torch.tensor(value)[None, None, None] for key, value in values.items()}, [1, 1, 1]
    )


def with_output(head, output):
    head.compute = lambda data: torch.tensor(output).view(1, 1, 1, 1, -1)
    return head


def two_witnesses(**options):
    """Two cups, and the chains (sally,), (anne,), (sally, anne) and (anne, sally)."""
    method = built("nested_beliefs", "ice_cream_van", task_options={"difficulty": 1}, order=3, **options)
    shifts = [[LOG_3, 0], [0, 0], [0, LOG_3], [LOG_3, 0], [0, LOG_3]]
    labels = {keys.minds(2): [[1.0, 0, 0, 1]], keys.minds(3): [[1.0, 0, 1, 0]]}
    data = frame(truth=[[1.0, 0]], reward=[0.0], **labels)
    return method, with_output(method.heads["belief"], shifts)(data)


def test_each_belief_is_its_holders_plus_a_shift():
    _, data = two_witnesses()
    assert data[keys.BELIEF].flatten().tolist() == pytest.approx([0.75, 0.25])
    assert data["order_2"].flatten().tolist() == pytest.approx([0.75, 0.25, 0.5, 0.5])
    assert data["order_3"].flatten().tolist() == pytest.approx([0.9, 0.1, 0.25, 0.75])


def test_losses_and_reward_on_worked_numbers():
    method, data = two_witnesses(intrinsic_weight=0.5)
    rollout = {"good": data}
    second, third = -math.log(0.75 * 0.5) / 2, -math.log(0.9 * 0.25) / 2
    terms = method.losses(data.clone().update(method.targets(rollout)))
    assert {name: float(value) for name, value in terms.items()} == pytest.approx(
        {"loss_belief": -math.log(0.75), "loss_order_2": second, "loss_order_3": third}
    )
    assert float(method.intrinsic_reward(rollout)) == pytest.approx(-0.5 * (second + third))


def test_without_minds_order_2_is_eq_7_and_8():
    nested = built("nested_beliefs", "physical_deception", intrinsic_weight=0.5)
    paper = built("second_order", "physical_deception", intrinsic_weight=0.5)
    size = paper.plan.beliefs.size
    torch.manual_seed(0)
    own, shifts = torch.randn(1, 1, 1, 2, size), torch.randn(1, 1, 1, 2, 3 * size)
    nested.heads["belief"].compute = lambda data: torch.cat([own, shifts], -1)
    paper.heads["second_order"].compute = lambda data: shifts
    data = paper.heads["second_order"](nested.heads["belief"](frame(reward=[0.0, 0.0])))
    rollout = {"good": data, "adversary": frame(belief=torch.rand(1, size).tolist())}
    torch.testing.assert_close(data["order_2"], data[keys.SECOND_ORDER])
    torch.testing.assert_close(nested.intrinsic_reward(rollout), paper.intrinsic_reward(rollout))


def test_without_minds_a_teammates_head_teaches_the_next_order():
    method = built("nested_beliefs", "reference_game", order=3)
    first, second = "good 0", "good 1"
    assert method.heads["belief"].chains[3] == (
        (first, first),
        (first, second),
        (second, first),
        (second, second),
    )
    held = frame(order_2=[[1.0, 2], [3, 4]])
    assert method.teacher({"good": held}, 3).flatten().tolist() == [1, 2, 3, 4]


def test_a_characters_mind_stands_in_for_a_head_in_eq_8():
    rollout = {"good": frame(belief=[[0.5, 0.5]], minds_2=[[0.0, 1]], second_order_logits=[[0, 0, 0, LOG_3]])}
    assert all_beliefs(rollout).flatten().tolist() == [0.5, 0.5, 0, 1]
    method = built("second_order", "sally_anne", task_options={"difficulty": 1}, intrinsic_weight=2.0)
    assert float(method.intrinsic_reward(rollout)) == pytest.approx(math.log(0.5) + math.log(0.75))


def test_an_order_that_would_not_fit_is_refused():
    with pytest.raises(UsageError, match=r"method\.order=8.*lower order"):
        built("nested_beliefs", "symmetric_tom", order=8)


def test_the_control_predicts_the_next_observation_within_an_episode():
    method = built("auxiliary_control", "shell_game")
    seen = torch.tensor([1.0, 2, 30, 4]).view(1, 4, 1, 1, 1)
    data = TensorDict({keys.OBSERVATION: seen, keys.DONE: (seen == 2)[..., 0, 0]}, [1, 4, 1])
    data.update(method.targets({"good": data}) | {PREDICTION: torch.zeros_like(seen)})
    assert float(method.losses(data)["loss_forecast"]) == (2**2 + 4**2) / 4


@pytest.mark.parametrize("name", ["nested_beliefs", "auxiliary_control"])
def test_the_actor_reads_the_head_but_cannot_train_it(name):
    method = built(name, "sally_anne")
    [head] = method.heads.values()
    data = head(frame(observation=[[1.0] * method.plan.own.observation_size]))
    assert len(method.actor_inputs) > 1
    assert not any(data[key].requires_grad or keys.is_label(key) for key in method.actor_inputs)
    assert data[head.output].requires_grad


@pytest.mark.parametrize(
    ("task", "good", "adversary"),
    [
        ("sally_anne", "egocentric_reward", None),
        ("sally_anne", "second_order", None),
        ("physical_deception", "nested_beliefs", "first_order"),
    ],
)
def test_it_trains(task, good, adversary):
    run = spec(good, adversary, task=task, iterations=1, order=3, actor_reads_second_order=True)
    [outcome] = trained([run]).outcomes()
    assert not outcome.error and outcome.final
