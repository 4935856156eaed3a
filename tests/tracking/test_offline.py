import shutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.tracking.folders import TINY, analyse, curve, logged, read_offline, spec, store, write_report
from tests.tracking.stand_in import KEY
from tom_bench.cli import app
from tom_bench.store.folder import Store
from tom_bench.tracking import follow, upload

pytestmark = pytest.mark.usefixtures("offline")
FIRST = "maze/first_order/seed-0"


def test_offline_runs_equal_the_stored_results(tmp_path, server):
    root = tmp_path / "results"
    for seed in (0, 1):
        analyse(store(root, spec(seed)))
    store(root, spec(0, "no_belief"), points=1, status="failed")
    store(root, spec(1, "no_belief"), points=0, status="unfinished")
    write_report(root)

    assert upload(root, "team/project")

    runs = read_offline(root)
    assert set(runs) == {FIRST, "maze/first_order/seed-1", "maze/no_belief/seed-0", "comparison/results"}
    run = runs["maze/first_order/seed-1"]
    assert run.points == curve(seed=1)
    assert (run.start["entity"], run.start["project"]) == ("team", "project")
    assert run.start["run_group"] == "maze/first_order"
    config = run.start["config"]["update"]
    assert (config["seed"], config["ppo"]) == (1, spec().ppo.model_dump())
    assert config["teams"]["good"]["options"] == config["task"]["options"] == {"n": 2}
    assert {"glob_name": "*", "options": {"defined": True}, "step_metric": "frames"} in run.records["metric"]
    summary = {"good/return": 2, "good/panel_return": 7.5, "good/score": 0.5, "good/probe/leak": 0.25}
    assert summary.items() <= run.summary.items()
    failed = runs["maze/no_belief/seed-0"]
    assert (failed.summary["error"], failed.records["exit"][0]["exit_code"]) == ("diverged", 1)
    assert server.bodies == []


def test_a_moved_and_resumed_folder_has_each_run_and_point_once(tmp_path, server, monkeypatch):
    root, moved = tmp_path / "results", tmp_path / "moved"
    with follow(root, "project"):
        store(root, points=2, status="unfinished")
        store(root, spec(1))
    assert read_offline(root)[FIRST].points == curve(points=2)

    shutil.move(root, moved)
    with follow(moved, "project"):
        store(moved)
    analyse(store(moved))
    write_report(moved)
    # A command that was killed as it wrote a run leaves that folder without its receipt.
    (read_offline(moved)[FIRST].folders[-1] / "tom-bench.json").unlink()
    for _ in range(2):
        assert upload(moved, "project")

    runs = read_offline(moved)
    assert (runs[FIRST].points, runs[FIRST].summary["good/score"]) == (curve(), 0.5)
    assert len(runs["maze/first_order/seed-1"].folders) == len(runs["comparison/moved"].folders) == 1

    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    subprocess.run([sys.executable, "-m", "wandb", "sync", *moved.glob("wandb/offline-*")], check=True)
    assert upload(moved, "project")
    assert len(server.runs) == 3
    assert logged(server.named("train")[FIRST].history) == curve()


def test_odd_and_long_names_respect_the_limits(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_DIR", str(tmp_path / "elsewhere"))
    root = tmp_path / "it's: a, folder?"
    for ending in "ab":
        store(root, spec(baseline="λ:;,#?/'\n" * 30 + ending, task="<b>" * 50))
    write_report(root)

    assert upload(root, "project")

    runs = [run.start for run in read_offline(tmp_path / "elsewhere").values()]
    assert len({run["run_id"] for run in runs}) == len({run["run_group"] for run in runs}) == 3
    for run in runs:
        assert run["run_id"].isalnum()
        assert max(len(run["display_name"]), len(run["run_group"])) <= 128
        assert all(len(tag) <= 64 for tag in run.get("tags", []))


def test_a_real_sweep_is_logged_as_it_is_stored(tmp_path):
    root = tmp_path / "results"
    keys = [f"{key}={value}" for key, value in TINY.items()]
    arguments = ["run", "baselines=[first_order]", "seeds=2", *keys, "--out", str(root), "--wandb", "project"]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert CliRunner().invoke(app, ["upload", str(root)], catch_exceptions=False).exit_code == 0

    runs = read_offline(root)
    assert [len(run.folders) for run in runs.values()] == [1, 1, 1]
    for stored in Store(root).runs():
        run = runs[f"physical_deception/first_order/seed-{stored.record.spec.seed}"]
        assert run.points == stored.record.outcome.curve
        assert stored.record.outcome.final.items() <= run.summary.items()
        assert run.summary["good/fixed_opponent_return"] == stored.analysis.scaled["good"].mean_return
    (report,) = runs["comparison/results"].points
    assert {"table-file", "image-file", "video-file"} <= {str(value) for value in report.values()}
    artifacts = [each for each in runs["comparison/results"].records["artifact"] if each["type"] == "results"]
    assert {"results.csv", "report/index.html"} <= {
        file["path"] for file in artifacts[0]["manifest"]["contents"]
    }


def test_disabled_mode_trains_and_logs_nothing(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    with follow(tmp_path / "results", "project"):
        store(tmp_path / "results")
    assert capfd.readouterr() == ("W&B is disabled, so nothing was logged.\n", "")
    assert not list(tmp_path.rglob("*wandb*"))
