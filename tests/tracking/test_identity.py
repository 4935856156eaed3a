import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.stored import released
from tests.tracking.folders import read_offline, spec, store, write_report
from tests.tracking.stand_in import KEY
from tom_bench.config.settings import PPO
from tom_bench.errors import UsageError
from tom_bench.store.folder import RECORD, Store, write
from tom_bench.store.identity import digest
from tom_bench.store.runs import Run
from tom_bench.tracking import client, follow, upload
from tom_bench.tracking.entries import run_entry
from tom_bench.tracking.identity import Identities
from tom_bench.tracking.names import Target, fit


def identify(root, run=None, settled=True, **progress):
    stored = Run.open(store(root, run, **progress))
    identities = Identities.load(root)
    name = identities.of_run(stored.record.spec, run_entry(stored), settled)
    identities.save(root)
    return name


def test_different_settings_or_results_never_share_an_id(tmp_path):
    ids = [
        identify(tmp_path / "a"),
        identify(tmp_path / "a", spec(seed=1)),
        identify(tmp_path / "b", spec(ppo=PPO(clip=0.3))),
        identify(tmp_path / "c", shift=1e-9),
        # Alike so far, but nothing says that they will stay so.
        identify(tmp_path / "d", points=1, status="unfinished"),
        identify(tmp_path / "e", points=1, status="unfinished"),
    ]
    assert len(set(ids)) == len(ids)


def test_copies_of_finished_results_share_an_id_wherever_the_task_file_lies(tmp_path):
    moved = spec().model_copy(update={"task": spec().task.model_copy(update={"source": "/elsewhere.py"})})
    assert identify(tmp_path / "a") == identify(tmp_path / "b", moved)


def test_a_run_keeps_its_id_until_its_past_changes(tmp_path):
    first = identify(tmp_path, points=3, status="unfinished", settled=False)
    assert identify(tmp_path, points=2, status="unfinished") is None
    assert identify(tmp_path) == first
    assert identify(tmp_path, shift=1.0) not in (first, None)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(), st.text(), st.integers(0, 200))
def test_fitted_names_are_short_and_stay_distinct(one, other, shared):
    names = {"λ" * shared + one, "λ" * shared + other}
    fitted = {fit(name, 64) for name in names}
    assert len(fitted) == len(names)
    assert all(name.isprintable() and len(name.encode()) <= 64 for name in fitted)


def test_targets():
    assert Target.parse("my project") == Target(None, "my project")
    assert Target.parse(" team / project ") == Target("team", "project")


@pytest.mark.parametrize(
    "target", ["", "a/", "/b", "a/b/c", "a:b", "50%", "a\nb", "p" * 129, "https://host/a/b"]
)
def test_a_bad_target_is_refused(tmp_path, target):
    with pytest.raises(UsageError, match="W&B project"), follow(tmp_path, target):
        pytest.fail("training began")


def test_upload_refuses_a_folder_without_results(tmp_path):
    with pytest.raises(UsageError, match="not a results folder"):
        upload(tmp_path, "project")
    store(tmp_path, points=0, status="unfinished")
    with pytest.raises(UsageError, match="no results yet"):
        upload(tmp_path, "project")


def test_an_error_that_echoes_the_key_is_shown_without_it():
    assert client.describe(ValueError(f"bad\n request {KEY}")) == "bad request [key]"


@pytest.mark.parametrize(("before", "after"), [({}, "false"), ({"WANDB_ERROR_REPORTING": "true"}, "true")])
def test_error_reporting_is_off_unless_the_user_chose(monkeypatch, before, after):
    monkeypatch.setitem(sys.modules, "wandb", object())
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", dict(before))
        client.import_wandb()
        assert os.environ["WANDB_ERROR_REPORTING"] == after


def test_the_commands_do_not_import_wandb():
    code = "import sys, tom_bench.cli, tom_bench.tracking; sys.exit('wandb' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def ids(root):
    return {key: each.id for key, each in Identities.load(root).runs.items()}


def test_a_format_1_folder_is_uploaded_under_the_ids_that_it_has(tmp_path, offline):
    root = released.copy("finished", tmp_path)
    # As if the runs had been begun under these ids, and their records since written in today's format.
    (root / "wandb.json").write_bytes((released.folder("interrupted") / "wandb.json").read_bytes())
    for run in Store(root).runs():
        write(run.folder / RECORD, run.record)
    write_report(root)
    assert upload(root)
    expected = ids(released.folder("finished"))
    assert ids(root) == expected
    # W&B knows a run by a hash of the folder's id and the project, as it did in format 1.
    sent = {run.start["run_id"] for run in read_offline(root).values()}
    assert {digest([each, "project"]) for each in expected.values()} < sent
