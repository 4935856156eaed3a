import json
import shutil
import socket
import subprocess
import sys

import pytest
from filelock import FileLock

from tests.tracking.folders import analyse, curve, logged, spec, store, wait_for, write_report
from tests.tracking.stand_in import KEY
from tom_bench.errors import UsageError
from tom_bench.tracking import follow, logger, upload, worker

FIRST = "maze/first_order/seed-0"


def assert_each_point_once(run, points):
    assert logged(run.history) == points
    assert run.lines_received == len(points)


def test_a_run_is_followed_live_and_upload_adds_nothing(tmp_path, server, capfd):
    root, moved = tmp_path / "results", tmp_path / "moved"
    with follow(root, "team/project"):
        store(root, points=2, status="unfinished")
        wait_for(lambda: FIRST in server.named("train") and server.named("train")[FIRST].history)
        run = server.named("train")[FIRST]
        assert run.exit_code is None
        folder = store(root)
        wait_for(lambda: run.exit_code == 0)
        analyse(folder)
        (folder / "policy.pt").write_text("weights")
        write_report(root)
        (root / "report" / "notes.md").write_text("my own notes")

    assert_each_point_once(run, curve())
    assert (run.summary["good/score"], run.summary["status"]) == (0.5, "finished")
    comparison = server.named("comparison")["comparison/results"]
    kinds = {key: value["_type"] for key, value in comparison.history[0].items() if isinstance(value, dict)}
    assert kinds == {
        "tables/results": "table-file",
        "tables/verdicts": "table-file",
        "figures/curves": "image-file",
        "episodes/maze/first_order": "video-file",
    }
    table = server.files[f"{comparison.fields['name']}/{comparison.history[0]['tables/results']['path']}"]
    assert json.loads(table)["data"] == [["maze", 0, 1.5, None]]
    (artifact,) = (name for name in server.committed if name.startswith("results-"))
    files = {
        path.removeprefix(f"{artifact}/"): body
        for path, body in server.files.items()
        if f"{artifact}/" in path
    }
    assert files == {
        name: (root / name).read_bytes()
        for name in [
            *("store.json", "results.csv", "report/index.html", "report/figures/curves.png"),
            "report/verdicts.csv",
            *(f"runs/{FIRST}/run.json", f"runs/{FIRST}/analysis.json"),
        ]
    }
    assert capfd.readouterr() == ("W&B: 2 runs up to date in team/project.\n", "")

    committed = set(server.committed)
    shutil.move(root, moved)
    assert upload(moved, "team/project")
    assert len(server.runs) == 2
    assert_each_point_once(run, curve())
    assert (comparison.lines_received, server.committed) == (1, committed)

    # Nothing about the code or the machine leaves, and the key stays in the requests' headers.
    names = {path.split("/", 1)[1] for path in server.files if path.startswith(run.fields["name"])}
    assert names == {"config.yaml", "wandb-summary.json"}
    assert not {"host", "commit", "repo"} & {key for key, value in run.fields.items() if value}
    assert "/private/" not in run.fields["config"]
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in content for content in written + server.bodies)


def test_a_server_that_hangs_in_mid_run_costs_nothing_and_upload_fills_the_gap(
    tmp_path, server, monkeypatch, capfd
):
    monkeypatch.setattr(logger, "FINISH_PATIENCE", 1)
    root = tmp_path / "results"
    with follow(root, "project"):
        store(root, points=2, status="unfinished")
        wait_for(lambda: any(len(run.history) == 2 for run in list(server.runs.values())))
        server.answering.clear()
        for seed in (0, 1):
            store(root, spec(seed))
        write_report(root)
    assert f"tom-bench upload {root} --wandb project" in capfd.readouterr().err
    assert [len(run.history) for run in server.runs.values()] == [2]

    server.answering.set()
    assert upload(root, "project")

    for seed in (0, 1):
        assert_each_point_once(server.named("train")[f"maze/first_order/seed-{seed}"], curve(seed))
    assert len(server.runs) == 3


def test_data_that_the_server_refuses_is_reported_and_sent_again(tmp_path, server, capfd):
    root = tmp_path / "results"
    server.stream_status = 400
    with follow(root, "project"):
        store(root)
    assert "W&B is missing some results" in capfd.readouterr().err

    server.stream_status = 200
    write_report(root)
    assert upload(root, "project")
    assert_each_point_once(server.named("train")[FIRST], curve())


def test_training_starts_although_the_server_is_down(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(logger, "LOGIN_PATIENCE", 0.5)
    monkeypatch.setattr(logger, "FINISH_PATIENCE", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ZeroDivisionError), follow(tmp_path / "results", "project"):
            store(tmp_path / "results")
            raise ZeroDivisionError("the block's own error is the one that is seen")
    assert "tom-bench upload" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("key", "cause"),
    [("", "No W&B API key"), ("short", "40\\+ characters"), ("f" * 40, "rejected the API key")],
)
def test_without_a_good_key_the_advice_comes_before_training(tmp_path, monkeypatch, key, cause):
    monkeypatch.setenv("WANDB_API_KEY", key)
    with pytest.raises(UsageError, match=cause) as refusal, follow(tmp_path / "results", "project"):
        pytest.fail("training began")
    assert "wandb login" in str(refusal.value)
    assert "WANDB_MODE=offline" in str(refusal.value)
    assert not (tmp_path / "results").exists()


def test_the_logger_has_the_folder_to_itself_and_ends_with_a_killed_command(tmp_path, server, capfd):
    root = tmp_path / "results"
    store(root, points=2, status="unfinished")
    code = "import sys, tom_bench.tracking as t\nwith t.follow(sys.argv[1], 'project'): sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", code, root], stdin=subprocess.PIPE) as command:
        wait_for(lambda: any(run.history for run in list(server.runs.values())))
        assert not upload(root, "project")
        assert "Another command is logging" in capfd.readouterr().err
        command.kill()
    FileLock(root / worker.LOCK).acquire(timeout=60).lock.release()

    store(root)
    write_report(root)
    assert upload(root)
    assert_each_point_once(server.named("train")[FIRST], curve())


def test_a_folder_that_grows_keeps_its_comparison(tmp_path, server):
    for seed in (0, 1):
        store(tmp_path / "results", spec(seed))
        write_report(tmp_path / "results")
        assert upload(tmp_path / "results", "project")
    assert len(server.runs) == 3
    assert len(server.named("comparison")["comparison/results"].history) == 2
