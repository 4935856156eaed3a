import re

import pytest

from benchmarks.publish import PAGES, ROOT, regenerated
from benchmarks.result_tables import EVERY_SWEEP, study
from tom_bench.catalog.files import bundled_yaml
from tom_bench.config import sweeps
from tom_bench.config.expansion import Expansion
from tom_bench.results import reference
from tom_bench.results.verdicts import NO_VERDICT, judge
from tom_bench.rollout.saved import read_policy
from tom_bench.store.identity import portable
from tom_bench.store.runs import read_runs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs_agree_with_the_shipped_results(page):
    text = page.read_text(encoding="utf-8")
    assert "<!-- end -->" in text
    assert regenerated(text) == text, "Run: python -m benchmarks.publish"


EXACT = ["paper", "games", "strangers"]
EXACT += [root.name for root in reference.shipped_roots() if "ladder" in root.name]
PARTLY_OLDER = ["standard", "controls", "sensitivity_radius", "sensitivity_budget"]
SECOND_ORDER = re.compile(r"(second_order|(zero|constant|shuffled|egocentric)_reward)_(good|adversary)")


def would_train(sweep):
    specs = [record.spec for record in Expansion(sweeps.load(sweep, {})).records]
    return {(spec.task.name, spec.variant, spec.baseline, spec.seed): portable(spec) for spec in specs}


@pytest.mark.parametrize("sweep", EXACT)
def test_the_shipped_runs_are_exactly_those_that_the_sweep_would_train(sweep):
    assert {run.key: portable(run.spec) for run in read_runs(reference.SHIPPED / sweep)} == would_train(sweep)


@pytest.mark.parametrize("sweep", PARTLY_OLDER)
def test_the_shipped_runs_differ_from_the_sweep_only_as_the_results_page_says(sweep):
    specs = would_train(sweep)
    runs = [run for run in study(sweep).runs if "zero_reward" not in run.spec.baseline]
    for run in runs:
        task, _, baseline, _ = run.key
        own_ppo = SECOND_ORDER.fullmatch(baseline) and (sweep, task) != ("standard", "physical_deception")
        standard = next(each.record.spec for each in runs if each.key[:3] == (*run.key[:2], "no_belief")).ppo
        assert (run.spec.ppo != standard) == bool(own_ppo), run.key
        assert portable(run.spec.model_copy(update={"ppo": standard})) == specs[run.key]
    lacking = {key[:3] for key in specs.keys() - {run.key for run in runs} if key[3] < 5}
    assert all(task == "covert_message" and SECOND_ORDER.fullmatch(name) for task, _, name in lacking)


@pytest.mark.parametrize("sweep", [*PARTLY_OLDER, None])
def test_a_shipped_verdict_is_withdrawn_exactly_where_the_ppo_settings_differ(sweep):
    whole = study(sweep or EVERY_SWEEP)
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


@pytest.mark.parametrize("sweep", [reference.PANEL_SWEEP, reference.POOL_SWEEP])
def test_every_shipped_policy_is_the_one_that_was_measured(sweep):
    runs = reference.with_weights(sweep)
    assert len(runs) >= 15
    for run in runs:
        assert read_policy(run.folder)["teams"].keys() == run.spec.teams.keys()


def test_the_shipped_results_stay_small():
    assert sum(path.stat().st_size for path in reference.SHIPPED.rglob("*") if path.is_file()) < 30e6


def test_the_readmes_links_lead_somewhere():
    for link in re.findall(r"\]\(([^)#:]+)[)#]", (ROOT / "README.md").read_text(encoding="utf-8")):
        assert (ROOT / link).exists(), link
