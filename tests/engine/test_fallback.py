"""With a speed-up broken, the same numbers come from PyTorch's own operations, after one line."""

import ctypes
import sys
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
import torch

from tom_bench.kernels import cpu, cuda_mlp
from tom_bench.models.layers import MLP
from tom_bench.tracing import agreement, compiler, fallback
from tom_bench.tracing.graphs import trace
from tom_bench.tracing.stage import Stage


@pytest.fixture(autouse=True)
def lines(monkeypatch, capfd):
    """Gives all that has been printed. No test here leaves a tool given up."""
    monkeypatch.setattr(fallback, "_verdicts", {})
    monkeypatch.setattr(compiler, "_compiled", {})
    monkeypatch.setattr(cuda_mlp, "_launchable", {})
    monkeypatch.setattr(cpu, "WORTH_A_KERNEL", 0)
    torch.manual_seed(0)
    return lambda: "".join(capfd.readouterr()).splitlines()


def assert_stages_are_right(compiled):
    for sizes in ([3, 8, 2], [3, 4, 5]):
        network, x = MLP(2, sizes), torch.randn(2, 9, 3)
        staged = Stage(torch.no_grad()(network.forward), compiled)
        for given in (x, -x):
            torch.testing.assert_close(staged(given), network(given))


def without_halide(monkeypatch):
    monkeypatch.setattr(cpu, "has_halide", lambda: False)


@pytest.mark.parametrize(
    ("complaint", "said"),
    [
        ("g++: error: unrecognized command line option '-std=c++20'", "unrecognized command line option"),
        ("In file included:\nx.cpp:1: fatal error: Python.h: No such file\n 1 | #include", "Python.h"),
        (None, "No such file or directory"),
    ],
    ids=["old", "no headers", "absent"],
)
def test_an_unusable_compiler(lines, monkeypatch, tmp_path, complaint, said):
    without_halide(monkeypatch)
    if complaint:
        (tmp_path / "g++").write_text(f'#!/bin/sh\necho "{complaint}" >&2\nexit 1\n')
        (tmp_path / "g++").chmod(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / "g++"))
    assert_stages_are_right(compiled=True)
    (line,) = lines()
    assert line.startswith("The compiler is unusable") and said in line


def test_a_pytorch_whose_compiler_has_another_name(lines, monkeypatch):
    without_halide(monkeypatch)
    monkeypatch.setenv("CXX", "true")
    monkeypatch.setattr("torch._inductor.standalone_compile", None)
    assert_stages_are_right(compiled=True)
    (line,) = lines()
    assert line.startswith("The compiler is unusable")


@pytest.mark.parametrize("fault", ["compiling", "running", "a wrong column", "one number unwritten"])
def test_one_graph_that_does_not_compile_leaves_the_others_compiled(lines, monkeypatch, fault):
    def sines(x):
        if fault in ("compiling", "running"):
            raise RuntimeError("no sines")
        result = torch.empty_like(x)
        result.view(-1)[1:] = x.sin().view(-1)[1:]
        if fault == "a wrong column":
            result[:, 0] = 0
        return [result]

    def compile_all_but_sines(module, *_, **__):
        if "sin" in module.code:
            return sines(None) if fault == "compiling" else sines
        return lambda x: calls.append(None) or module(x)

    monkeypatch.setenv("CXX", "true")
    monkeypatch.setattr("torch._inductor.standalone_compile", compile_all_but_sines)
    x, calls = torch.rand(256, 200) + 0.5, []
    assert torch.equal(Stage(torch.sin, compiled=True)(x), x.sin())
    calls.clear()
    assert torch.equal(Stage(torch.cos, compiled=True)(x), x.cos()) and calls
    (line,) = lines()
    assert "one part of the run" in line and ("no sines" in line or "wrongly" in line)


def test_rounding_and_an_action_that_it_tips_are_not_taken_for_faults():
    values, actions = torch.randn(512), torch.randint(5, (512,))
    tipped = actions.clone()
    tipped[7] += 1
    agreement.check([values * (1 + 1e-5), tipped], [values, actions])
    with pytest.raises(agreement.Miscompiled):
        agreement.check([values, actions.roll(1)], [values, actions])


@pytest.mark.parametrize(
    "name",
    ["torch._guards.TracingContext", "torch._subclasses.FakeTensorMode", "torch.fx.Node.is_impure"],
)
def test_a_pytorch_that_cannot_trace(lines, monkeypatch, name):
    monkeypatch.delattr(name)
    assert_stages_are_right(compiled=True)
    (line,) = lines()
    assert line.startswith("Tracing is unusable") and name.rpartition(".")[2] in line


def test_a_function_that_cannot_be_traced_is_not_blamed_on_the_machine(lines):
    with pytest.raises(RuntimeError, match="cannot read a tensor's value"):
        Stage(lambda x: x if x.sum() > 0 else -x, compiled=False)(torch.ones(2))
    assert not lines()


@pytest.mark.skipif(not find_spec("halide"), reason="Halide has no wheel for this platform")
@pytest.mark.parametrize("fault", ["import", "symbol", None])
def test_an_unusable_halide(lines, monkeypatch, tmp_path, fault):
    monkeypatch.setenv("TOM_BENCH_CACHE", str(tmp_path))
    monkeypatch.setenv("CXX", "absent")
    if fault == "import":
        monkeypatch.delitem(sys.modules, "tom_bench.kernels.halide_build", raising=False)
        monkeypatch.setitem(sys.modules, "halide", None)
    elif fault == "symbol":
        monkeypatch.setattr(
            "tom_bench.kernels.halide_build.ctypes", SimpleNamespace(CDLL=lambda _: ctypes.CDLL(None))
        )
    assert_stages_are_right(compiled=False)
    assert [line.partition(" (")[0] for line in lines()] == ["Halide is unusable here"] * bool(fault)
    assert ("cpu_mlp" in trace(MLP(2, [3, 8, 2]), torch.randn(2, 9, 3)).graph.code) == (not fault)


class OutOfResources(Exception):
    """Triton raises an error of this name for a kernel that needs more shared memory than the GPU has."""


class OnGpu(torch.Tensor):
    is_cuda = True


@pytest.fixture
def triton(monkeypatch):
    """Stands in for the kernels: it records each launch, and raises whatever `fault` returns for it."""
    state = SimpleNamespace(launches=[], fault=lambda kernel, inputs: None)

    class Kernel(str):
        def __getitem__(self, grid):
            def launch(columns, *_, **constants):
                state.launches.append((str(self), constants["PRECISION"]))
                if error := state.fault(self, columns.shape[1]):
                    raise error

            return launch

    kernels = SimpleNamespace(forward=Kernel("forward"), backward=Kernel("backward"))
    monkeypatch.setattr("tom_bench.kernels.triton_mlp", kernels, raising=False)
    monkeypatch.setattr(cuda_mlp, "_programs", lambda *_: 1)
    return state


def fused(inputs):
    return cuda_mlp.fits(
        torch.ones(1, inputs, 9).as_subclass(OnGpu), list(MLP(1, [inputs, 8, 2]).parameters())
    )


def test_only_the_network_that_overflows_shared_memory_does_without_triton(lines, triton):
    def overflow(kernel, inputs):
        return kernel == "backward" and inputs > 32 and OutOfResources("shared memory, Required: 81920")

    triton.fault = overflow
    assert [fused(inputs) for inputs in (40, 8, 50, 40, 8)] == [False, True, False, False, True]
    assert len(triton.launches) == 6
    with torch.no_grad():
        assert fused(40)
    (line,) = lines()
    assert "81920" in line


def test_triton_without_a_c_compiler_is_tried_once(lines, triton):
    triton.fault = lambda *_: RuntimeError("Failed to find C compiler.")
    assert [fused(8), fused(16), len(triton.launches)] == [False, False, 1]
    (line,) = lines()
    assert line.startswith("Triton is unusable here (Failed to find C compiler)")


def test_trying_a_kernel_leaves_nothing_in_a_trace(triton):
    parameters = list(MLP(1, [3, 8, 2]).parameters())
    traced = trace(lambda x: x + cuda_mlp._launches(x, parameters), torch.ones(1, 3, 9))
    assert len(triton.launches) == 2
    assert "mlp" not in traced.graph.code


@pytest.mark.parametrize("precision", ["tf32", "ieee"])
def test_the_kernels_follow_the_newer_setting_of_precision(triton, request, precision):
    choose = partial(setattr, torch.backends.cuda.matmul, "fp32_precision")
    request.addfinalizer(partial(choose, torch.backends.cuda.matmul.fp32_precision))
    choose(precision)
    assert fused(8)
    assert triton.launches == [("forward", precision), ("backward", precision)]
