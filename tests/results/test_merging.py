import shutil

import pytest

from tests.results.synthetic import make_run, plugin, save, sweep
from tom_bench import UsageError, load_results
from tom_bench.config.settings import PPO
from tom_bench.results import tables
from tom_bench.results.study import Study
from tom_bench.store.formats import Outcome


def run_of_task(seed=0, baseline="first_order", **changes):
    record, analysis = make_run(baseline, seed)
    record.spec = record.spec.model_copy(update={"task": record.spec.task.model_copy(update=changes)})
    return record, analysis


def merged(tmp_path, *runs):
    return load_results(*(save(tmp_path / str(index), [run]) for index, run in enumerate(runs)))


def test_rows_are_the_stored_numbers_after_a_move(tmp_path):
    record, analysis = make_run("no_belief", 3)
    shutil.move(save(tmp_path / "old", [(record, analysis)]), tmp_path / "new")
    good, adversary = load_results(tmp_path / "new").to_dict("records")
    assert (good["team"], good["seed"], good["frames"]) == ("good", 3, 2_000_000)
    assert adversary["return"] == record.outcome.final["adversary/return"]
    assert good["panel_return"] == analysis.panel["good"]
    assert good["scaled_score"] == pytest.approx((good["return"] - 1) / 10)
    assert (tmp_path / "new" / good["folder"] / "run.json").is_file()


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        ({}, {"version": 2}, r"task version \(1 and 2\)"),
        ({}, {"options": {"max_steps": 50}}, r"task.max_steps \(25 and 50\)"),
        ({"bundled": False, "digest": "aa"}, {"bundled": False, "digest": "bb"}, r"file hash \(aa and bb\)"),
    ],
)
def test_mixed_tasks_are_refused_by_name(tmp_path, first, second, named):
    with pytest.raises(UsageError, match=f"physical_deception.*{named}"):
        merged(tmp_path, run_of_task(**first), run_of_task(1, "no_belief", **second))


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"ppo": PPO(clip=0.1)}, "ppo.clip"),
        ({"frames": 5}, "frames"),
        (
            {"teams": {"good": plugin("first_order", size=2), "adversary": plugin("first_order")}},
            "good.method.size",
        ),
    ],
)
def test_a_baseline_with_two_settings_is_never_pooled(tmp_path, changes, named):
    with pytest.raises(UsageError, match=f"Mixed settings of first_order.*{named}"):
        merged(tmp_path, make_run(), make_run(seed=1, **changes))


def test_duplicates_from_two_machines_count_once(tmp_path):
    here, there = (run_of_task(bundled=False, digest="aa", source=path) for path in ("/a/t.py", "/b/t.py"))
    there[0].provenance["hardware"] = "another"
    assert len(merged(tmp_path, here, there)) == 2
    assert len(load_results(tmp_path / "0", tmp_path / "1" / ".." / "0")) == 2


def test_conflicting_runs_are_refused(tmp_path):
    with pytest.raises(UsageError, match="Conflicting runs: first_order, seed 0"):
        merged(tmp_path, make_run(), make_run(effect=0.01))


@pytest.mark.parametrize("order", [1, -1])
def test_a_finished_copy_replaces_an_unfinished_one(tmp_path, order):
    record, analysis = make_run()
    unfinished = record.model_copy(update={"status": "unfinished", "outcome": Outcome()})
    assert set(merged(tmp_path, *[(record, analysis), (unfinished, analysis)][::order]).status) == {
        "finished"
    }


def test_unfinished_failed_missing_and_off_standard_runs_are_marked(tmp_path):
    runs = sweep(["no_belief", "first_order"], range(3))
    runs[0][0].status, runs[0][0].outcome.error = "failed", "The loss is NaN"
    runs[1][0].status = "unfinished"
    runs[3][0].off_standard = ["frames=5"]
    frame = load_results(save(tmp_path, runs[:-1]))
    assert frame["return"].isna().tolist() == (frame.status != "finished").tolist()
    assert frame.status.value_counts().to_dict() == {"finished": 6, "failed": 2, "unfinished": 2}
    study = Study.load(tmp_path)
    rows = tables.table_1(study.sections[0]).text_rows()
    assert [(row[1], row[-1]) for row in rows] == [
        ("1", "1 failed, 1 unfinished"),
        ("2", "1 missing, off-standard"),
    ]
    assert "±" not in rows[0][2]
    assert all(text in tables.marked_runs(study).markdown() for text in ("The loss is NaN", "frames=5"))


def test_folders_without_results_are_refused(tmp_path):
    with pytest.raises(UsageError, match="not a results folder"):
        load_results(tmp_path)
    with pytest.raises(UsageError, match="holds no runs"):
        load_results(save(tmp_path, []))
