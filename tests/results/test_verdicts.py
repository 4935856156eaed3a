import numpy as np
import pytest

from tests.results.synthetic import COMPARISONS, make_run, plugin, save, sweep
from tom_bench.config.settings import PPO, CoPlayer, Evaluation, TeamSettings
from tom_bench.results import tables
from tom_bench.results.study import Study
from tom_bench.results.verdicts import judge
from tom_bench.store.formats import Outcome

PAIR, QUESTION = ["first_order", "second_order_good"], [COMPARISONS[2]]


def verdicts(*roots):
    study = Study.load(*roots)
    return judge(study, study.sections[0])


def simulate(root, seeds, effect, trials):
    """Each trial's outcomes of the paper's four comparisons, where the seed has a strong effect."""
    study = Study.load(save(root, sweep(seeds=range(seeds))))
    random = np.random.default_rng(seeds)
    for _ in range(trials):
        luck = random.normal(0, 10, seeds)
        for run in study.runs:
            planted = effect * (run.label == "second_order_good")
            run.panels = {team: {"": luck[run.spec.seed] + planted + random.normal()} for team in run.panels}
        yield [verdict.outcome for verdict in judge(study, study.sections[0])]


@pytest.mark.parametrize("seeds", [5, 10])
def test_identical_methods_are_called_different_at_most_5_times_in_100(tmp_path, seeds):
    wrong = [set(outcomes) != {"undecided"} for outcomes in simulate(tmp_path, seeds, 0, 1500)]
    assert 0.025 < np.mean(wrong) < 0.062


@pytest.mark.parametrize(("effect", "outcome"), [(2.5, "better"), (-2.5, "worse")])
def test_a_planted_effect_is_found_by_pairing_seeds(tmp_path, effect, outcome):
    assert np.mean([found[2] == outcome for found in simulate(tmp_path, 10, effect, 100)]) > 0.9


def test_verdicts_rest_on_the_panel_and_not_on_self_play(tmp_path):
    runs = sweep(PAIR, effects={"second_order_good": 3})
    for _, analysis in runs[5:]:
        analysis.panel["good"] -= 6
    (verdict,) = verdicts(save(tmp_path, runs, QUESTION))
    assert verdict.claim == "The good team does worse with second_order_good than with first_order."
    assert (verdict.difference.value, verdict.self_play.value) == pytest.approx((-3, 3), abs=0.5)


def test_undecided_says_what_could_have_been_detected(tmp_path):
    (verdict,) = verdicts(save(tmp_path, sweep(PAIR), QUESTION))
    assert verdict.outcome == "undecided"
    assert f"about {verdict.detectable:.2f} could have been detected" in verdict.evidence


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


def test_seeds_split_between_folders_are_paired_within_each(tmp_path):
    here = save(tmp_path / "a", sweep(PAIR, [0, 1, 2]), QUESTION)
    there = save(tmp_path / "b", with_panel(sweep(PAIR, [3, 4, 5]), "another", 50), QUESTION)
    (verdict,) = verdicts(here, there)
    assert verdict.difference.seeds == 6
    assert abs(verdict.difference.value) < 1
    assert "different panels" in tables.returns(Study.load(here, there).sections[0]).note


def test_a_verdict_names_what_it_left_out_and_unequal_budgets(tmp_path):
    runs = sweep(PAIR[:1], range(6)) + sweep(PAIR[1:], frames=10)
    runs[-1][0].status, runs[-1][0].outcome = "failed", Outcome(error="diverged")
    (verdict,) = verdicts(save(tmp_path, runs, QUESTION))
    assert verdict.difference.seeds == 4
    for words in ("failed in second_order_good: seed 4", "panel: seed 5", "frames (10 and 2000000)"):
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
