import pytest

from tests.results.synthetic import plugin, save, sweep
from tom_bench.results import controls, reference
from tom_bench.results.study import Study
from tom_bench.results.suite import Suite
from tom_bench.store.controls import Controls

TASK, BOTH = "false_belief", ["able", "unable"]
CONTROLS = Controls("able", "unable", "Telling")


@pytest.fixture(autouse=True)
def shipped(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "SHIPPED", tmp_path / "shipped")
    return tmp_path / "shipped"


def runs(gap, seeds=5, task=TASK, baselines=BOTH):
    return sweep(baselines, range(seeds), task, {"able": gap})


def separation(root):
    study = Study.load(root)
    return controls.separation(study, study.sections[0], "good")


@pytest.mark.parametrize(
    ("gap", "seeds", "mark"),
    [(5, 5, "separates"), (0, 5, "does not separate"), (-5, 5, "does not separate"), (5, 3, "untested")],
)
def test_separation_is_measured_from_the_runs(tmp_path, gap, seeds, mark):
    found = separation(save(tmp_path / "mine", runs(gap, seeds), [], controls={TASK: CONTROLS}))
    assert (found.mark, found.separates, found.shipped) == (mark, mark == "separates", False)


def test_the_shipped_runs_answer_only_where_the_users_cannot(tmp_path, shipped):
    save(shipped / "standard", runs(5), [], controls={TASK: CONTROLS})
    unequal = runs(0, baselines=["able"]) + sweep(["unable"], task=TASK, frames=10)
    for name, own in (("absent", runs(0, baselines=["mine"])), ("few", runs(0, 3)), ("unequal", unequal)):
        found = separation(save(tmp_path / name, own, []))
        assert (found.separates, found.shipped, found.controls) == (True, True, CONTROLS)
    assert separation(save(tmp_path / "enough", runs(0), [])).mark == "does not separate"
    (row,) = controls.table(Study.load(tmp_path / "absent")).rows
    assert row[2:6] + row[7:] == ["Telling", *BOTH, "own partner", "separates", "shipped"]
    assert row[6].value == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("changes", "mark"), [({"options": {"max_steps": 9}}, "untested"), ({"bundled": False}, "no controls")]
)
def test_the_shipped_runs_say_nothing_of_another_task(tmp_path, shipped, changes, mark):
    save(shipped / "standard", runs(5), [], controls={TASK: CONTROLS})
    ((record, analysis),) = runs(0, 1, baselines=["mine"])
    task = plugin(TASK, max_steps=25).model_copy(update=changes)
    record.spec = record.spec.model_copy(update={"task": task})
    assert separation(save(tmp_path / "mine", [(record, analysis)], [])).mark == mark


def test_only_tasks_that_separate_enter_the_overall_score(tmp_path):
    own = runs(4) + runs(0, task="reference_game") + runs(9, task="symmetric_tom")
    own += sweep(["peeks"], task=TASK, effects={"peeks": 9})
    declared = dict.fromkeys([TASK, "reference_game"], CONTROLS)
    suite = Suite.of(Study.load(save(tmp_path / "mine", own, [], ["peeks"], declared)), "good")
    assert suite.uncounted == {"reference_game": "does not separate", "symmetric_tom": "no controls"}
    table = suite.interquartile_means()
    assert table.columns[2:] == [TASK, "reference_game (not counted)", "symmetric_tom (not counted)"]
    assert {row[0]: row[1].value for row in table.rows} == pytest.approx({"able": 1, "unable": 0.6}, abs=0.04)


def test_a_task_whose_controls_differ_with_strangers_is_scored_with_strangers(tmp_path):
    own = runs(0) + runs(0, task="reference_game")
    for record, analysis in own[:10]:
        analysis.with_strangers = {"good": 2 + 6 * (record.spec.baseline == "able") + record.spec.seed / 100}
    declared = {TASK: Controls(*BOTH, "Conventions", strangers=True)}
    suite = Suite.of(Study.load(save(tmp_path / "mine", own, [], controls=declared)), "good")
    assert suite.tasks == [TASK]
    assert [suite.means[name][TASK] for name in BOTH] == pytest.approx([0.702, 0.102])
