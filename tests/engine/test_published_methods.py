"""The methods of other papers, against those papers' equations."""

import math

import pytest
import torch
from tensordict import TensorDict
from torch.distributions import Categorical, Normal, kl_divergence

from tests.engine.specs import spec, trained
from tests.engine.test_methods import reached
from tests.engine.test_nested_beliefs import built, frame
from tom_bench import UsageError
from tom_bench.envs.actions import ActionSpace
from tom_bench.methods.liam import ENCODING
from tom_bench.methods.positive_signalling import listening_losses, signalling_loss
from tom_bench.models.distributions import NEVER, distribution

LOG_2 = math.log(2)


def logs(*probabilities):
    return [[math.log(p) if p else NEVER for p in row] for row in probabilities]


def always(network, output):
    """Make the last layer of an MLP, or of a network around one, give `output` whatever it reads."""
    last = getattr(network, "body", network).layers[-1]
    last.weight.data.zero_()
    last.bias.data.copy_(torch.tensor(output).view(1, -1, 1))


def numbers(terms):
    return {name: value.item() for name, value in terms.items()}


def test_divergences_agree_with_torchs():
    one, other = torch.randn(2, 7, 8, generator=torch.Generator().manual_seed(0))
    space = ActionSpace((5, 3), 15)
    joint = [Categorical(logits=(x[:, :5, None] + x[:, None, 5:]).flatten(1)) for x in (one, other)]
    ours = distribution(one, space).divergence(distribution(other, space))
    torch.testing.assert_close(ours, kl_divergence(*joint))

    used = torch.tensor([True, False, True, True])
    p, q = (distribution(x, ActionSpace((), 4), used) for x in (one, other))
    normals = [Normal(each.loc, each.log_scale.exp()) for each in (p, q)]
    torch.testing.assert_close(p.divergence(q), kl_divergence(*normals)[:, used].sum(-1))


def test_hide_intent_pays_for_the_divergence_as_a_reward_and_as_a_loss():
    method = built("hide_intent", "covert_message", task_options={"n_symbols": 2}, information_weight=0.5)
    always(method.helpers["base_policy"], logs([0.5, 0.5], [0.25, 0.75]))
    own = frame(logits=logs([1, 0], [0.75, 0.25]))
    rollout = {"good": own, "adversary": frame(observation=[[0.0] * 4])}
    nats = [LOG_2, 0.75 * math.log(3) - 0.25 * math.log(3)]
    assert method.intrinsic_reward(rollout).flatten().tolist() == pytest.approx([-0.5 * n for n in nats])
    assert numbers(method.losses(own.update(method.targets(rollout)))) == pytest.approx(
        {"loss_base_policy": sum(nats) / 2, "loss_information": 0.5 * sum(nats) / 2}
    )


def test_an_agent_with_one_legal_action_reveals_nothing():
    method = built("hide_intent", "covert_message", task_options={"n_symbols": 2})
    own = frame(logits=logs([1, 0], [1, 0]), legal=[[True, False], [True, True]])
    always(method.helpers["base_policy"], [0.0] * 4)
    reward = method.intrinsic_reward({"good": own, "adversary": frame(observation=[[0.0] * 4])})
    assert reward.flatten().tolist() == pytest.approx([0, -LOG_2])


@pytest.mark.parametrize(
    ("policies", "symbols", "expected"),
    [
        # A certain message misses the target entropy, log 4 / 2, by log 2.
        ([[1, 0, 0, 0], [1, 0, 0, 0]], [4, 4], LOG_2**2),
        ([[1, 0, 0, 0], [0, 1, 0, 0]], [4, 4], LOG_2**2 - 3 * LOG_2),
        ([[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]], [4, 4], -3 * math.log(4)),
        # A step without a choice does not count.
        ([[0.5, 0.5, 0, 0], [0, 0, 0, 1]], [4, 1], -3 * LOG_2),
    ],
)
def test_the_positive_signalling_loss(policies, symbols, expected):
    log_probs, symbols = torch.tensor(logs(*policies)).view(1, 2, 1, 1, 4), torch.tensor(symbols).float()
    loss = signalling_loss(log_probs, symbols.view(1, 2, 1, 1), torch.tensor([3.0]))
    assert loss.item() == pytest.approx(expected)


def test_the_positive_listening_losses():
    fit, listening = listening_losses(*torch.tensor(logs([0.9, 0.1], [0.25, 0.75])))
    assert fit.item() == pytest.approx(-0.9 * math.log(0.25) - 0.1 * math.log(0.75))
    assert listening.item() == pytest.approx(-1.3)


@pytest.mark.parametrize(
    ("task", "entries"),
    [
        ("reference_game", [list(range(11, 16))] * 2),
        ("covert_message", [[], list(range(8, 12))]),
        ("informed_deception", [[], []]),
    ],
)
def test_messages_are_found_where_the_task_puts_them(task, entries):
    run = spec("positive_signalling", "plain", task=task, iterations=1, envs=64, epochs=1, max_steps=3)
    method = trained([run], traced=False).learners["good"].policy.method
    found = method.was_set > method.was_set_without.amin(-1)
    assert [row.nonzero().flatten().tolist() for row in found[0]] == entries


def test_liam_decodes_every_agent_but_itself():
    method = built("liam", "covert_message", "adversary", task_options={"n_symbols": 2})
    size = method.plan.layout.teams["good"].observation_size
    sender, receiver, own = [0.0] * size + [0, 0], [1.0] * size + [math.log(3), 0], [9.0] * 6
    always(method.helpers["decoder"], sender + receiver + own)
    rollout = {
        "good": frame(observation=[[2.0] * size, [0.0] * size], action=[0, 1]),
        "adversary": frame(observation=[[0.0] * 4], action=[0]),
    }
    batch = TensorDict(method.targets(rollout) | {ENCODING: torch.zeros(1, 1, 1, 1, 20)}, [1, 1, 1])
    assert numbers(method.losses(batch)) == pytest.approx(
        {"loss_others_observations": 4 * size + size, "loss_others_actions": -math.log(0.5 * 0.25)}
    )
    assert method.heads["encoder"].memory_key


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("hide_intent", {"loss_base_policy": {"base_policy"}, "loss_information": {"actor"}}),
        (
            "positive_signalling",
            {"loss_signalling": {"actor"}, "loss_listening": {"actor"}, "loss_unaided": {"unaided"}},
        ),
        ("liam", {f"loss_others_{part}": {"encoder", "decoder"} for part in ("observations", "actions")}),
    ],
)
def test_each_loss_trains_what_the_paper_says(method, expected):
    ppo = {"loss_objective": {"actor"}, "loss_entropy": {"actor"}, "loss_critic": {"critic"}}
    assert reached(method, task="covert_message") == ppo | expected


@pytest.mark.parametrize(
    ("method", "task", "missing"),
    [
        ("hide_intent", "reference_game", "opponent"),
        ("positive_signalling", "shell_game", "teammate"),
        ("liam", "shell_game", "other agent"),
    ],
)
def test_a_method_is_refused_where_it_cannot_apply(method, task, missing):
    with pytest.raises(UsageError, match=f"has no {missing}"):
        built(method, task)


def test_a_method_that_trains_logits_is_refused_under_pqn():
    with pytest.raises(UsageError, match="mappo or ippo"):
        trained([spec("positive_signalling", task="reference_game", algorithm="pqn")])
