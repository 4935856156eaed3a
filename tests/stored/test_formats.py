import errno
import json
import os
import shutil

import pytest

import tom_bench
from tests.stored import released
from tom_bench import catalog
from tom_bench.config import overrides, sweeps
from tom_bench.config.expansion import Expansion
from tom_bench.errors import UsageError
from tom_bench.launch.batches import PendingBatches
from tom_bench.launch.checkpoints import Checkpoints
from tom_bench.launch.placement import Placement
from tom_bench.launch.resuming import Workload
from tom_bench.rollout.saved import read_policy
from tom_bench.store.folder import ANALYSIS, POLICY, RECORD, Store, read, write
from tom_bench.store.formats import FORMAT, Manifest
from tom_bench.tracking.entries import run_entry
from tom_bench.tracking.identity import Identities
from tom_bench.training.trainer import Trainer

RUN = "runs/physical_deception/second_order_good/seed-0"


@pytest.fixture
def trained(monkeypatch):
    """Each iteration that is trained, as its baseline and its number."""
    seen, advance = [], Trainer.advance

    def counted(self):
        seen.append((self.specs[0].baseline, self.iteration))
        advance(self)

    monkeypatch.setattr(Trainer, "advance", counted)
    return seen


@pytest.fixture
def edited_task(monkeypatch):
    """Every bundled file now has another hash, as it would after a comment was changed."""
    describe = catalog.describe
    monkeypatch.setattr(
        catalog, "describe", lambda loaded: describe(loaded).model_copy(update={"digest": "0" * 64})
    )


def test_an_interrupted_folder_resumes_with_the_settings_that_it_began_with(tmp_path, command, trained):
    root = released.copy("interrupted", tmp_path)
    status, printed = command(*released.LINE.split(), "--out", root)
    assert status == 0
    assert "Resuming 2 runs" in printed
    assert "second_order_good on physical_deception: ppo.clip=0.2822" in printed
    assert trained == [
        *(("second_order_good", index) for index in (5, 6, 7)),
        *(("second_order_adversary", index) for index in range(8)),
    ]
    expected = Store(released.folder("finished")).runs()
    for run, then in zip(Store(root).runs(), expected, strict=True):
        assert (run.finished, run.spec, run.record.key) == (True, then.spec, then.record.key)
        assert run.analysis.panel.keys() == {"good", "adversary"}
        if run.spec.baseline == "second_order_good":
            ours, theirs = (read_policy(each.folder)["teams"] for each in (run, then))
            for team, weights in theirs.items():
                assert all(ours[team][name].allclose(value, atol=1e-4) for name, value in weights.items())
    assert not (root / "checkpoints").exists()


@pytest.mark.usefixtures("edited_task")
def test_a_finished_folder_trains_and_measures_nothing_though_its_task_was_edited(tmp_path, command, trained):
    root = released.copy("finished", tmp_path)
    before = released.contents(root / "runs")
    status, printed = command(*released.LINE.split(), "--out", root)
    assert (status, trained) == (0, [])
    assert "Nothing to train" in printed
    assert "Not evaluated" not in printed
    assert released.contents(root / "runs") == before
    assert (root / "report/index.html").exists()


def test_new_seeds_take_the_stored_settings_and_a_request_for_others_is_refused(tmp_path, command):
    root = released.copy("finished", tmp_path)
    # This is the task's standard value, so only the command line shows that the user asked for it.
    status, printed = command(*released.LINE.split(), "ppo.clip=0.2038", "--out", root)
    assert status == 2
    assert "second_order_good on physical_deception with ppo.clip=0.2822, not ppo.clip=0.2038" in printed
    clips = {spec.baseline: spec.ppo.clip for spec in planned(root, "seeds=3")}
    assert clips == {"first_order": 0.2038, "second_order_good": 0.2822, "second_order_adversary": 0.1837}


def planned(root, *arguments, sweep="quick"):
    """The runs that repeating the released command, with more `arguments`, would train."""
    typed = overrides.parse(released.LINE.split()[2:-1]) | overrides.parse(arguments)
    request = sweeps.load(sweep, {key: value for key, value in typed.items() if value is not None})
    work = Workload.make(
        Store(root), Expansion(request).records, Placement.choose(request.keys, None), request
    )
    return [spec for batch in work.batches for spec in batch.specs]


def test_a_new_baseline_gets_the_settings_of_the_first_order_that_it_is_compared_with(tmp_path, monkeypatch):
    """A user's task had no settings of its own, and its first_order had those of the bundled file."""
    monkeypatch.setattr(catalog.load_task("physical_deception"), "ppo", {})
    root = released.copy("finished", tmp_path)
    assert {spec.ppo.learning_rate for spec in planned(root, "baselines=no_belief")} == {0.008806}
    asked = planned(root, "baselines=no_belief", "ppo.learning_rate=0.002")
    assert {(spec.ppo.learning_rate, spec.ppo.clip) for spec in asked} == {(0.002, 0.2038)}


def rename_baseline(root, old, new, source):
    for run in Store(root).runs():
        if run.spec.baseline == old:
            shutil.rmtree(run.folder)
            run.record.spec = run.spec.model_copy(update={"baseline": new})
            run.record.provenance["baseline"] = source
            write(Store(root).folder(run.spec) / RECORD, run.record)


def test_a_users_baseline_keeps_what_it_inherited_but_an_edit_to_its_file_is_refused(tmp_path):
    root, file = released.copy("interrupted", tmp_path), tmp_path / "mine.yaml"
    rename_baseline(root, "second_order_adversary", "mine", str(file))
    file.write_text("base: second_order_adversary\ngood: first_order")
    assert {spec.ppo.clip for spec in planned(root, f"baselines={file}")} == {0.1837}
    (record,) = root.glob("runs/*/mine/seed-0/run.json")
    record.write_text(record.read_text().replace('"frames":0', '"frames":8'))
    file.write_text(file.read_text() + "\nppo: {clip: 0.3}")
    with pytest.raises(UsageError, match="never overwritten or mixed"):
        planned(root, f"baselines={file}")


def test_a_sweep_finishes_the_baselines_that_it_no_longer_lists(tmp_path):
    root = released.copy("interrupted", tmp_path)
    rename_baseline(root, "second_order_adversary", "zero_reward_adversary", "zero_reward_adversary")
    write(root / "store.json", Manifest(sweeps=["controls"]))
    specs = planned(root, "baselines=null", "seeds=2", "compile=false", sweep="controls")
    assert [spec.seed for spec in specs if spec.baseline == "zero_reward_adversary"] == [0, 1]


def test_a_full_disk_during_the_report_advises_no_other_folder(tmp_path, command, monkeypatch):
    def full(descriptor):
        if any((root / "report").glob(".*.partial")):
            raise OSError(errno.ENOSPC, "No space left on device")

    root = released.copy("finished", tmp_path)
    monkeypatch.setattr(os, "fsync", full)
    monkeypatch.setattr("tom_bench.results.documents.render", lambda _: {})
    for arguments in ([*released.LINE.split(), "--out", root], ["report", root]):
        status, printed = command(*arguments)
        assert status == 1
        assert "Free some space" in printed
        assert "--out" not in printed.splitlines()[-1]


def test_a_copy_without_wandb_json_gets_the_ids_that_format_1_gave(tmp_path):
    runs = Store(released.folder("finished")).runs()
    ids = [Identities().of_run(run.spec, run_entry(run), settled=True) for run in runs]
    # The release gave these to first_order's and second_order_good's seed 0.
    assert (ids[0], ids[4]) == ("1989347518d02375", "9b84510c205d5080")


def test_a_folder_reports_and_plays_what_it_stored(tmp_path, command):
    root = released.copy("finished", tmp_path)
    status, printed = command("report", root)
    assert status == 0
    assert "1.47 ± 0.05" in printed
    status, printed = command("play", "physical_deception", "--good", root / RUN, "--episodes", 16)
    assert status == 0, printed


def test_recurrent_weights_play_as_they_did_and_their_checkpoint_goes_on(tmp_path):
    root = released.copy("recurrent", tmp_path)
    rows = tom_bench.load_results(root)
    assert list(rows.status) == ["finished", "finished", "unfinished", "unfinished"]
    played = tom_bench.play("physical_deception", root / rows.folder[0], episodes=4)
    assert list(played["return"].values()) == pytest.approx(list(rows["return"][:2]), abs=1e-3)
    (batch,) = read(root / "checkpoints/batches.json", PendingBatches).batches
    trainer = Trainer(batch.specs)
    trainer.load_state_dict(Checkpoints(batch.folder(Store(root))).load(pytest.fail))
    assert trainer.iteration == 2
    while not trainer.finished:
        trainer.advance()
    assert [point["frames"] for point in trainer.outcomes()[0].curve] == [0, 16, 32]


def test_format_1_weights_are_checked_by_their_archive_and_by_the_analysis(tmp_path):
    folder = released.copy("finished", tmp_path) / RUN
    sound = (folder / POLICY).read_bytes()
    shutil.copy(folder.with_name("seed-1") / POLICY, folder / POLICY)
    with pytest.raises(UsageError, match="belongs to another run"):
        read_policy(folder)
    (folder / ANALYSIS).unlink()
    weights = read_policy(released.folder("finished") / RUN)["teams"]["good"]
    start = sound.index(max(weights.values(), key=lambda each: each.numel()).numpy().tobytes())
    (folder / POLICY).write_bytes(sound[:start] + bytes(4) + sound[start + 4 :])
    with pytest.raises(UsageError, match=r"is damaged\. Repeat the"):
        read_policy(folder)


@pytest.mark.parametrize("name", ["store.json", f"{RUN}/{RECORD}", f"{RUN}/{ANALYSIS}"])
def test_a_newer_format_is_refused_and_not_taken_for_damage(tmp_path, command, name):
    root = released.copy("finished", tmp_path)
    (root / name).write_text(json.dumps({"format": FORMAT + 1}))
    before = released.contents(root / "runs")
    status, printed = command(*released.LINE.split(), "--out", root)
    assert status == 2
    assert "upgrade tom-bench" in printed
    assert released.contents(root / "runs") == before
