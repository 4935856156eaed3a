import pytest

from tests.results.synthetic import make_run, plugin, save, sweep
from tom_bench import UsageError, load_results
from tom_bench.config.settings import PPO
from tom_bench.results import reference, tables
from tom_bench.results.contents import Contents
from tom_bench.results.report import report
from tom_bench.results.study import Study
from tom_bench.results.verdicts import judge


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "SHIPPED", tmp_path / "shipped")
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "shipped" / "paper", sweep(effects={"first_order": 0.01}))
    save(tmp_path / "shipped" / "standard", sweep(seeds=range(6)) + sweep(task="false_belief"))
    return tmp_path / "shipped"


def test_a_users_method_meets_the_shipped_opponents(tmp_path, shipped):
    larger = sweep(seeds=range(6), effects={"first_order": 0.03}) + sweep(["bottleneck_good"], range(6))
    for _, analysis in larger:
        analysis.reference_panel = analysis.panel
        analysis.inputs = {"panel_members": "of controls", "reference_members": "one panel"}
    save(shipped / "controls", larger)
    runs = sweep(["first_order", "mine_good"], effects={"first_order": 0.02, "mine_good": 3})
    for _, analysis in runs:
        analysis.reference_panel = analysis.panel
        analysis.panel = {team: value + 50 for team, value in analysis.panel.items()}
        analysis.inputs = {"panel_members": "weak", "reference_members": "one panel"}
    study = Study.load(save(tmp_path / "mine", runs, []), with_reference=True)
    (section,) = study.sections
    found = {
        (v.comparison.team, v.comparison.baseline, v.comparison.against): v for v in judge(study, section)
    }
    verdict = found["good", "mine_good", "first_order (reference)"]
    assert (verdict.outcome, verdict.difference.value) == ("better", pytest.approx(3, abs=0.5))
    assert ("adversary", "mine_good", "first_order (reference)") not in found
    table = tables.returns(section)
    assert all(row[3].value < 15 for row in table.rows)
    assert "different panels" not in table.note
    assert set(load_results(tmp_path / "mine", with_reference=True).source) == {
        str(tmp_path / "mine"),
        "reference/standard",
        "reference/controls",
    }


def test_other_task_options_get_no_reference(tmp_path, shipped):
    record, analysis = make_run()
    record.spec = record.spec.model_copy(update={"task": plugin("physical_deception", max_steps=50)})
    study = Study.load(save(tmp_path / "mine", [(record, analysis)]), with_reference=True)
    assert len(study.runs) == 1
    assert any("No reference results" in notice for notice in Contents.of(study).notices)


def test_the_shipped_results_are_reported_outside_the_package(tmp_path, shipped):
    before = set(shipped.rglob("*"))
    folder = report(reference="paper", quiet=True)
    assert (tmp_path / "reports/reference-paper/results.csv").samefile(folder / "results.csv")
    assert set(shipped.rglob("*")) == before
    assert [len(section.runs) for section in Study.load(with_reference=True).sections] == [24, 15]
    with pytest.raises(UsageError, match="Did you mean 'paper'"):
        report(reference="papr")


def test_a_verdict_between_shipped_runs_with_unequal_ppo_settings_is_withdrawn(shipped):
    runs = sweep(["no_belief", "first_order"], effects={"first_order": 3})
    save(shipped / "tuned", runs + sweep(["second_order_good"], ppo=PPO(entropy=0.05)))
    study = Study.load(reference="tuned")
    fair, _, confounded = judge(study, study.sections[0])
    assert (fair.outcome, confounded.outcome, confounded.difference) == ("better", "no verdict", None)
    assert (
        confounded.evidence.startswith("Withdrawn") and "ppo.entropy (0.05 and 0.01)" in confounded.evidence
    )
    assert "differ in their training settings" in tables.table_1(study.sections[0]).note
