"""Sweeps as jobs. For the tests that need a cluster, run pytest through scripts/with_slurm.sh."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tom_bench.launch import slurm
from tom_bench.launch.placement import Placement

SWEEP = "run tiny.yaml frames=800 checkpoint_seconds=0.05"


def on_loopback_cluster():
    """Never a real cluster that happens to be within reach."""
    configuration = Path(os.environ.get("SLURM_CONF", ""))
    return configuration.is_file() and "ClusterName=loopback" in configuration.read_text()


needs_cluster = pytest.mark.skipif(not on_loopback_cluster(), reason="needs scripts/with_slurm.sh")


def running_job(until):
    folder = until(lambda: next(Path("out").glob("checkpoints/*/latest.pt"), None)).parent
    return (folder / "job.txt").read_text()


@pytest.mark.parametrize("executor", ["local", pytest.param("slurm", marks=needs_cluster)])
def test_a_requeued_sweep_gives_the_numbers_of_a_local_one(start, command, until, numbers, capfd, executor):
    sweep = SWEEP + (" seeds=4 batch=2 slurm.partition=main" if executor == "slurm" else "")
    process = start(f"{sweep} slurm.executor={executor} --out out")
    job = running_job(until)
    if executor == "slurm":
        assert "_" in job
        subprocess.run(["scancel", "--signal=USR2", job], check=True)
    else:
        os.kill(int(Path(f"/proc/{job}/task/{job}/children").read_text()), signal.SIGUSR2)
    process.join()
    assert process.exitcode == 0
    assert "was saved and requeued" in capfd.readouterr().out
    assert command(f"{sweep.removesuffix(' slurm.partition=main')} --out local")[0] == 0
    assert numbers("out") == numbers("local")


@needs_cluster
def test_jobs_outlive_the_command_and_the_next_one_waits_for_them(start, command, until, numbers, capfd):
    process = start(f"{SWEEP} --slurm --out out")
    until(lambda: list(Path("out").glob("checkpoints/*/job.txt")))
    process.kill()
    process.join()
    capfd.readouterr()
    status, printed = command(f"{SWEEP} --slurm --out out")
    assert status == 0
    assert "already in the queue" in printed
    assert "Submitted" not in printed
    assert numbers("out")


@needs_cluster
def test_ctrl_c_cancels_the_jobs(start, until):
    process = start(f"{SWEEP} frames=1e9 seeds=3 batch=1 slurm.parallel=1 --out out")
    running_job(until)
    os.killpg(process.pid, signal.SIGINT)
    process.join()
    assert process.exitcode == 130
    until(lambda: not subprocess.check_output(["squeue", "--noheader"]))


@needs_cluster
def test_a_wrong_partition_is_a_usage_error(command):
    status, printed = command(f"{SWEEP} slurm.partition=nowhere")
    assert status == 2
    assert "Invalid partition" in printed


def test_the_options_reach_sbatch_without_a_gpu_here(expand):
    from submitit.slurm.slurm import _make_sbatch_string

    sweep = expand("device=[] slurm.partition=long slurm.minutes=240 slurm.gpu=a100").sweep
    placement = Placement.choose(sweep.keys, sweep.slurm)
    script = _make_sbatch_string("true", "logs", **slurm.Cluster(None, placement, None)._parameters([]))
    assert placement.kind == "cuda"
    assert {"--partition=long", "--time=240", "--gres=gpu:a100:1", "--signal=USR2@90"} <= set(script.split())
