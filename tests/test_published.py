import re

import pytest

from benchmarks.publish import PAGES, ROOT, regenerated, study
from tom_bench.catalog.files import bundled_yaml
from tom_bench.config import sweeps
from tom_bench.config.expansion import Expansion
from tom_bench.results import reference
from tom_bench.results.study import Study
from tom_bench.results.verdicts import NO_VERDICT, judge
from tom_bench.rollout.saved import read_policy
from tom_bench.store.identity import portable
from tom_bench.store.runs import read_runs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs_agree_with_the_shipped_results(page):
    text = page.read_text(encoding="utf-8")
    assert "<!-- end -->" in text
    assert regenerated(text) == text, "Run: python -m benchmarks.publish"


SHIPPED = ["paper", "controls", "standard", "sensitivity_radius", "sensitivity_budget"]
OWN_SETTINGS = re.compile(r"(second_order|(zero|constant|shuffled|egocentric)_reward)_(good|adversary)")
"""The baselines whose shipped runs have PPO settings of their own. Training them again empties this."""


@pytest.mark.parametrize("sweep", SHIPPED)
def test_the_shipped_runs_are_those_that_the_sweep_would_train_but_for_some_ppo_settings(sweep):
    shipped = {run.key: run.spec for run in study(sweep).runs if "zero_reward" not in run.spec.baseline}
    specs = [record.spec for record in Expansion(sweeps.load(sweep, {})).records]
    assert len(specs) == len(shipped)
    standard = {spec.task.name: spec.ppo for spec in specs}
    for spec in specs:
        then = shipped[spec.task.name, spec.variant, spec.baseline, spec.seed]
        assert spec.ppo == standard[spec.task.name]
        assert (then.ppo != spec.ppo) == bool(OWN_SETTINGS.fullmatch(spec.baseline))
        assert portable(then.model_copy(update={"ppo": spec.ppo})) == portable(spec)


@pytest.mark.parametrize(
    "sweep", ["ladder", "ladder_difficulty", "ladder_tuning", "ladder_long", "ladder_long_food_truck"]
)
def test_the_shipped_ladder_is_what_its_sweeps_would_train(sweep):
    shipped = {run.key: portable(run.spec) for run in read_runs(reference.SHIPPED / sweep)}
    specs = [record.spec for record in Expansion(sweeps.load(sweep, {})).records]
    assert shipped == {(one.task.name, one.variant, one.baseline, one.seed): portable(one) for one in specs}


@pytest.mark.parametrize("sweep", [*SHIPPED, None])
def test_a_shipped_verdict_is_withdrawn_exactly_where_the_ppo_settings_differ(sweep):
    whole = study(sweep) if sweep else Study.load(with_reference=True)
    seen = set()
    for section in whole.sections:
        for verdict in judge(whole, section):
            names = verdict.comparison.baseline, verdict.comparison.against
            if set(names) <= section.arms.keys():
                first, second = (section.arms[name].first.spec.ppo for name in names)
                assert verdict.obstacle.startswith("Withdrawn") == (first != second), names
                assert first == second or verdict.outcome == NO_VERDICT
                seen.add(first == second)
    assert seen == {True, False}


def test_no_bundled_file_gives_or_tunes_ppo_settings_for_one_baseline():
    for path in bundled_yaml("baseline").values():
        assert not re.search(r"\bppo[.:]", path.read_text(encoding="utf-8")), path.name
    for name in bundled_yaml("sweep"):
        sweep = sweeps.load(name, {})
        assert not any("ppo." in key for entry in sweep.entries for key in entry.settings), name
        if sweep.space.tuning and any("ppo." in key for key in sweep.space.points()[0]):
            assert [entry.baseline.name for entry in sweep.entries] == ["no_belief"], name


def test_every_shipped_policy_is_the_one_that_was_measured():
    paths = sorted(reference.SHIPPED.rglob("policy.pt"))
    assert len(paths) >= 30
    for path in paths:
        assert read_policy(path.parent)["teams"].keys() == {"good", "adversary"}


def test_the_shipped_results_stay_small():
    assert sum(path.stat().st_size for path in reference.SHIPPED.rglob("*") if path.is_file()) < 20e6


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
