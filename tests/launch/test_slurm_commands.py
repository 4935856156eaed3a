"""What reaches Slurm's commands, for which shell scripts stand in."""

import os
import sys
from pathlib import Path

import pytest

from tom_bench.launch import slurm

SWEEP = "run tiny.yaml frames=16 --slurm --out out"
COMMANDS = {
    "sbatch": 'cp "$1" submitted.sh; env > submitted.env; echo Submitted batch job 7',
    "srun": 'while [ "$1" != "$PYTHON" ]; do shift; done; exec "$@"',
    "squeue": "true",
    "scancel": "true",
}


@pytest.fixture
def fake(here, monkeypatch):
    """Puts scripts on the PATH before any real command. By default, a job vanishes without running."""

    def install(name, text):
        (here / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (here / "bin" / name).chmod(0o755)

    (here / "bin").mkdir()
    for name, text in COMMANDS.items():
        install(name, text)
    monkeypatch.setenv("PATH", f"{here / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHON", sys.executable)
    monkeypatch.setattr(slurm, "FIRST_POLL_SECONDS", 0.01)
    return install


def configure(text):
    Path("tiny.yaml").write_text(f"{Path('tiny.yaml').read_text()}\nslurm: {text}\n")


def test_the_script_and_the_environment_of_a_job(fake, command, monkeypatch):
    kept = {"SLURM_CONF": "site.conf", "SBATCH_ACCOUNT": "lab"}
    leaked = {"SLURM_JOB_ID": "1", "SLURM_MEM_PER_CPU": "9", "SRUN_CPUS_PER_TASK": "8", "SBATCH_QOS": "low"}
    for name, value in (kept | leaked).items():
        monkeypatch.setenv(name, value)
    configure(
        "{cpus: 3, qos: high, setup: [module load gcc, export A=1],"
        " options: ['--exclude=n1,n2 --exclusive', '--comment=\"two words\"', --job-name=mine]}"
    )
    command(SWEEP)
    lines = Path("submitted.sh").read_text().splitlines()
    options = [line.removeprefix("#SBATCH ") for line in lines if line.startswith("#SBATCH")]
    assert {"--requeue", "--exclude=n1,n2", "--exclusive", "--comment='two words'"} <= set(options)
    assert [each for each in options if each.startswith(("--wckey", "--job-name"))] == ["--job-name=mine"]
    (start,) = (line for line in lines if line.startswith("srun"))
    assert "--cpus-per-task=3" in start.split()
    assert lines.index("module load gcc") + 1 == lines.index("export A=1") < lines.index(start)
    seen = dict(line.partition("=")[::2] for line in Path("submitted.env").read_text().splitlines())
    assert {name: seen[name] for name in kept | leaked if name in seen} == kept
    assert (kept | leaked).items() <= os.environ.items()


@pytest.mark.parametrize(
    ("option", "said"),
    [("-p", "--name=value"), ("--time=5", "slurm.minutes"), ("--array=1-4", "--array"), ('--x="a', "quot")],
)
def test_an_option_that_cannot_be_passed_on_is_refused(fake, command, option, said):
    configure(f"{{options: '{option}'}}")
    status, printed = command(SWEEP)
    assert status == 2 and said in printed
    assert not Path("out").exists()


@pytest.mark.parametrize("script", ["echo 'squeue: error: no controller' >&2; exit 1", "exec sleep 60"])
def test_a_failing_squeue_ends_the_wait_and_the_next_command_takes_it_up(fake, command, monkeypatch, script):
    monkeypatch.setattr(slurm, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr("tom_bench.launch.slurm_commands.SQUEUE_SECONDS", 0.2)
    fake("squeue", script)
    status, printed = command(SWEEP)
    assert status == 1 and "squeue keeps failing (no " in printed

    # The job is listed once more, unless a variable of the user's filters it out.
    monkeypatch.setattr("tom_bench.launch.slurm_commands.SQUEUE_SECONDS", 60)
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    fake("squeue", '[ -n "$SQUEUE_PARTITION" ] || [ -e asked ] || echo 7; touch asked')
    printed = command(SWEEP)[1]
    assert "already in the queue: 7" in printed and "Submitted" not in printed


def test_a_node_without_a_compiler_says_so_and_finishes(fake, command, monkeypatch, numbers):
    monkeypatch.setenv("CXX", "true")
    monkeypatch.setenv("PYTHONPATH", str(Path(slurm.__file__).parents[2]))
    configure("{setup: export CXX=false}")
    node = "SLURM_JOB_ID=7 SLURM_NTASKS=1 SLURM_JOB_NODELIST=here bash job.sh >job.log 2>&1; touch ended"
    waiting = "for i in $(seq 600); do ls out/checkpoints/*/job.txt && break; sleep 0.1; done"
    fake("sbatch", f'cp "$1" job.sh; ({waiting}; {node}) >/dev/null 2>&1 & echo Submitted batch job 7')
    fake("squeue", "[ -e ended ] || echo 7")
    status, printed = command(f"{SWEEP} compile=true")
    assert status == 0, Path("job.log").read_text()
    assert printed.count("The compiler is unusable here (false") == 1
    assert numbers("out")
