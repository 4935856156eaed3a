"""The CPU's fused kernels against PyTorch's own operations in double precision."""

import copy
import multiprocessing
import random
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from tests.engine.specs import spec, trained, weights
from tom_bench.kernels import cpu, libraries
from tom_bench.models.layers import GRU, MLP
from tom_bench.tracing.graphs import flatten, trace
from tom_bench.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not find_spec("halide"), reason="Halide has no wheel for this platform")


@pytest.fixture(autouse=True)
def fuse_at_every_size_and_check_bounds(monkeypatch):
    monkeypatch.setattr(cpu, "WORTH_A_KERNEL", 0)
    monkeypatch.setattr(cpu, "_kernels", {})
    monkeypatch.setattr(libraries, "_definitions", partial(list, [*libraries._definitions(), "checked"]))
    monkeypatch.setattr("tom_bench.kernels.halide_build._UNCHECKED", [])
    torch.manual_seed(0)


def perturbed(network):
    for parameter in network.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return network


def replayed(function, *arguments, uses):
    traced = trace(function, *arguments)
    assert all(operation in traced.graph.code for operation in uses)
    return traced.graph(*traced.captured, *flatten(arguments))


def assert_agree(network, results, x, *rest, uses=("cpu_mlp_forward", "cpu_mlp_backward")):
    fused = replayed(lambda x: results(network, x.requires_grad_(), *rest), x, uses=uses)
    exact = (value.double() if value.is_floating_point() else value for value in rest)
    plain = results(copy.deepcopy(network).double(), x.double().requires_grad_(), *exact)
    for ours, theirs in zip(fused, plain, strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).norm() <= 1e-5 * theirs.norm()


def output_and_gradients(network, x, direction, *rest):
    output = network(x, *rest)
    return output, *torch.autograd.grad(output, [x, *network.parameters()], direction)


@pytest.mark.parametrize(
    ("runs", "sizes", "samples", "by_sample"),
    [
        (1, [13, 64, 64, 5], 320, True),
        (3, [7, 10, 33, 80, 17], 77, False),
        (2, [70, 128, 72, 3], 100, True),
        (2, [32, 48], 130, True),
        (1, [1, 4, 1], 1, False),
    ],
)
def test_the_mlp_agrees_with_its_layers(runs, sizes, samples, by_sample):
    x = torch.randn(runs, samples, sizes[0]) if by_sample else torch.randn(runs, sizes[0], samples).mT
    direction = torch.randn(runs, samples, sizes[-1])
    assert_agree(perturbed(MLP(runs, sizes)), output_and_gradients, x, direction)


@pytest.mark.parametrize(("runs", "width", "time", "envs"), [(1, 32, 5, 64), (2, 10, 3, 7), (2, 16, 1, 70)])
def test_the_gru_agrees_with_its_steps(runs, width, time, envs):
    x, direction = torch.randn(runs, time, envs, 3), torch.randn(runs, time, envs, 2)
    memory, is_init = torch.randn(runs, envs, width), torch.rand(runs, time, envs, 1) < 0.3
    assert_agree(perturbed(GRU(runs, 3, width, 2)), output_and_gradients, x, direction, memory, is_init)
    assert any(key[0] == "halide_gru.retreat" and key[3][0][2] == width for key in cpu._kernels)


def random_case(seed):
    draw = random.Random(seed)
    runs, samples, (inputs, outputs) = (
        draw.randint(1, 2),
        draw.randint(130, 400),
        draw.sample(range(1, 80), 2),
    )
    widths = [draw.randint(1, 150) for _ in range(draw.randint(1, 2))]
    if seed % 2:
        memory, is_init = torch.randn(runs, samples, widths[0]), torch.rand(runs, 2, samples, 1) < 0.3
        x, direction = (torch.randn(runs, 2, samples, size) for size in (inputs, outputs))
        return perturbed(GRU(runs, inputs, widths[0], outputs)), x, direction, memory, is_init
    x, direction = (torch.randn(runs, samples, size) for size in (inputs, outputs))
    return perturbed(MLP(runs, [inputs, *widths, outputs])), x, direction


def results_on(cores):
    """And how many threads the process, which is a new one, then has."""
    from tom_bench.kernels import halide_build, halide_products

    cpu.WORTH_A_KERNEL, halide_products._WORTH_THREADS, halide_build._UNCHECKED = 0, 0, []
    libraries._definitions().append("always threaded")
    cpu.use_cores(cores)
    results = []
    for seed in range(4):
        torch.manual_seed(seed)
        network, *given = random_case(seed)
        given[0].requires_grad_()
        results += replayed(partial(output_and_gradients, network, *given), uses=["cpu_mlp_backward"])
    return [result.detach().numpy().tobytes() for result in results], len(
        list(Path("/proc/self/task").iterdir())
    )


def test_threads_change_no_digit():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        (alone, before), (shared, after) = pool.map(results_on, (1, 3))
    assert after > before
    assert shared == alone


def test_a_gradient_penalty_is_differentiated_through_the_mlp():
    def penalty_gradients(network, x):
        (slope,) = torch.autograd.grad(network(x).sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), [layer.weight for layer in network.layers])

    assert_agree(
        perturbed(MLP(2, [3, 8, 2])), penalty_gradients, torch.randn(2, 9, 3), uses=["cpu_mlp_forward"]
    )


@pytest.mark.parametrize("inputs", [2, 4])
def test_an_input_of_the_wrong_size_is_refused(inputs):
    with pytest.raises(ValueError, match=f"takes 3 inputs, but was given {inputs}"):
        trace(MLP(2, [3, 8, 2]), torch.randn(2, 9, inputs))


def test_what_is_not_a_number_shows_in_its_own_sample_only():
    network, x = perturbed(MLP(2, [3, 8, 2])), torch.randn(2, 9, 3)
    x[1, 8, 2] = torch.nan
    (output,) = replayed(network, x, uses=["cpu_mlp_forward"])
    assert torch.equal(output.isnan(), network(x).isnan())


def test_training_resumes_exactly_and_is_the_same_without_halide(monkeypatch):
    specs = [spec("bottleneck", task="false_belief", model="gru", steps=12, seed=seed) for seed in (0, 1)]
    fused = weights(trained(specs, 2), 1)
    resumed = Trainer(specs)
    resumed.load_state_dict(trained(specs, 1).state_dict())
    resumed.advance()
    assert torch.equal(weights(resumed, 1), fused)
    monkeypatch.setattr(cpu, "has_halide", lambda: False)
    plain = weights(trained(specs, 2), 1)
    assert not torch.equal(fused, plain)
    torch.testing.assert_close(fused, plain, atol=5e-5, rtol=0)
