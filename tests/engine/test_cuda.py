import pytest
import torch

from tests.engine.specs import spec, trained, weights
from tom_bench.kernels import cuda_mlp
from tom_bench.models.layers import MLP
from tom_bench.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("sizes", [[13, 64, 64, 5], [20, 24, 33]])
@pytest.mark.parametrize("tf32", [False, True])
def test_the_fused_mlp_agrees_with_its_layers(sizes, tf32):
    torch.backends.cuda.matmul.allow_tf32 = tf32  # Each trainer sets it again.
    torch.manual_seed(0)
    network = MLP(3, sizes)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    x, direction = torch.randn(3, 9001, sizes[0]), torch.randn(3, 9001, sizes[-1])

    def results(device, dtype):
        given = x.to(device, dtype).requires_grad_()
        output = network.to(device, dtype)(given)
        assert cuda_mlp.fits(given, list(network.parameters())) == (device == "cuda")
        gradients = torch.autograd.grad(output, [given, *network.parameters()], direction.to(device, dtype))
        return [value.double().cpu() for value in (output, *gradients)]

    for plain, fused in zip(results("cpu", torch.float64), results("cuda", torch.float32), strict=True):
        # Rounding moves a few units across ReLU's kink, which shows in the gradients.
        assert (fused - plain).norm() / plain.norm() < (0.05 if tf32 else 2e-3)


@pytest.mark.parametrize("model", ["mlp", "gru"])
@pytest.mark.parametrize("compiled", [False, True])
def test_the_captured_iteration_trains_as_the_cpu_does(model, compiled):
    specs = [spec("second_order", "first_order", seed=seed, model=model, points=2) for seed in (0, 1)]
    cpu, gpu = trained(specs), trained(specs, device="cuda", compiled=compiled)
    assert gpu.captured
    moved = (weights(cpu, 1) - weights(Trainer(specs), 1)).norm()
    assert (weights(gpu, 1) - weights(cpu, 1)).norm() < 0.2 * moved


def test_a_captured_run_resumes():
    specs = [spec(schedule="alternating", swap_frames=48, model="gru", points=2)]
    resumed = Trainer(specs, "cuda")
    resumed.load_state_dict(trained(specs, 1, device="cuda").state_dict())
    while not resumed.finished:
        resumed.advance()
    torch.testing.assert_close(weights(resumed), weights(trained(specs, device="cuda")))
