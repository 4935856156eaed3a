"""`run --with-reference`, against a tiny sweep that stands for the shipped results."""

import shutil
from pathlib import Path

import pytest

import tom_bench
from benchmarks.ship import ship
from tests.launch.conftest import GUESS, TINY
from tom_bench.results import reference
from tom_bench.results.study import Study
from tom_bench.results.verdicts import judge
from tom_bench.store.folder import Store

METHOD = 'from tom_bench import FirstOrder\n\n\nclass Idea(FirstOrder):\n    name = "idea"\n'
UNTRACED = f"{TINY}trace: false\n"
OWN = "tiny.yaml baselines=[first_order,idea.py:good] seeds=2 --with-reference"


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipping")
    shutil.copy(GUESS, folder)
    (folder / "tiny.yaml").write_text(UNTRACED)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reference, "SHIPPED", folder / "reference")
        patch.setattr("tom_bench.check.check_task", lambda *_, **__: [])
        patch.setattr("tom_bench.results.report.report", lambda *_, **__: None)
        tom_bench.run(folder / "tiny.yaml", out=folder / "trained", baselines=["first_order"], seeds=3)
        ship(folder / "trained", reference.PANEL_SWEEP)
    return folder / "reference"


@pytest.fixture(autouse=True)
def shipped(packed, here, monkeypatch):
    monkeypatch.setattr(reference, "SHIPPED", packed)
    Path("idea.py").write_text(METHOD)
    Path("tiny.yaml").write_text(UNTRACED)


def trained(folder):
    return sorted((each.spec.baseline, each.spec.seed) for each in Store(Path(folder)).records().values())


def test_only_the_new_method_is_trained_and_it_meets_the_shipped_panel():
    rows = tom_bench.run("tiny.yaml", baselines=["first_order", "idea.py:good"], seeds=2, with_reference=True)
    assert trained("results/tiny") == [("idea_good", 0), ("idea_good", 1)]
    assert len(rows) == 2 * (2 + 3)
    assert Path("results/tiny/report-with-reference/index.html").exists()
    study = Study.load("results/tiny", with_reference=True)
    (verdict,) = judge(study, study.sections[0])
    assert (verdict.comparison.baseline, verdict.comparison.against) == (
        "idea_good",
        "first_order (reference)",
    )
    assert verdict.difference


@pytest.mark.parametrize(
    ("change", "runs"),
    [("", 2), ("ppo.entropy=0.3", 4), ("task.prize=2", 4), ("seeds=[2,3]", 4), ("measures=[crossplay]", 4)],
)
def test_a_shipped_run_stands_in_only_for_exactly_itself(command, change, runs):
    line = OWN.replace("seeds=2", "") if "seeds" in change else OWN
    status, said = command(f"run {line} {change} --dry-run")
    assert status == 0 and f"Training {runs} runs" in said


def test_without_the_panels_weights_nothing_stands_in(command, monkeypatch):
    monkeypatch.setattr(reference, "with_weights", lambda *_: [])
    assert "Training 4 runs" in command(f"run {OWN} --dry-run")[1]


def test_an_edit_gets_a_new_folder_and_undoing_it_finds_the_old_one(command):
    line = f"run {OWN.replace('seeds=2', 'seeds=1')}"
    assert command(line)[0] == 0
    Path("idea.py").write_text(f"{METHOD}    version = 2\n")
    assert command(f"{line} --out results/tiny")[0] == 2
    status, said = command(line)
    assert status == 0 and "tiny-2" in said
    assert trained("results/tiny") == trained("results/tiny-2") == [("idea_good", 0)]
    Path("idea.py").write_text(METHOD)
    assert "Nothing to train" in command(line)[1]


def test_a_sweep_that_is_wholly_shipped_is_only_reported(monkeypatch):
    asked = []
    monkeypatch.setattr("tom_bench.results.report.report", lambda **how: asked.append(how))
    rows = tom_bench.run("tiny.yaml", baselines=["first_order"], with_reference=True)
    assert asked == [{"reference": reference.PANEL_SWEEP}]
    assert set(rows.baseline) == {"first_order"} and not Path("results").exists()
