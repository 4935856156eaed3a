"""Uploading again: what a user changed on the server stays, and what has arrived is not sent twice."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tracking.folders import analyse, curve, logged, read_offline, spec, store, wait_for, write_report
from tom_bench.store.folder import Store
from tom_bench.tracking import follow, logger, upload
from tom_bench.tracking.receipts import RECEIPTS, Receipts

FIRST = "maze/first_order/seed-0"


def mentioned(server):
    """The runs that requests have written to since the last call."""
    bodies, server.bodies[:] = [body for body in server.bodies if b"RunResumeStatus" not in body], []
    return {name for name in server.runs if any(name.encode() in body for body in bodies)}


def test_a_repeat_sends_only_what_is_new_and_keeps_the_users_labels(tmp_path, server, monkeypatch):
    root = tmp_path / "results"
    folder, _ = store(root), store(root, spec(1))
    write_report(root)
    assert upload(root, "project")
    run, other = server.named("train")[FIRST], server.named("train")["maze/first_order/seed-1"]
    assert (run.fields["tags"], run.fields["groupName"]) == (["maze", "first_order"], "maze/first_order")
    own = {"displayName": "my best", "tags": ["keep"], "groupName": "figure 2", "notes": "Look here."}
    run.fields |= own
    mentioned(server)

    assert upload(root, "project")
    assert sum(b"RunResumeStatus" in body for body in server.bodies) == 1
    assert mentioned(server) == set()

    monkeypatch.setenv("WANDB_TAGS", "left,over")
    analyse(folder)
    write_report(root)
    assert upload(root, "project")
    assert other.fields["name"] not in mentioned(server)
    assert run.summary["good/score"] == 0.5
    assert own.items() <= run.fields.items()

    # As for a folder from before there were receipts, or a copy without them.
    (root / RECEIPTS).write_text("{")
    assert upload(root, "project")
    assert run.fields["name"] in mentioned(server)
    assert own.items() <= run.fields.items()
    assert (logged(run.history), run.lines_received, len(server.runs)) == (curve(), 4, 3)
    assert upload(root, "project")
    assert mentioned(server) == set()


def test_a_project_that_was_emptied_gets_everything_again(tmp_path, server):
    for seed in range(3):
        store(tmp_path / "results", spec(seed), status="failed")
    for _ in range(2):
        server.runs.clear()
        assert upload(tmp_path / "results", "project")
        runs = server.named("train")
        assert [logged(runs[name].history) for name in sorted(runs)] == [curve(seed) for seed in range(3)]


def test_receipts_hold_for_one_destination(tmp_path):
    Receipts(tmp_path, ["server", "one"]).add("run", "content")
    Receipts(tmp_path, ["server", "two"]).clear()
    assert [Receipts(tmp_path, ["server", name]).content("run") for name in ("one", "two")] == [
        "content",
        None,
    ]


def test_an_upload_that_meets_429_carries_on_from_where_it_was(tmp_path, server, monkeypatch):
    root, admitted = tmp_path / "results", []
    for seed in range(4):
        store(root, spec(seed), status="failed")

    def two_runs_only(path, body):
        if b"RunResumeStatus" not in body:
            return False
        name = json.loads(body)["variables"]["name"]
        admitted.append(name)
        return name not in admitted[:2]

    def give_up_once_two_have_arrived(self, awaited, patience):
        for _ in until(self, awaited, patience):
            yield
            if awaited == "done" and self._heard.get("sent", [0])[0] == 2:
                return

    server.too_many, until = two_runs_only, logger._Worker._until
    with monkeypatch.context() as impatient:
        impatient.setattr(logger._Worker, "_until", give_up_once_two_have_arrived)
        assert not upload(root, "project")
    arrived = mentioned(server)
    assert len(arrived) == 2

    # Now the limit passes within the upload, which waits it out.
    streams = itertools.count()
    server.too_many = lambda path, body: path.endswith("/file_stream") and next(streams) < 2
    assert upload(root, "project")
    assert mentioned(server) == server.runs.keys() - arrived
    for seed in range(4):
        run = server.named("train")[f"maze/first_order/seed-{seed}"]
        assert (logged(run.history), run.lines_received) == (curve(seed), 4)


def test_a_run_that_could_not_be_opened_is_sent_by_the_same_command_later(tmp_path, server, monkeypatch):
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "1")
    root = tmp_path / "results"
    server.too_many = lambda path, body: b"RunResumeStatus" in body
    with follow(root, "project"):
        store(root)
        wait_for(
            lambda: any(b"ERROR" in log.read_bytes() for log in root.glob("wandb/*/logs/*-internal.log"))
        )
        server.too_many = lambda path, body: False
    assert logged(server.named("train")[FIRST].history) == curve()


def test_a_later_offline_folder_carries_no_labels_for_sync_to_force(tmp_path, offline):
    root = tmp_path / "results"
    for points in (2, 3):
        store(root, points=points, status="unfinished")
        assert upload(root, "project")
    first, _ = read_offline(root)[FIRST].folders
    first.rename(tmp_path / "first")
    (later,) = read_offline(root).values()
    assert not {"display_name", "tags", "run_group"} & later.start.keys()


@pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc")
def test_the_logger_does_not_read_the_standard_input_that_libraries_inspect(tmp_path, offline):
    """On Windows, numpy's import would hang."""
    with Store(tmp_path / "results").lock():
        command = [sys.executable, "-m", "tom_bench.tracking.worker", tmp_path / "results", "project", "live"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        assert json.loads(process.stdout.readline())[0] == "started"
        assert Path(f"/proc/{process.pid}/fd/0").readlink() == Path(os.devnull)
        process.stdin.write(b"\n")
        assert json.loads(process.stdout.readlines()[-1])[0] == "done"
