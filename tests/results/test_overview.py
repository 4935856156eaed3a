"""The opening picture and the charts, from made-up runs whose scores are known."""

import random
from xml.etree import ElementTree

import pytest

from tests.results.synthetic import save, sweep
from tom_bench.config.settings import PPO
from tom_bench.results import figures, reference
from tom_bench.results.charts import Scale
from tom_bench.results.drawing import text_width
from tom_bench.results.names import readable
from tom_bench.results.overview import Overview
from tom_bench.results.overview_figure import picture
from tom_bench.results.study import Study
from tom_bench.results.verdicts import judge
from tom_bench.store.controls import Controls
from tom_bench.store.formats import Comparison

CONTROLS = Controls("first_order", "no_belief", "Memory", order=1)


@pytest.fixture(autouse=True)
def nothing_shipped(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "SHIPPED", tmp_path / "shipped")


def asked(*pairs):
    return [Comparison(team="good", baseline=first, against=second) for first, second in pairs]


@pytest.fixture
def study(tmp_path):
    """Only `symmetric_tom` separates. An effect of 1 is 0.1 of score, over the 0.6 that all start from."""
    effects = {"no_belief": -4, "idea": 3, "oracle": 4, "imported": -2}
    runs = sweep([*effects, "first_order"], task="symmetric_tom", effects=effects)
    runs += sweep(["no_belief", "first_order"], task="false_belief")
    runs += sweep(["idea"], task="false_belief", effects={"idea": -3}, ppo=PPO(entropy=0.2))
    for record, _ in runs:
        record.elsewhere = record.spec.baseline == "imported"
    pairs = asked(("idea", "first_order"), ("idea", "oracle"), ("first_order", "no_belief"))
    controls = dict.fromkeys(["symmetric_tom", "false_belief"], CONTROLS)
    return Study.load(save(tmp_path / "mine", runs, pairs, ["oracle"], controls))


def test_the_picture_ranks_by_the_tasks_that_separate_and_says_what_each_mark_is_against(study):
    overview = Overview.of(study)
    assert [column.title for column in overview.columns] == [
        "false_belief (does not separate)",
        "symmetric_tom",
    ]
    assert [(row.label, row.against, row.kinds) for row in overview.rows] == [
        ("idea", "first_order", []),
        ("first_order", "no_belief", []),
        ("imported", "first_order", ["trained elsewhere"]),
        ("no_belief", "", []),
        ("oracle", "", ["diagnostic"]),
    ]
    scores = overview.rows[0].scores
    assert [score.estimate.value for score in scores] == pytest.approx([0.3, 0.9], abs=0.04)
    assert [score.text[4:] for score in scores] == ["* ▼", " ▲"]
    assert scores[0].caveats == ["unequal training settings"]
    assert overview.table().csv().splitlines()[1].count("better") == 1


def test_the_image_needs_no_colour_and_cuts_off_no_text(study):
    drawing = picture(Overview.of(study)).chart().draw()
    texts = [each for each in ElementTree.fromstring(drawing.svg()) if each.text]
    words = " ".join(each.text for each in texts)
    for part in ("▲ better", "against First order", "does not separate", "diagnostic", "trained elsewhere"):
        assert part in words
    for each in texts:
        x, y = map(float, each.get("transform").removeprefix("translate(").removesuffix(")").split(","))
        width = text_width([each.text], float(each.get("font-size")))
        left = x - width * {"start": 0, "middle": 0.5, "end": 1}[each.get("text-anchor")]
        assert 0 <= left <= drawing.width - width and 0 < y < drawing.height


def test_a_task_without_a_scale_shows_its_returns(tmp_path):
    runs = sweep(["no_belief", "first_order"], task="false_belief", effects={"first_order": 3})
    for _, analysis in runs:
        analysis.scaled = {}
    study = Study.load(save(tmp_path / "mine", runs))
    overview, section = Overview.of(study), study.sections[0]
    assert (overview.quantity, overview.columns[0].details) == ("Return", ["return"])
    assert [row.scores[0].estimate.value for row in overview.rows] == pytest.approx([7, 10], abs=0.4)
    chart = figures.differences(section, judge(study, section)).chart()
    assert (chart.x_label, chart.band) == ("Difference in return", 0)


def test_a_cooperative_game_has_two_columns_and_counts_the_one_that_its_controls_name(tmp_path):
    runs = sweep(["no_belief", "first_order"], task="false_belief")
    for record, analysis in runs:
        analysis.with_strangers = {"good": analysis.panel["good"] - 5 * (record.spec.baseline == "no_belief")}
    controls = {"false_belief": Controls("first_order", "no_belief", "Conventions", strangers=True)}
    overview = Overview.of(Study.load(save(tmp_path / "mine", runs, controls=controls)))
    titles = [column.title for column in overview.columns]
    assert titles == ["false_belief (own partner, not counted)", "false_belief (strangers)"]
    assert [score.outcome == "better" for score in overview.rows[0].scores] == [False, True]
    assert [score.estimate.value for score in overview.rows[1].scores] == pytest.approx([0.6, 0.1], abs=0.04)


def test_verdicts_are_drawn_in_score_against_the_band_of_same(study):
    section = study.sections[1]
    chart = figures.differences(section, judge(study, section)).chart()
    row = chart.groups[""][0]
    assert (row.name, row.remark, chart.band) == ("Idea − First order", "▲ better", 0.05)
    assert 0.05 < row.estimate.low < 0.3 < row.estimate.high


def test_every_axis_has_distinct_ticks_that_say_where_they_are():
    draw = random.Random(0)
    for _ in range(300):
        centre, spread = (draw.choice([0, 1, -1]) * 10 ** draw.uniform(-7, 7) for _ in range(2))
        scale = Scale.around([centre, centre + spread, float("nan")], 0, 200)
        ticks = scale.ticks(24)
        said = [float(text.replace("−", "-").replace(",", "")) for text in ticks.values()]
        assert 2 <= len(set(said)) == len(ticks) <= 9
        assert list(map(scale, said)) == pytest.approx(list(map(scale, ticks)), abs=0.01)


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("second_order_good (reference)", "Second order (good team, reference)"),
        ("symmetric_tom", "Symmetric ToM"),
        ("adversary", "Adversary"),
        ("MyMethod_v2", "MyMethod_v2"),
        ("lr=1e-3", "lr=1e-3"),
    ],
)
def test_only_names_in_snake_case_are_respelt(name, printed):
    assert readable(name) == printed
