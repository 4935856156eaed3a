"""Packing results into the package, and replacing parts of a packed sweep."""

import shutil
import zipfile

import pytest

from benchmarks.ship import declared_controls, ship
from tests.results.synthetic import make_run, plugin, save, sweep
from tom_bench import UsageError, load_results
from tom_bench.config.settings import PPO
from tom_bench.evaluation.analysis import _by_seed
from tom_bench.results import reference
from tom_bench.store.folder import ANALYSIS, POLICY, Store, write
from tom_bench.store.packed import ARCHIVE
from tom_bench.store.runs import read_runs

SEEDS = range(2)
SWEEPS = reference.shipped_roots()


@pytest.fixture(autouse=True)
def shipped(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "SHIPPED", tmp_path / "shipped")
    return reference.SHIPPED


def folder(root, runs, panel="old", reference_panel=None):
    """A results folder whose runs met the panels of these names, and whose weights are their own names."""
    for _, analysis in runs:
        analysis.inputs = {"panel_members": panel}
        if reference_panel:
            analysis.inputs["reference_members"] = reference_panel
            analysis.reference_panel = {team: value + 100 for team, value in analysis.panel.items()}
    for run in read_runs(save(root, runs)):
        (run.folder / POLICY).write_text(str(run.key))
    return root


def contents(root):
    return {run.key: (run.record.spec, run.record.outcome, run.analysis) for run in read_runs(root)}


def test_a_packed_sweep_reads_as_its_source_did_and_unzips_into_an_ordinary_folder(tmp_path, shipped):
    source = folder(tmp_path / "source", sweep(seeds=SEEDS) + sweep(seeds=SEEDS, task="false_belief"))
    ship(source, "standard")
    packed = shipped / "standard"
    assert {path.name for path in packed.iterdir()} == {"store.json", ARCHIVE}
    assert contents(packed) == contents(source)
    assert load_results(packed).equals(load_results(source))
    assert {run.spec.task.name for run in read_runs(packed, "false_belief")} == {"false_belief"}
    panel = reference.with_weights("standard")
    assert [run.key for run in panel] == [("physical_deception", "", "first_order", seed) for seed in SEEDS]
    assert all((run.folder / POLICY).read_bytes() == str(run.key).encode() for run in panel)

    copy = shutil.copytree(packed, tmp_path / "copy")
    with pytest.raises(UsageError, match="is packed"):
        Store(copy).check_usable()
    with zipfile.ZipFile(copy / ARCHIVE) as archive:
        archive.extractall(copy)
        assert {member.date_time for member in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}
    Store(copy).check_usable()
    assert contents(copy) == contents(source)

    first = (packed / ARCHIVE).read_bytes()
    ship(copy, "standard")
    assert (packed / ARCHIVE).read_bytes() == first


def test_the_pool_of_strangers_ships_with_its_weights(tmp_path):
    ship(folder(tmp_path / "games", sweep(seeds=SEEDS) + sweep(seeds=SEEDS, task="false_belief")), "games")
    assert {run.key[:3] for run in reference.with_weights("games")} == {("false_belief", "", "no_belief")}
    assert reference.with_weights("standard") == []


def test_returns_with_a_pool_of_strangers_go_when_the_pool_is_replaced(tmp_path, shipped):
    def trained(name, baseline, weights):
        runs = sweep([baseline], SEEDS, task="false_belief")
        for record, _ in runs:
            record.checksum = f"{weights} {record.spec.seed}"
        return folder(tmp_path / name, runs)

    ship(trained("pool", "no_belief", "first"), "games")
    pool, guests = reference.with_weights("games"), trained("guests", "first_order", "guest")
    for run in read_runs(guests):
        run.analysis.with_shipped_strangers = {"good": 1.0}
        run.analysis.inputs["pool_members"] = _by_seed([pool[1 - run.spec.seed]])
        write(run.folder / ANALYSIS, run.analysis)

    def measured():
        return sum(bool(run.analysis.with_shipped_strangers) for run in read_runs(shipped / "games"))

    ship(guests, "games", "baselines")
    assert measured() == 2
    assert "2 met another pool" in ship(trained("again", "no_belief", "second"), "games", "baselines")
    assert measured() == 0


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: data[:99] + b"\0\0" + data[101:]])
def test_a_damaged_archive_is_named(tmp_path, shipped, damage):
    ship(folder(tmp_path / "source", [make_run("no_belief")]), "paper")
    archive = shipped / "paper" / ARCHIVE
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(UsageError, match=f"{ARCHIVE} is damaged"):
        read_runs(shipped / "paper")


def test_a_task_is_replaced_whole_and_the_others_stay(tmp_path, shipped):
    other = sweep(seeds=SEEDS, task="false_belief")
    ship(folder(tmp_path / "old", sweep(seeds=range(3)) + other), "standard")
    new = folder(tmp_path / "new", sweep(["first_order"], SEEDS, effects={"first_order": 2}), panel="new")
    ship(new, "standard", "tasks")
    assert contents(shipped / "standard") == contents(new) | contents(folder(tmp_path / "other", other))


def test_a_baseline_joins_with_its_returns_against_the_shipped_panel(tmp_path, shipped):
    ship(folder(tmp_path / "old", sweep(seeds=SEEDS, crossplay=True)), "standard")
    new = folder(tmp_path / "new", sweep(["second_order_good"], [0]), panel="own", reference_panel="old")
    ship(new, "standard", "baselines")
    runs = read_runs(shipped / "standard")
    (joined,) = [run for run in runs if run.spec.baseline == "second_order_good"]
    assert joined.panels["good"] == {"old": read_runs(new)[0].analysis.reference_panel["good"]}
    opponents = {match.opponent for run in runs for match in run.analysis.crossplay}
    assert "no_belief" in opponents and "second_order_good" not in opponents
    assert len(runs) == 7 and len(reference.with_weights("standard")) == 2


def other_options():
    record, analysis = make_run("no_belief")
    record.spec = record.spec.model_copy(update={"task": plugin("physical_deception", max_steps=50)})
    return [(record, analysis)]


@pytest.mark.parametrize(
    ("runs", "panel", "message"),
    [
        (lambda: sweep(["first_order"], SEEDS), "new", "no_belief on physical_deception has not met"),
        (lambda: sweep(["bottleneck_good"], SEEDS), "new", "bottleneck_good on physical_deception has not"),
        (other_options, "old", "Mixed options"),
    ],
)
def test_runs_that_do_not_fit_the_sweep_change_nothing(tmp_path, shipped, runs, panel, message):
    ship(folder(tmp_path / "old", sweep(["no_belief", "first_order"], SEEDS)), "standard")
    before = (shipped / "standard" / ARCHIVE).read_bytes()
    with pytest.raises(UsageError, match=message):
        ship(folder(tmp_path / "new", runs(), panel), "standard", "baselines")
    assert (shipped / "standard" / ARCHIVE).read_bytes() == before


def test_a_shipped_run_is_found_only_by_the_same_settings_and_seed(tmp_path):
    ship(folder(tmp_path / "old", sweep(seeds=SEEDS)), "standard")
    asked = [make_run(seed=1), make_run(seed=2), make_run(ppo=PPO(entropy=0.3)), make_run(frames=5)]
    same, *others = reference.same_runs([record.spec for record, _ in asked])
    assert same.record.outcome == asked[0][0].outcome and same.shipped
    assert others == [None] * 3


@pytest.mark.parametrize("root", SWEEPS, ids=lambda root: root.name)
def test_a_shipped_sweep_has_the_controls_that_its_tasks_declare(root):
    assert Store(root).manifest().controls == declared_controls(root), "Run: python -m benchmarks.ship"
