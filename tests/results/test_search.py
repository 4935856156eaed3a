import pytest
import yaml

from tests.results.synthetic import make_run, plugin, save
from tom_bench.config import sweeps
from tom_bench.results import search
from tom_bench.results.contents import Contents
from tom_bench.results.report import report
from tom_bench.results.study import Study


def trial(baseline, variant, good, adversary=0.0, fixed=("frames=1000",)):
    """Two tuning seeds with the given scaled scores."""
    runs = [make_run(baseline, seed, variant=variant) for seed in (1000, 1001)]
    for record, analysis in runs:
        record.off_standard = list(fixed)
        for scaled, score in zip(analysis.scaled.values(), (good, adversary), strict=True):
            scaled.mean_return = scaled.floor + score * (scaled.reference - scaled.floor)
    return runs


@pytest.fixture
def runs():
    return [
        *trial("first_order", "ppo.learning_rate=0.001", 0.9, 0.1),
        *trial("first_order", "ppo.learning_rate=1e-05", 0.6, 0.6),
        *trial("second_order_good", "method.intrinsic_weight=0.1,method.divergence=kl", 0.8, 0.0),
        *trial("second_order_good", "method.intrinsic_weight=2.0,method.divergence=kl", 0.7, 0.9),
        *trial("no_belief", "", 0.2, 0.4),
    ]


def test_settings_are_ranked_by_the_changed_teams_score_without_verdicts(tmp_path, runs):
    contents = Contents.of(Study.load(save(tmp_path, runs)))
    assert not contents.verdicts
    tables = {block.name: block.content for block in contents.blocks}
    scores = {
        name: [row[3].value for row in tables[name].rows] for name in tables if name.startswith("search")
    }
    assert scores == {
        "search-no_belief": pytest.approx([0.3]),
        "search-first_order": pytest.approx([0.6, 0.5]),
        "search-second_order_good": pytest.approx([0.8, 0.7]),
    }
    assert "Leak" in tables["search-first_order"].columns


def test_a_methods_option_is_judged_by_the_team_that_has_it(tmp_path):
    runs = trial("hide_intent", "method.information_weight=1.0", 0.8, 0.2)
    teams = {"good": plugin("hide_intent", information_weight=1.0), "adversary": plugin("plain")}
    for record, _ in runs:
        record.spec = record.spec.model_copy(update={"teams": teams})
    assert search.objective(Study.load(save(tmp_path, runs)).runs[0]) == pytest.approx(0.8)


def test_the_winners_load_as_a_sweep_on_the_reporting_seeds(tmp_path, runs):
    sweep = sweeps.load(str(report(save(tmp_path, runs), quiet=True) / "best.yaml"), {})
    assert sweep.seeds == list(range(10))
    assert sweep.settings["frames"].value == 1000
    found = {
        each.baseline.name: {key: given.value for key, given in each.settings.items()}
        for each in sweep.entries
    }
    assert found == {
        "no_belief": {},
        "first_order": {"ppo.learning_rate": 1e-5},
        "second_order_good": {"method.intrinsic_weight": 0.1, "method.divergence": "kl"},
    }


def test_a_setting_that_failed_on_one_seed_cannot_win(tmp_path, runs):
    runs[2][0].status = "failed"
    study = Study.load(save(tmp_path, runs[:4]))
    assert yaml.safe_load(search.best_sweep(study))["baselines"][0]["ppo.learning_rate"] == 0.001
    (candidates,) = search.rankings(study).values()
    assert search.ranking("", candidates).text_rows()[1][::5] == ["–", "1 failed"]


def test_a_larger_budget_is_not_ranked_against_a_smaller(tmp_path):
    runs = trial("first_order", "frames=10,ppo.clip=0.1", 0.9, fixed=["frames=10"])
    runs += trial("first_order", "frames=2000000,ppo.clip=0.3", 0.1, fixed=[])
    study = Study.load(save(tmp_path, runs))
    assert len(search.rankings(study)) == 2
    assert yaml.safe_load(search.best_sweep(study))["baselines"][0]["ppo.clip"] == 0.3


@pytest.mark.parametrize(
    ("variant", "expected"),
    [("method.intrinsic_weight=1.0", 0.8), ("model=gru", 0.5), ("adversary.ppo.entropy=0.1", 0.2)],
)
def test_a_setting_is_judged_by_the_teams_that_it_serves(tmp_path, variant, expected):
    study = Study.load(save(tmp_path, trial("second_order_good", variant, 0.8, 0.2)))
    assert search.objective(study.runs[0]) == pytest.approx(expected)
