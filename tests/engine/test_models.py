"""What every model must do, with shared weights and without."""

import pytest
import torch
from tensordict import TensorDict
from torchrl.modules import set_recurrent_mode

from tests.engine.specs import spec
from tests.engine.user_code import write
from tom_bench import Policy, UsageError, keys, layout_of
from tom_bench.models import BUILT_IN
from tom_bench.training.modes import choose_mode

LAYOUT = layout_of("reference_game")
TIME, ENVS = 6, 3


def policy_of(model, share=True, method="second_order"):
    run = spec(method, task="reference_game", model=model, share=share, window=3)
    return Policy.for_runs([run], "good", LAYOUT)


def episodes():
    """Observations, with a new episode at the fourth step."""
    observation = torch.randn(
        1, TIME, ENVS, 2, LAYOUT.teams["good"].observation_size, generator=torch.Generator()
    )
    is_init = (torch.arange(TIME) % 3 == 0).view(1, TIME, 1, 1, 1).expand(1, TIME, ENVS, 1, 1)
    return TensorDict({keys.OBSERVATION: observation, keys.IS_INIT: is_init}, [1, TIME, ENVS])


def beliefs(policy, data):
    with set_recurrent_mode(True):
        outputs = policy(data.clone())
    return torch.cat([outputs[keys.SECOND_ORDER_LOGITS], 100 * outputs[keys.LOGITS]], -1)


@pytest.mark.parametrize("share", [True, False])
@pytest.mark.parametrize("model", BUILT_IN)
def test_an_agent_sees_only_its_own_past_in_this_episode(model, share):
    policy, data = policy_of(model, share), episodes()
    data[keys.OBSERVATION].requires_grad_()
    (reach,) = torch.autograd.grad(beliefs(policy, data)[0, 4, 1, 0].sum(), data[keys.OBSERVATION])
    expected = [[3, 1, 0], [4, 1, 0]] if model != "mlp" else [[4, 1, 0]]
    assert reach[0].abs().sum(-1).nonzero().tolist() == expected


@pytest.mark.parametrize("share", [True, False])
@pytest.mark.parametrize("model", BUILT_IN)
def test_steps_agree_with_sequences(model, share):
    policy, data, memory = policy_of(model, share), episodes(), {}
    whole = beliefs(policy, data)
    for time in range(TIME):
        with torch.no_grad(), policy.acting():
            now = policy(TensorDict(dict(data[:, time]) | memory))
        memory = {key: now["next", key] for key in policy.memory_keys}
        torch.testing.assert_close(100 * now[keys.LOGITS], whole[:, time, ..., -10:], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("share", [True, False])
def test_teammates_answer_alike_only_if_they_share(share):
    data = episodes()
    data[keys.OBSERVATION][..., 1, :] = data[keys.OBSERVATION][..., 0, :]
    first, second = beliefs(policy_of("mlp", share), data).unbind(-2)
    assert torch.allclose(first, second, atol=1e-5) == share


def test_baselines_share_the_first_weights_of_the_networks_that_they_share():
    first, second = (policy_of("lstm", method=name).weights(0) for name in ("first_order", "second_order"))
    assert first.keys() < second.keys()
    assert all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize(
    "result, message",
    [
        ("self.layer(x - x.mean(0)), memory", "depends on other rows"),
        ("self.layer(x)", r"must return features \[rows, width\] and a memory"),
    ],
)
def test_a_faulty_model_is_refused(tmp_path, result, message):
    body = f"""
    def build(self):
        self.layer = nn.Linear(self.inputs, self.width)
    def forward(self, x, memory):
        return {result}
    """
    with pytest.raises(UsageError, match=message):
        choose_mode(spec(task="reference_game", model=write(tmp_path, body, base="Model")))
