from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from tom_bench.launch import batches, sizing, workers
from tom_bench.launch.placement import Placement
from tom_bench.launch.processes import can_fork


@pytest.fixture
def form(expand, monkeypatch):
    monkeypatch.setenv("CXX", "true")

    def run(arguments):
        expansion = expand(arguments)
        placement = Placement.choose(expansion.sweep.keys, expansion.sweep.slurm)
        specs = [record.spec for record in expansion.records]
        formed = batches.form(specs, placement)
        assert [spec for batch in formed for spec in batch.specs] == specs
        return formed

    return run


@pytest.mark.parametrize(
    ("arguments", "sizes"),
    [
        ("seeds=4 workers=1", [4]),
        ("seeds=4 workers=2", [2, 2]),
        ("seeds=12 workers=2 batch=4", [3, 3, 3, 3]),
        ("seeds=5 workers=1 batch=4", [3, 2]),
        ("seeds=5 workers=1 batch=4 compile=true", [1] * 5),
        ("seeds=3 workers=2 baselines=[no_belief,first_order]", [3, 3]),
    ],
)
def test_batches_fill_the_workers_evenly(form, arguments, sizes):
    assert [len(batch.specs) for batch in form(arguments)] == sizes


@pytest.mark.parametrize(
    ("limit", "count", "each"),
    [("null", 1, 8), ("null", 3, 2), ("null", 20, 1), (1, 1, 1), (4, 2, 2), (32, 2, 4)],
)
def test_workers_share_the_cores_that_they_were_given(expand, monkeypatch, limit, count, each):
    monkeypatch.setattr("tom_bench.launch.placement.cores", lambda: 8)
    assert Placement.choose(expand(f"workers={limit}").sweep.keys, None).cores_each(count) == each


def test_runs_are_spread_over_gpus_and_split_to_fit(form, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("tom_bench.launch.processes.CUDA_BYTES", 0)
    monkeypatch.setattr(torch.cuda, "get_arch_list", list)
    monkeypatch.setattr(sizing, "max_batch", lambda spec, device: {"cuda:0": 100, "cuda:1": 6}[device])
    assert [len(batch.specs) for batch in form("seeds=10 workers=4 device=cuda")] == [10]
    assert [len(batch.specs) for batch in form("seeds=6 workers=4 device=[cuda:0,cuda:1]")] == [3, 3]
    assert [len(batch.specs) for batch in form("seeds=24 workers=4 device=[cuda:0,cuda:1]")] == [6] * 4


def test_workers_start_on_different_architectures_and_stay_there(form):
    queue = workers._Queue(form("seeds=2 batch=1 baselines=[no_belief,first_order]"))
    one, first = queue.take("", [])
    two, second = queue.take("", [one])
    assert first.specs[0].baseline != second.specs[0].baseline
    assert queue.take(two, [one])[1].specs[0].baseline == second.specs[0].baseline
    assert queue.take(two, [one])[0] == one


def test_workers_train_after_this_process_has(command):
    for count in (0, 1):
        assert command(f"run tiny.yaml frames=16 workers={count} --out after_{count}")[0] == 0


@pytest.mark.skipif(not can_fork(), reason="needs a safe fork")
def test_nothing_is_forked_beside_the_threads_of_autograd():
    """Only PyTorch's CUDA builds start them, so one is imitated."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(Path("/proc/thread-self/comm").write_text, "pt_autograd_0").result()
        assert not can_fork()


def test_compiling_without_a_compiler_is_refused(command, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    status, printed = command("run tiny.yaml compile=true")
    assert status == 2
    assert "needs a C++ compiler" in printed


def test_a_dry_run_shows_the_plan_and_writes_nothing(command):
    status, printed = command("run tiny.yaml seeds=3 batch=2 --dry-run")
    assert status == 0
    assert "3 runs in 2 batches" in printed
    assert "guess  no_belief  seed 2" in printed
    assert "Estimated memory" in printed
    assert not Path("results").exists()
