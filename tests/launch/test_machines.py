"""Commands on machines that are small, limited or oddly equipped."""

import mmap
import os
from pathlib import Path
from types import SimpleNamespace

import proclimits
import pytest
import torch

from tests.launch.containers import imitate
from tom_bench.errors import UsageError
from tom_bench.kernels import cpu
from tom_bench.launch import batches, gpus, placement, processes, sizing, workers
from tom_bench.launch.placement import Placement
from tom_bench.tracing import fallback

GB = 10**9
needs_fork = pytest.mark.skipif(not processes.can_fork(), reason="needs a safe fork")


@pytest.fixture(autouse=True)
def nothing_stays_given_up(monkeypatch):
    monkeypatch.setattr(fallback, "_verdicts", {})


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Imitates a container's limits, on a machine with 64 cores and plenty of free memory."""
    if not hasattr(proclimits, "_cgroup"):
        pytest.skip("needs Linux")
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000 * GB))
    yield lambda **limits: imitate(monkeypatch.setattr, tmp_path / "limits", **limits)
    proclimits.clear_cache()


@pytest.fixture
def plan(expand):
    def make(arguments):
        expansion = expand(arguments)
        place = Placement.choose(expansion.sweep.keys, expansion.sweep.slurm)
        return place, batches.form([record.spec for record in expansion.records], place)

    return make


@pytest.mark.parametrize(("quota", "cores"), [(None, 64), (2, 2), (2.5, 3), (0.1, 1)])
def test_a_quota_limits_the_workers(container, plan, quota, cores):
    container(quota=quota)
    place, formed = plan("workers=null seeds=64")
    assert place.workers_for(formed) == cores


@pytest.mark.parametrize("arguments", ["workers=null", "workers=64", "workers=null ppo.envs=65536 batch=1"])
def test_the_workers_together_fit_the_memory_that_is_left(container, plan, arguments):
    container(memory=2 * GB, used=GB // 2)
    place, formed = plan(f"seeds=64 {arguments}")
    count, largest = place.workers_for(formed), max(map(place.host_bytes, formed))
    assert count * largest <= 1.5 * GB < (count + 2) * largest


@needs_fork
def test_the_analysis_forks_no_more_than_fits(container, tmp_path):
    container(memory=2 * GB + 1)
    processes.share_out(lambda share: (tmp_path / f"share {share}").write_text(str(os.getpid())), 9)
    done = [path.read_text() for path in tmp_path.glob("share *")]
    assert (len(done), len(set(done))) == (9, 2)


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        ("", "1.5 GB are free"),
        ("--dry-run", "1.5 GB are free"),
        ("workers=1 trace=false", "1.5 GB are free"),
        ("slurm.memory_gb=3 --dry-run", "slurm.memory_gb=3"),
        ("slurm.gpu=true device=[] slurm.gpu_memory_gb=2 --dry-run", "slurm.gpu_memory_gb"),
    ],
)
def test_a_run_that_cannot_fit_is_refused_before_any_work(container, command, monkeypatch, arguments, limit):
    container(memory=2 * GB, used=GB // 2)
    monkeypatch.setattr(workers.Pool, "train", lambda *_: pytest.fail("training began"))
    status, printed = command(f"run tiny.yaml ppo.envs=65536 ppo.steps=100 {arguments}")
    assert status == 2
    assert limit in printed and "Lower ppo.envs" in printed
    assert not Path("results").exists()


def test_the_machine_limits_a_run_too_unless_it_is_finished_or_for_slurm(command, monkeypatch):
    assert command("run tiny.yaml frames=16")[0] == 0
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=GB // 10))
    assert command("run tiny.yaml frames=16")[0] == 0
    assert command("run tiny.yaml frames=16 seeds=2")[0] == 2
    assert command("run tiny.yaml frames=16 seeds=2 --slurm --dry-run")[0] == 0


@needs_fork
def test_workers_train_on_a_python_without_the_name_for_huge_pages(command, monkeypatch):
    monkeypatch.delattr(mmap, "MADV_HUGEPAGE", raising=False)
    assert command("run tiny.yaml frames=16 workers=1")[0] == 0


@needs_fork
@pytest.mark.parametrize(
    ("start", "said"), [(lambda _: mmap.ABSENT, "no attribute 'ABSENT'"), (lambda _: os._exit(3), "status 3")]
)
def test_a_worker_that_cannot_start_does_not_blame_memory(command, monkeypatch, start, said):
    monkeypatch.setattr(workers, "prepare_worker", start)
    status, printed = command("run tiny.yaml frames=16 workers=1")
    assert status == 1
    assert said in printed and "memory" not in printed


@needs_fork
def test_workers_without_a_compiler_or_halide_say_each_once_and_finish(command, monkeypatch, numbers):
    def fail():
        raise OSError(f"it broke in process {os.getpid()}")

    monkeypatch.setenv("CXX", "false")
    monkeypatch.setattr(sizing, "_COMPILE_FRAMES", 0)
    monkeypatch.setattr(cpu, "WORTH_A_KERNEL", 0)
    monkeypatch.setattr(cpu, "_try_halide", fail)
    status, printed = command("run tiny.yaml frames=16 seeds=2 workers=2 compile=auto --out out")
    assert status == 0
    assert [line.partition(" is ")[0] for line in printed.splitlines() if "unusable" in line] == [
        "The compiler",
        "Halide",
    ]
    assert len(numbers("out")) == 2


def test_auto_compiles_only_what_can_gain_and_leaves_the_verdict_to_a_slurm_node(
    plan, monkeypatch, container
):
    def compiled(arguments=""):
        return plan(f"compile=auto frames=1e8 {arguments}")[1][0].compiled

    monkeypatch.setenv("CXX", "true")
    assert compiled()
    with monkeypatch.context() as eager:
        eager.setattr(placement, "choose_mode", lambda _: SimpleNamespace(batched=False, traced=False))
        assert not compiled()
    container(memory=GB)
    assert not compiled()
    container()
    monkeypatch.setenv("CXX", "false")
    assert [compiled(), compiled("slurm.cpus=1")] == [False, True]


@pytest.mark.parametrize("arguments", ["", "--dry-run", "trace=false", "batch=1", "--slurm --dry-run"])
def test_every_architecture_is_tried_before_a_folder_is_made(command, monkeypatch, arguments):
    def choose(spec):
        if spec.baseline == "first_order" and spec.frames == 32:
            raise UsageError("Its method is broken.")
        return SimpleNamespace(notes=("Line 3 is slow.", f"So is {spec.baseline}."))

    monkeypatch.setattr("tom_bench.training.modes.choose_mode", choose)
    line = f"run tiny.yaml baselines=[no_belief,first_order] seeds=2 {arguments}"
    assert command(f"{line} frames=32") == (2, "Error: Its method is broken.\n")
    assert not Path("results").exists()
    monkeypatch.setattr(workers.Pool, "train", lambda pool, _: pool.progress.say("Line 3 is slow.") or [])
    printed = command(f"{line} frames=16")[1]
    assert printed.startswith("Line 3 is slow.\nSo is no_belief.\nSo is first_order.\n")
    assert printed.count("Line 3") == 1


@pytest.mark.parametrize(
    ("built", "capabilities", "device"),
    [
        ("sm_75 sm_86 sm_90", [(8, 9)], "cuda:0"),
        ("sm_75 sm_86 sm_90", [(6, 1)], "cpu"),
        ("sm_75 sm_86 sm_90", [(8, 0), (12, 0), (7, 5)], "cuda:2"),
        ("sm_90 compute_90", [(12, 0)], "cuda:0"),
        ("sm_100a sm_120", [(10, 0)], "cuda:0"),
        ("gfx90a gfx942", [(9, 4)], "cuda:0"),
    ],
)
def test_a_gpu_is_chosen_only_if_pytorch_has_code_for_it(monkeypatch, capfd, built, capabilities, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
    monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
    assert gpus.default_device() == device
    assert capfd.readouterr().out.count("The GPU is unusable") == (device == "cpu")
    if device != "cuda:0":
        with pytest.raises(UsageError, match="no code for the compute capability"):
            gpus.check("cuda:0")
