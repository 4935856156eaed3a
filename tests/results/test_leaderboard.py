"""The leaderboard, on made-up shipped results whose scores are known."""

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from tests.results.synthetic import make_run, plugin, save
from tom_bench import UsageError, leaderboard
from tom_bench.cli import app
from tom_bench.results import reference
from tom_bench.results.inference import Sample
from tom_bench.results.leaderboard import Leaderboard, weighted_sum
from tom_bench.store.controls import Controls
from tom_bench.store.formats import Outcome, Scaled

TASKS = {"world": 1, "minds_a": 2, "minds_b": 2, "noise": 3}
SHIPPED = {"blind": (0, 0, -2, 0.9), "first": (1, 0, 0, 0.9), "able": (1, 0.8, 0.6, 0.9)}


def runs_of(baseline, scores, seeds=range(5), **spec):
    """Each seed is within 0.002 of its task's score. A score of None leaves the task out."""
    runs = []
    for task, score in zip(TASKS, scores, strict=False):
        for seed in seeds if score is not None else ():
            record, analysis = make_run(baseline, seed, "false_belief", **spec)
            record.spec = record.spec.model_copy(update={"task": plugin(task)})
            earned = score + 0.001 * (seed % 5 - 2)
            analysis.panel = {"good": earned}
            analysis.scaled = {"good": Scaled(opponent=None, mean_return=earned, floor=0, reference=1)}
            runs.append((record, analysis))
    return runs


@pytest.fixture(scope="module")
def shipped_folder(tmp_path_factory):
    runs = [run for name, scores in SHIPPED.items() for run in runs_of(name, scores)]
    runs += runs_of("oracle", (1, 1, 1))
    controls = {task: Controls("able", "blind", f"Order {order}", order) for task, order in TASKS.items()}
    return save(tmp_path_factory.mktemp("shipped") / "ladder", runs, [], ["oracle"], controls).parent


@pytest.fixture(autouse=True)
def shipped(shipped_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "SHIPPED", shipped_folder)
    monkeypatch.chdir(tmp_path)


def ranking(*dirs):
    return {row["Method"]: row for row in leaderboard(*dirs).to_dict("records")}


def test_abilities_weigh_alike_and_only_tasks_that_separate_count():
    rows = ranking()
    assert list(rows) == ["able", "first", "blind", "oracle"]
    assert [row["Overall"] for row in rows.values()] == pytest.approx([0.85, 0.5, 0, 1], abs=0.002)
    assert [row["Could be"] for row in rows.values()] == ["1", "2", "3", ""]
    assert rows["able"]["Order 2"] == pytest.approx(0.7)
    assert "Order 3" not in rows["able"]
    assert np.isnan(rows["oracle"]["Rank"]) and rows["oracle"]["Marks"] == "diagnostic"


def test_a_users_method_never_replaces_a_shipped_one_nor_gains_by_leaving_a_task_out(tmp_path):
    runs = runs_of("able", (1, 0.8, 0.6)) + runs_of("picky_good", (None, 1, None))
    rows = ranking(save(tmp_path / "mine", runs, []))
    assert [(rows[name]["Rank"], rows[name]["Could be"]) for name in ("able", "able (yours)")] == [
        (1, "1 to 2")
    ] * 2
    assert rows["picky (yours)"]["Overall"] == pytest.approx(0.25, abs=0.002)
    assert rows["picky (yours)"]["Marks"] == "1 of 3 tasks"


def test_a_failed_seed_scores_zero_and_a_policy_from_elsewhere_has_no_rank(tmp_path):
    fragile, imported = runs_of("fragile", (1,)), runs_of("imported", (1, 1, 1), [7])
    fragile[0][0].status, fragile[0][0].outcome = "failed", Outcome(error="diverged")
    for record, _ in imported:
        record.elsewhere = True
    rows = ranking(save(tmp_path / "mine", fragile + imported, []))
    assert rows["fragile (yours)"]["Order 1"] == pytest.approx(0.8, abs=0.002)
    assert np.isnan(rows["imported (yours)"]["Rank"]) and rows["able"]["Rank"] == 1
    assert rows["imported (yours)"]["Marks"] == "trained elsewhere"


@pytest.mark.parametrize(
    ("settings", "record", "reason"),
    [
        ({"seeds": range(3)}, {}, "4 seeds or more"),
        ({"seeds": [0, 1, 2, 3, 8]}, {}, "none left out"),
        ({"frames": 9_000_000}, {}, "9,000,000 frames"),
        ({"variant": "method.weight=2"}, {}, "variants"),
        ({}, {"off_standard": ["ppo.entropy=0.3"]}, "ppo.entropy=0.3"),
        ({}, {"status": "unfinished"}, "not finished"),
        ({}, {"off_standard": ["good.method.weight=2"]}, None),
    ],
)
def test_runs_count_only_under_the_protocol(tmp_path, settings, record, reason):
    runs = [(run.model_copy(update=record), analysis) for run, analysis in runs_of("idea", (1,), **settings)]
    board = Leaderboard.load(save(tmp_path / "mine", runs, []))
    assert ("idea (yours)" in [row[0] for row in board.table().rows]) == (reason is None)
    assert board.refusals() is None if reason is None else reason in board.refusals().rows[0][2]


def test_an_easier_task_of_the_same_name_does_not_count(tmp_path):
    runs = runs_of("idea", (1,))
    for record, _ in runs:
        record.spec = record.spec.model_copy(update={"task": plugin("world", difficulty=1)})
    assert "task.difficulty" in Leaderboard.load(save(tmp_path / "mine", runs, [])).refusals().rows[0][2]


def test_a_task_whose_ability_shows_among_strangers_is_scored_there(tmp_path, monkeypatch):
    runs = runs_of("able", (1,)) + runs_of("blind", (1,))
    for record, analysis in runs:
        analysis.with_strangers = {
            "good": analysis.panel["good"] - (0.4 if record.spec.baseline == "able" else 2)
        }
    controls = {"world": Controls("able", "blind", "Conventions", strangers=True)}
    monkeypatch.setattr(reference, "SHIPPED", save(tmp_path / "other/games", runs, [], [], controls).parent)
    assert [row["Overall"] for row in ranking().values()] == pytest.approx([0.6, 0])


def test_the_interval_is_welchs():
    first, second = np.random.default_rng(0).normal(0, [[1], [3]], (2, 6))
    found = weighted_sum([(1, Sample.of(first)), (-1, Sample.of(second[:4]))])
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_ind(first, second[:4], equal_var=False).confidence_interval()
    )


def test_the_command_says_what_is_missing_and_keeps_names_as_text(tmp_path):
    name = "=<script>[/bold]"
    mine = save(tmp_path / "mine", runs_of(name, (1, None, None, 1)) + runs_of("few", (1,), [0]), [])
    printed = " ".join(CliRunner().invoke(app, ["leaderboard", str(mine)]).output.split())
    assert f"{name} (yours) has no runs on minds_a, minds_b." in printed
    assert "few (yours) does not count on world. It takes 4 seeds" in printed
    assert "separate there: noise." in printed
    folder = tmp_path / "reports/leaderboard"
    assert "<script>" not in (folder / "index.html").read_text(encoding="utf-8")
    assert f"'{name} (yours)" in (folder / "tables/overall.csv").read_text(encoding="utf-8")
    with pytest.raises(UsageError, match="is a results folder"):
        leaderboard(out=mine)
