"""Damaged files are made again, and a user's own files are left alone."""

# Fixtures that are imported, and then named as arguments, look like redefinitions.
# ruff: noqa: F811

import json
import shutil
from pathlib import Path

import pytest

from tests.launch.test_resuming import RUN, contents, interrupted, iterations, uninterrupted  # noqa: F401
from tom_bench.errors import UsageError
from tom_bench.store.folder import Store

pytestmark = pytest.mark.usefixtures("iterations")
FIRST, SECOND = (Path(f"out/runs/guess/no_belief/seed-{seed}") for seed in (0, 1))
BOTH = f"{RUN} seeds=2 batch=1"


@pytest.fixture
def finished(command, iterations, tmp_path_factory, _made=[]):  # noqa: B006
    """`out` holds two finished seeds, each trained alone."""
    if not _made:
        assert command(BOTH)[0] == 0
        _made.append(shutil.copytree("out", tmp_path_factory.mktemp("finished") / "out"))
    shutil.copytree(_made[0], "out", dirs_exist_ok=True)
    iterations.clear()


def zero_the_middle(path):
    data = path.read_bytes()
    middle = len(data) // 2
    path.write_bytes(data[:middle] + bytes(512) + data[middle + 512 :])


def empty(path):
    path.write_bytes(b"")


def swap(path):
    shutil.copy(FIRST / path.name, path)


@pytest.mark.parametrize(
    ("name", "damage"),
    [("policy.pt", each) for each in (zero_the_middle, swap, Path.unlink)] + [("run.json", empty)],
)
def test_a_damaged_run_alone_is_trained_again(command, finished, iterations, numbers, name, damage):
    expected = numbers("out")
    (SECOND / "analysis.json").write_text('{"format": 2, "panel": {"good": 99}}')
    damage(SECOND / name)
    before = contents()
    assert "trained again" in command(f"{BOTH} --dry-run")[1]
    assert contents() == before
    status, printed = command(BOTH)
    assert status == 0
    assert "The run is trained again" in printed
    assert iterations == [([1], index) for index in range(8)]
    assert numbers("out") == expected
    assert not (SECOND / "analysis.json").exists()
    assert damage is Path.unlink or (SECOND / f"{name}.damaged").read_bytes() == before[SECOND / name]


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format": "2"}', '{"format": 1, "panel": 3}', "[" * 100_000], ids=len
)
@pytest.mark.parametrize("name", ["store.json", "runs/guess/no_belief/seed-1/analysis.json"])
def test_other_damaged_files_name_their_remedy_and_cost_no_training(
    command, finished, iterations, name, text
):
    store = Store(Path("out"))
    Path("out", name).write_text(text)
    with pytest.raises(UsageError, match=f"{name} is damaged. Repeat the `tom-bench run` command"):
        store.manifest(), store.runs()
    status, printed = command(BOTH)
    assert status == 0
    assert name in printed
    assert (iterations, store.manifest().sweeps, len(store.runs())) == ([], ["tiny"], 2)


def test_a_lost_manifest_forgets_no_diagnostic(command, iterations):
    iterations.stop = 0
    command(f"{RUN} baselines=oracle_belief_good")
    Path("out/store.json").unlink()
    iterations.stop = 0
    assert command(RUN)[0] == 130
    assert Store(Path("out")).manifest().diagnostics == ["oracle_belief_good"]


def test_a_damaged_run_of_another_command_is_set_aside(command, finished, iterations):
    empty(SECOND / "run.json")
    status, printed = command(RUN)
    assert (status, iterations) == (0, [])
    assert "The run is left out" in printed
    assert (SECOND / "policy.pt").exists()


def test_a_folder_whose_weights_were_all_deleted_is_not_trained_again(command, finished, iterations):
    for folder in (FIRST, SECOND):
        (folder / "policy.pt").unlink()
    assert (command(BOTH)[0], iterations) == (0, [])


@pytest.mark.parametrize(
    "path", [Path("out/checkpoints/batches.json"), SECOND / "run.json"], ids=lambda p: p.name
)
def test_a_damaged_plan_still_finds_its_checkpoint(
    command, interrupted, iterations, numbers, uninterrupted, path
):
    empty(path)
    assert command(f"{RUN} seeds=2")[0] == 0
    assert [index for _, index in iterations] == [5, 6, 7]
    assert numbers("out") == uninterrupted("run tiny.yaml seeds=2")


def test_only_our_own_files_are_removed_with_the_checkpoints(command, interrupted):
    batch, root = interrupted.parent, interrupted.parent.parent
    theirs = [root / "notes.txt", root / "kept/latest.pt", batch / "best.pt", batch / ".draft.partial"]
    theirs.append(FIRST / ".draft.partial")
    for path in [*theirs, batch / ".latest.pt.123.partial"]:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    assert command(f"{RUN} seeds=2")[0] == 0
    assert set(contents(root)) == set(theirs[:-1])
    assert all(path.read_text() == "mine" for path in theirs)


def test_someone_elses_store_json_is_left_alone(command):
    Path("out").mkdir()
    Path("out/store.json").write_text(json.dumps({"apples": 3}))
    before = contents()
    status, printed = command(RUN)
    assert status == 2
    assert "is not a results folder" in printed
    assert contents() == before
