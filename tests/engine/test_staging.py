"""A stage against the function that it was traced from."""

import pytest
import torch

from tests.engine.operations import Operations
from tests.engine.specs import spec, trained, weights
from tom_bench.tracing import stage
from tom_bench.tracing.graphs import trace
from tom_bench.tracing.randomness import KeyedRandomness
from tom_bench.tracing.stage import Stage


def replay(function, *arguments):
    """The result of a call after the first, and its operations."""
    staged = Stage(function, compiled=False)
    staged(*(torch.zeros_like(argument) for argument in arguments))
    with Operations() as seen:
        return staged(*arguments), seen.names(views=False)


def test_a_stage_computes_what_its_function_does():
    """With either layout of its argument, and a weight that changes in place."""
    torch.manual_seed(0)
    weight = torch.randn(1, 64, 64)

    def function(x):
        return {"rows": torch.bmm(weight, x.mT), "part": torch.bmm(x[..., :32].mT, x[..., 32:])}

    staged = Stage(function, compiled=False)
    for x in (torch.randn(1, 2000, 64), torch.randn(1, 64, 2000).mT):
        weight += 1
        torch.testing.assert_close(staged(x), function(x), atol=1e-3, rtol=1e-4)


def test_copies_repeats_and_constants_cost_nothing():
    def function(x):
        once, again = (x * torch.arange(3.0).exp() for _ in range(2))
        return torch.stack([once.clone() / 1]) + again.pow(1) - torch.ones_like(x.sin())

    x = torch.tensor([1.0, -2.0, 3.0])
    result, names = replay(function, x)
    assert torch.equal(result, function(x))
    assert names == ["mul", "add", "sub"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ((x * 1.0).neg(), (x / 1).neg(), (x + 1).neg(), (x + 1.0).neg(), (x + True).neg()),
        lambda x: (x.mT.contiguous().view(-1).neg(), x[:, ::2].clone().view(-1).neg()),
        lambda x: ((x + 2).add_(1).neg(), (x + 2).neg(), x.clone().mul_(3).neg(), x.neg()),
    ],
    ids=["types", "layouts", "writes"],
)
def test_what_only_looks_like_a_repeat_is_kept(function):
    x = torch.arange(12).view(3, 4)
    torch.testing.assert_close(replay(function, x.clone())[0], function(x), atol=0, rtol=0)


def test_results_may_be_written_to():
    staged = Stage(lambda x: (x.clone()[0], *torch.zeros_like(x).unbind(), x.exp(), x.exp()), compiled=False)
    x = torch.zeros(2, 3)
    for _ in range(2):
        assert [result.add_(1).sum().item() for result in staged(x)] == [3, 3, 3, 12, 12]
    assert not x.any()


@pytest.mark.parametrize("task", ["physical_deception", "covert_message", "false_belief", "symmetric_tom"])
def test_simplifying_changes_no_digit_of_training(task, monkeypatch):
    specs = [spec("second_order", task=task, steps=3, iterations=2)]
    simplified = weights(trained(specs))
    monkeypatch.setattr(stage, "simplify", lambda *whole: whole)
    monkeypatch.setattr(stage, "cheapen", lambda module: module)
    assert torch.equal(weights(trained(specs)), simplified)


@pytest.mark.parametrize(
    "other",
    [
        {"a": torch.arange(8.0), "b": torch.ones(4)},
        {"b": torch.ones(4), "a": torch.arange(4.0)},
        {"a": torch.arange(4.0), "c": torch.ones(4)},
        {"a": torch.arange(4.0).double(), "b": torch.ones(4)},
    ],
    ids=["shape", "order", "names", "type"],
)
def test_other_arguments_get_a_trace_of_their_own(other):
    calls = []

    def function(values):
        calls.append(None)
        a = values["a"]
        return a.sum() / len(a) - values.get("b", torch.zeros(4)), torch.ones(1, dtype=a.dtype)

    staged, first = Stage(function, compiled=False), {"a": torch.arange(4.0), "b": torch.ones(4)}
    results = [staged(values) for values in (first, other, first, other)]
    assert len(calls) == 2
    torch.testing.assert_close(results, [function(first), function(other)] * 2)


def test_a_stock_lstm_is_traced_as_plain_operations_that_compile():
    """oneDNN's own layer needs gradients to be on when it is replayed, and they are off in compiled code."""
    lstm, x = torch.nn.LSTM(2, 3), torch.ones(2, 1, 2)

    def gradient(x):
        with torch.enable_grad():
            return torch.autograd.grad(lstm(x)[0].sum(), lstm.weight_hh_l0)

    assert "mkldnn" not in trace(gradient, x).graph.code
    with torch.no_grad():
        torch.testing.assert_close(Stage(gradient, compiled=False)(x), gradient(x))
    assert torch.backends.mkldnn.enabled


def test_a_users_own_torch_compile_draws_the_keyed_numbers_and_never_compiles_the_engine():
    def noisy(x):
        return x.sin() + torch.rand_like(x)

    graphs, results = [], []
    for function in (noisy, torch.compile(noisy, backend=lambda graph, _: graphs.append(graph) or graph)):
        with KeyedRandomness(torch.tensor([1, 2])):
            results.append(function(torch.ones(2, 3)))
    assert torch.equal(*results) and not graphs
