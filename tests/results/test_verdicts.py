import csv
import io

import numpy as np
import pytest

from tests.results.synthetic import COMPARISONS, make_run, plugin, save, sweep
from tom_bench.config.settings import PPO, CoPlayer, Evaluation, TeamSettings
from tom_bench.results import measures, tables
from tom_bench.results.study import Study
from tom_bench.results.verdicts import false_verdicts, judge, verdicts_csv
from tom_bench.store.formats import Comparison, Outcome

PAIR, QUESTION = ["first_order", "second_order_good"], [COMPARISONS[2]]


def verdicts(*roots):
    study = Study.load(*roots)
    return judge(study, study.sections[0])


def scoring(baseline, scores, first_seed=0, task="false_belief"):
    """Runs of a cooperative task, where a score of 0 is a return of 1 and a score of 1 is a return of 11."""
    runs = sweep([baseline], range(first_seed, first_seed + len(scores)), task)
    for (_, analysis), score in zip(runs, scores, strict=True):
        analysis.panel["good"] = analysis.scaled["good"].mean_return = 1 + 10 * score
    return runs


def test_more_baselines_questions_and_anchor_seeds_change_no_verdict(tmp_path):
    def folder(name, others, asked):
        runs = sweep(["no_belief", "mine_good"], effects={"mine_good": 0.9}) + others
        for _, analysis in runs:
            analysis.reference_panel, analysis.inputs = dict(analysis.panel), {"reference_members": "shipped"}
        # A folder's own panel is whatever its first_order runs happen to be.
        with_panel(runs, name, len(others))
        for _, analysis in runs[:5]:
            analysis.panel = {"good": 99} if others else {}
        found = verdicts(save(tmp_path / name, runs, asked))
        return next(verdict for verdict in found if verdict.comparison == question)

    question = Comparison(team="good", baseline="mine_good", against="no_belief")
    rivals = [f"rival{number}_good" for number in range(8)]
    more = [Comparison(team="good", baseline=name, against="mine_good") for name in [*rivals, "no_belief"]]
    alone = folder("alone", [], [question])
    assert alone.outcome == "better"
    assert alone == folder("anchored", sweep(["first_order"]), [question])
    assert alone == folder("crowded", sweep(["first_order"], range(9)) + sweep(rivals), [question, *more])


def test_a_real_difference_inside_the_band_is_the_same(tmp_path):
    noise = np.linspace(0, 0.004, 4)
    runs = scoring(PAIR[0], 0.9 + noise) + scoring(PAIR[1], 0.93 + noise)
    (verdict,) = verdicts(save(tmp_path, runs, QUESTION))
    assert verdict.claim == "The good team does the same with second_order_good as with first_order."
    assert (verdict.difference.value, verdict.scaled.value) == pytest.approx((0.3, 0.03))
    assert verdict.scaled.low > 0 and not verdict.caveats


def test_identical_runs_are_the_same_however_their_seeds_differ(tmp_path):
    runs = [run for name in PAIR for run in scoring(name, [0.1, 0.4, 0.02, 0.3])]
    (verdict,) = verdicts(save(tmp_path, runs, QUESTION))
    assert (verdict.outcome, verdict.difference.low, verdict.difference.high) == ("same", 0, 0)
    assert "a rare success may have been missed" in verdict.evidence


def test_three_seeds_decide_nothing(tmp_path):
    (verdict,) = verdicts(save(tmp_path, sweep(PAIR, range(3), effects={PAIR[1]: 100}), QUESTION))
    assert verdict.outcome == "undecided" and "It takes 4 seeds" in verdict.evidence
    assert false_verdicts([verdict]) == ""


def test_a_cooperative_task_has_a_second_verdict_with_strangers(tmp_path):
    runs = []
    for name, shift in zip(PAIR, (-6, 0), strict=True):
        for seed, (_, analysis) in enumerate(own := scoring(name, 1 + 0.001 * np.arange(5))):
            analysis.stranger_returns = {
                other: 9 + shift + (seed + other) / 10 for other in {*range(5)} - {seed}
            }
            analysis.with_strangers = {"good": np.mean(list(analysis.stranger_returns.values()))}
            analysis.with_shipped_strangers = {"good": 2.0}
        runs += own
    study = Study.load(save(tmp_path, runs, QUESTION))
    (section,) = study.sections
    found = judge(study, section)
    assert "does better among strangers with second_order_good" in found[1].claim
    assert "at most 0.02 false verdicts among these 2" in false_verdicts(found)
    own, strangers = csv.DictReader(io.StringIO(verdicts_csv({section: found})))
    assert list(own)[:8] == ["task", "team", "baseline", "against", "verdict", "difference", "low", "high"]
    assert [(row["measure"], row["verdict"]) for row in (own, strangers)] == [
        ("own partner", "same"),
        ("strangers", "better"),
    ]
    assert float(strangers["low"]) < float(strangers["difference"]) == pytest.approx(6)
    assert float(strangers["score_difference"]) == pytest.approx(0.6)
    assert [cell.value for cell in measures.strangers(section).rows[0][2:]] == pytest.approx([3.4, 2])


def test_the_share_of_seeds_that_solve_a_task_and_their_frames(tmp_path):
    runs = scoring("first_order", [0.9, 0.49, 0.5, 0.7]) + scoring("no_belief", [0, 0.1])
    for (record, _), first_point in zip(runs, [2, 1, 9, 4, 1, 1], strict=True):
        record.outcome.curve = [
            {"frames": 10 * n, "good/return": 5.9 + 0.2 * (n >= first_point)} for n in range(10)
        ]
    (section,) = Study.load(save(tmp_path, runs, [])).sections
    assert tables.solved(section).rows == [
        ["good", "no_belief", 2, 0, 0, None],
        ["good", "first_order", 4, 3, 0.75, 40],
    ]


def test_policies_trained_elsewhere_get_a_verdict_on_seeds_of_their_own(tmp_path):
    theirs = scoring("theirs", [0.9, 0.95, 1, 0.92], first_seed=40)
    for record, _ in theirs:
        record.elsewhere, record.outcome.curve, record.outcome.frames = True, [], 5_000
    study = Study.load(save(tmp_path, scoring("first_order", [0, 0.1, 0.05, 0.02, 0.07]) + theirs, []))
    (section,) = study.sections
    (verdict,) = judge(study, section)
    assert verdict.outcome == "better"
    assert verdict.unequal == ["trainer (elsewhere and tom-bench)", "frames (5000 and 2000000)"]
    marks = [row[-1] for row in tables.returns(section).rows]
    assert marks == ["", "trained elsewhere, 5,000 frames as stated"]
    assert ["model", "mlp", "first_order"] in tables.settings(section).rows


def test_verdicts_rest_on_the_panel_and_not_on_self_play(tmp_path):
    runs = sweep(PAIR, effects={"second_order_good": 3})
    for _, analysis in runs[5:]:
        analysis.panel["good"] -= 6
    (verdict,) = verdicts(save(tmp_path, runs, QUESTION))
    assert verdict.claim == "The good team does worse with second_order_good than with first_order."
    assert (verdict.difference.value, verdict.self_play.value) == pytest.approx((-3, 3), abs=0.5)


def test_one_seed_gives_no_verdict(tmp_path):
    (verdict,) = verdicts(save(tmp_path, sweep(PAIR, [0], effects={"second_order_good": 100}), QUESTION))
    assert verdict.outcome == "no verdict"
    assert "One seed" in verdict.evidence


def test_a_missing_panel_is_explained(tmp_path):
    runs = sweep(["no_belief", "second_order_good"], effects={"second_order_good": 100})
    for _, analysis in runs:
        analysis.panel, analysis.panel_name = {}, ""
    (verdict,) = verdicts(save(tmp_path, runs, [QUESTION[0].model_copy(update={"against": "no_belief"})]))
    assert verdict.outcome == "no verdict"
    assert "two finished seeds of first_order" in verdict.evidence


def with_panel(runs, members, shift=0):
    for _, analysis in runs:
        analysis.inputs["panel_members"] = members
        analysis.panel = {team: value + shift for team, value in analysis.panel.items()}
    return runs


@pytest.mark.parametrize(
    ("task", "outcome"), [("physical_deception", "no verdict"), ("false_belief", "better")]
)
def test_different_panels_are_not_compared(tmp_path, task, outcome):
    here = save(tmp_path / "a", sweep(PAIR[:1], task=task), [])
    there = save(tmp_path / "b", with_panel(sweep(PAIR[1:], task=task), "another", 5), [])
    (verdict,) = verdicts(here, there)
    assert verdict.outcome == outcome
    for text in (verdict.evidence, tables.returns(Study.load(here, there).sections[0]).note):
        assert ("different panels" in text) == (outcome == "no verdict")


def test_a_duplicate_lends_its_return_against_the_other_folders_panel(tmp_path):
    here = save(tmp_path / "a", with_panel(sweep(["no_belief", "first_order"]), "weak", 50))
    there = save(tmp_path / "b", sweep(PAIR))
    found = verdicts(here, there)
    assert [verdict.difference.seeds for verdict in found] == [5, 5, 5]
    assert all(abs(verdict.difference.value) < 1 for verdict in found)


def test_seeds_split_between_folders_are_compared_within_each(tmp_path):
    here = save(tmp_path / "a", sweep(PAIR, [0, 1, 2]), QUESTION)
    there = save(tmp_path / "b", with_panel(sweep(PAIR, [3, 4, 5]), "another", 50), QUESTION)
    (verdict,) = verdicts(here, there)
    assert verdict.difference.seeds == 6
    assert abs(verdict.difference.value) < 1
    assert "different panels" in tables.returns(Study.load(here, there).sections[0]).note


def test_a_verdict_names_what_it_left_out_and_unequal_budgets(tmp_path):
    runs = sweep(PAIR[:1], range(6)) + sweep(PAIR[1:], frames=10)
    runs[5][1].panel = {}
    runs[-1][0].status, runs[-1][0].outcome = "failed", Outcome(error="diverged")
    (verdict,) = verdicts(save(tmp_path, runs, QUESTION))
    assert verdict.difference.seeds == 4
    for words in (
        "failed in second_order_good: seed 4",
        "alike in first_order: seed 5",
        "frames (10 and 2000000)",
    ):
        assert words in verdict.evidence


def test_each_variant_of_a_sensitivity_sweep_has_its_own_verdicts(tmp_path):
    runs = []
    for steps, effect in ((100, 3), (25, -3)):
        variant = sweep(PAIR, effects={"second_order_good": effect}, variant=f"task.max_steps={steps}")
        for record, _ in variant:
            task = plugin("physical_deception", max_steps=steps)
            record.spec = record.spec.model_copy(update={"task": task})
        runs += variant
    study = Study.load(save(tmp_path, runs, QUESTION))
    found = [(section.variant, judge(study, section)[0].outcome) for section in study.sections]
    assert found == [("task.max_steps=25", "worse"), ("task.max_steps=100", "better")]


def test_a_baseline_without_the_varied_option_serves_every_variant(tmp_path):
    runs = sweep(PAIR[:1]) + [
        make_run(PAIR[1], seed, effect=effect, variant=f"method.intrinsic_weight={weight}")
        for weight, effect in ((0.1, 3), (2.0, -3))
        for seed in range(5)
    ]
    study = Study.load(save(tmp_path, runs, QUESTION))
    assert [judge(study, section)[0].outcome for section in study.sections] == ["better", "worse"]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"ppo": PPO(entropy=0.05)}, "ppo.entropy (0.05 and 0.01)"),
        ({"schedule": "simultaneous"}, "schedule (simultaneous and alternating)"),
        (
            {"team_settings": {"adversary": TeamSettings(ppo={"clip": 0.1})}},
            "adversary.ppo.clip (0.1 and 0.2)",
        ),
        ({"team_settings": {"good": TeamSettings(share=False)}}, "good.share (False and the default)"),
        ({"evaluation": Evaluation(points=3)}, None),
    ],
)
def test_a_verdict_names_the_training_settings_that_differ(tmp_path, settings, named):
    runs = sweep(PAIR[:1]) + sweep(PAIR[1:], effects={PAIR[1]: 3}, **settings)
    (verdict,) = verdicts(save(tmp_path, runs, QUESTION))
    assert verdict.outcome == "better" and verdict.unequal == [named] * bool(named)
    assert (
        ("settings differ" in verdict.claim)
        == (f"also differ in {named}." in verdict.evidence)
        == bool(named)
    )


def test_a_team_that_does_not_learn_gets_no_verdict(tmp_path):
    fixed = {"adversary": TeamSettings(fixed=[CoPlayer(source="dash")])}
    found = verdicts(
        save(tmp_path, sweep(["no_belief", "first_order"], team_settings=fixed), COMPARISONS[:2])
    )
    assert [verdict.comparison.team for verdict in found] == ["good"]
