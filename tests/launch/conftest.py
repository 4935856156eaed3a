import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from tom_bench import cli
from tom_bench.config import overrides, sweeps
from tom_bench.config.expansion import Expansion
from tom_bench.launch.processes import can_fork
from tom_bench.store.folder import POLICY, Store

GUESS = Path(__file__).with_name("guess.py")
TINY = """
tasks: [guess.py]
baselines: [no_belief]
seeds: 1
ppo: {envs: 4, steps: 2, epochs: 1, minibatches: 1, width: 8, swap_frames: 24}
evaluation: {points: 2, episodes: 4, final_episodes: 4}
compile: false
device: cpu
workers: 0
"""


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working directory with the task guess.py and the sweep tiny.yaml."""
    monkeypatch.chdir(tmp_path)
    Path("guess.py").write_text(GUESS.read_text())
    Path("tiny.yaml").write_text(TINY)
    return tmp_path


@pytest.fixture
def training_only(monkeypatch):
    """Leave out the checker, the analysis and the report, which are slow and have tests of their own."""
    monkeypatch.setattr("tom_bench.check.check_task", lambda *_, **__: [])
    monkeypatch.setattr("tom_bench.evaluation.analysis.analyse", lambda *_: [])
    monkeypatch.setitem(
        sys.modules, "tom_bench.results.report", SimpleNamespace(report=lambda *_, **__: None)
    )


@pytest.fixture
def expand(here, training_only):
    return lambda arguments="", sweep="tiny.yaml": Expansion(
        sweeps.load(sweep, overrides.parse(arguments.split()))
    )


def _main(line):
    sys.argv = ["tom-bench", *line.split()]
    cli.main()


@pytest.fixture
def command(here, training_only, capfd, monkeypatch):
    """Run a command line in this process. Gives its exit status and all that it printed."""
    monkeypatch.setattr(sys, "argv", sys.argv)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            _main(line)
        return stop.value.code, "".join(capfd.readouterr())

    return run


@pytest.fixture
def start(command):
    """Start a command line in a process group of its own. A fork spares it the imports."""
    if not can_fork():
        pytest.skip("needs a safe fork")
    started = []

    def child(line):
        os.setpgrp()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell job ignores it.
        _main(line)

    def run(line):
        started.append(multiprocessing.get_context("fork").Process(target=child, args=(line,)))
        started[-1].start()
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.join()


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 300
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.01)
        return value

    return wait


@pytest.fixture
def numbers():
    """Every number that a folder's runs ended with: the curves and the weights."""

    def of(root):
        found = {}
        for run in Store(Path(root)).runs():
            assert run.record.status == "finished"
            teams = torch.load(run.folder / POLICY, weights_only=True)["teams"]
            weights = {(team, name): each.tolist() for team in teams for name, each in teams[team].items()}
            found[run.folder.relative_to(root)] = run.record.outcome, weights
        assert found
        return found

    return of
