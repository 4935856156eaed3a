"""The ladder's chapter, from made-up runs whose scores are known."""

import pytest

from tests.results.synthetic import make_run, plugin, save
from tom_bench.results.contents import Contents, all_tables
from tom_bench.results.drawing import Plot
from tom_bench.results.study import Study
from tom_bench.store.formats import Comparison, MindAccuracy, Scaled

TASKS = {"a_third": 3, "b_first": 1, "c_second": 2}
BASELINES = {"order_3": 3, "no_belief": 0, "order_2": 2}
STANDARD = 3


def rung_run(task, baseline, seed, difficulty=None, order=None, ability=None):
    """It scores 1 if its baseline has the task's order, or else 1 / difficulty. Held out, it scores half."""
    order, ability = order or TASKS[task], BASELINES[baseline] if ability is None else ability
    level, variant = difficulty or STANDARD, f"task.difficulty={difficulty}" if difficulty else ""
    record, analysis = make_run(baseline, seed, "false_belief", variant=variant)
    record.spec = record.spec.model_copy(update={"task": plugin(task, difficulty=level, held_out=False)})
    record.off_standard = [variant] if level != STANDARD else []
    score = (1 if ability >= order else 1 / level) + 0.01 * (2 * seed - 1)
    analysis.scaled = {"good": Scaled(opponent=None, mean_return=1 + 2 * score, floor=1, reference=3)}
    analysis.held_out = {"good": Scaled(opponent=None, mean_return=score, floor=0, reference=2)}
    minds = {
        each: MindAccuracy(probed=each > ability, overall=0.7, true_belief=0.9, false_belief=score)
        for each in range(2, order + 1)
    }
    for each in minds.values():
        each.untrained = MindAccuracy(probed=True, overall=0.6, false_belief=0.2) if each.probed else None
    analysis.minds = {"good": {1: MindAccuracy(probed=not ability, overall=0.8)} | minds}
    return record, analysis


def ladder(root, difficulties=(None,), tasks=TASKS):
    runs = [rung_run(t, b, s, d) for t in tasks for b in BASELINES for s in (0, 1) for d in difficulties]
    return save(root, runs, [Comparison(team="good", baseline="order_3", against="no_belief")])


def values(table):
    return [[round(cell.value, 2) if hasattr(cell, "value") else cell for cell in row] for row in table.rows]


def test_the_staircase_is_at_the_standard_difficulty_and_rises_by_order(tmp_path):
    folders = ladder(tmp_path / "standard"), ladder(tmp_path / "varied", (2, 3, 10), ["c_second"])
    tables = all_tables(Study.load(*folders))
    assert tables["ladder-staircase"].columns == ["Baseline", "b_first", "c_second", "a_third", "Seeds"]
    assert values(tables["ladder-staircase"]) == [
        ["no_belief", 0.33, 0.33, 0.33, "2"],
        ["order_2", 1, 1, 0.33, "2"],
        ["order_3", 1, 1, 1, "2"],
    ]
    assert values(tables["ladder-held_out"])[1] == ["order_2", 0.5, 0.5, 0.17, "2"]
    assert tables["ladder-difficulty"].columns[2:] == ["Difficulty 2", "Difficulty 3", "Difficulty 10"]
    assert values(tables["ladder-difficulty"])[0] == ["c_second", "no_belief", 0.5, 0.33, 0.1]
    minds = values(tables["ladder-minds"])
    assert ["a_third", "order_2", 3, "probe", 0.7, 0.9, 0.33, 0.6, 0.2] in minds
    assert ["a_third", "order_2", 1, "head", 0.8, *[None] * 4] in minds


def test_another_difficulty_is_never_passed_off_as_the_standard_one(tmp_path):
    table = all_tables(Study.load(ladder(tmp_path, [5], ["b_first"])))["ladder-staircase"]
    assert table.columns[1] == "b_first (difficulty 5)"
    assert values(table)[0] == ["no_belief", 0.2, "2", "off-standard"]


def test_the_ladders_figures_show_its_tables_numbers(tmp_path):
    blocks = Contents.of(Study.load(ladder(tmp_path, (2, 3), ["c_second"]))).blocks
    charts = {block.name: block.content.chart() for block in blocks if isinstance(block.content, Plot)}
    series = charts["ladder-difficulty"].rows[0][0].series[0]
    assert (series.name, list(series.y)) == ("No belief", pytest.approx([1 / 2, 1 / 3]))
    assert [row[0].text for row in charts["ladder-held_out"].cells] == ["0.50", "0.50", "0.17"]
    assert [tile.text for tile in charts["ladder-minds"].cells[-1]] == ["0.80*", "0.33*"]
    assert all("No belief" in charts[f"ladder-{name}"].draw().svg() for name in ("difficulty", "minds"))


@pytest.mark.parametrize("status", ["unfinished", "finished"])
def test_there_is_no_ladder_without_a_score_or_a_difficulty(tmp_path, status):
    record, analysis = rung_run("b_first", "order_2", 0) if status == "unfinished" else make_run()
    record.status = status
    assert "ladder-staircase" not in all_tables(Study.load(save(tmp_path, [(record, analysis)])))
