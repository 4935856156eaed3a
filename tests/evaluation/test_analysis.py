import itertools
import shutil
from statistics import fmean

import pytest
import torch

import tom_bench
from tests.evaluation import stored
from tests.evaluation.stored import SHORT, analyses, spec
from tom_bench.evaluation import analysis, exploitability, measures
from tom_bench.evaluation.analysis import analyse
from tom_bench.launch.processes import can_fork
from tom_bench.results import reference
from tom_bench.rollout.saved import checksum
from tom_bench.store.folder import ANALYSIS, EPISODE, POLICY, RECORD, Store, read, write
from tom_bench.store.formats import Record


def folder(root, baseline, seed):
    return root / "runs/physical_deception" / baseline / f"seed-{seed}"


def measured(root, *extras):
    """The parts that an analysis of `root` works on."""
    parts = set()
    assert analyse(root, "cpu", extras, lambda what, *_: parts.add(what.split()[0])) == []
    return parts


def test_what_is_stored(analysed):
    found = analyses(analysed)
    own = found["second_order", 1]
    assert {(m.opponent, m.seed) for m in own.crossplay if m.team == "good"} == {
        *itertools.product(["first_order", "second_order"], [0, 2]),
        *((name, None) for name in tom_bench.make_scenario("physical_deception").script_names("adversary")),
    }
    assert own.beliefs["good"]["eta"].by_step.keys() == {"squared_error"}
    assert len(own.beliefs["good"]["target"].by_step["accuracy"]) == SHORT["max_steps"]
    assert "error" in own.second_order["good"] and "error" not in found["first_order", 1].second_order["good"]
    assert len({each.inputs["panel_members"] for each in found.values()}) == 1
    assert {path.parent.name for path in analysed.glob(f"runs/*/*/*/{EPISODE}")} == {"seed-0"}


def test_stacked_and_swapped_networks_agree_with_plain_play(analysed):
    def play(good, adversary):
        return tom_bench.play("physical_deception", good, adversary, episodes=64, max_steps=4)

    own, path = analyses(analysed)["second_order", 2], folder(analysed, "second_order", 2)
    assert own.behaviour == pytest.approx(play(path, None)["behaviour"], abs=1e-4)
    scaled = own.scaled["adversary"]
    expected = [play("cover", side)["return"]["adversary"] for side in (path, "random", "informed_dash")]
    assert [scaled.mean_return, scaled.floor, scaled.reference] == pytest.approx(expected, abs=1e-4)


def test_the_panel_is_first_order_of_other_seeds_and_follows_added_seeds(tmp_path):
    def add(method, seed):
        return stored.store(tmp_path, spec(method, seed=seed, **SHORT))

    own, _, _ = add("plain", 0), add("plain", 1), add("first_order", 0)
    analyse(tmp_path)
    before = analyses(tmp_path)["plain", 0]
    assert before.panel == {} and "no such run" in before.panel_name

    other = add("first_order", 1)
    analyse(tmp_path)
    after = analyses(tmp_path)["plain", 0]
    assert after.inputs["panel_members"] != before.inputs["panel_members"]
    for team, sides in {"good": (own, other), "adversary": (other, own)}.items():
        played = tom_bench.play("physical_deception", *sides, episodes=64)
        assert after.panel[team] == pytest.approx(played["return"][team], abs=1e-4)


def test_only_what_is_out_of_date_is_measured(analysed):
    assert measured(analysed, "crossplay") == set()
    (folder(analysed, "first_order", 0) / EPISODE).unlink()
    assert measured(analysed) == {"episode"}

    before = analyses(analysed)
    # As if seed 1 had been trained again, to other weights.
    again = folder(analysed, "first_order", 1)
    shutil.copy(folder(analysed, "first_order", 0) / POLICY, again / POLICY)
    record = read(again / RECORD, Record)
    write(again / RECORD, record.model_copy(update={"checksum": checksum(torch.load(again / POLICY))}))
    analyse(analysed)
    after = analyses(analysed)
    assert (
        after["first_order", 1].scaled == before["first_order", 0].scaled != before["first_order", 1].scaled
    )
    assert after["second_order", 0].panel != before["second_order", 0].panel
    assert after["second_order", 1].panel == before["second_order", 1].panel


def test_an_interrupted_analysis_ends_with_the_same_numbers(analysed, monkeypatch):
    expected, write, writes = analyses(analysed), analysis.write, itertools.count(1)
    for path in analysed.glob(f"runs/*/*/*/{ANALYSIS}"):
        path.unlink()

    def dying(*arguments):
        if next(writes) in (5, 17, 25):  # In self-play, the panel, and cross-play.
            raise KeyboardInterrupt
        write(*arguments)

    monkeypatch.setattr(analysis, "write", dying)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            analyse(analysed, "cpu", ["crossplay"])
    analyse(analysed, "cpu", ["crossplay"])
    assert analyses(analysed) == expected


@pytest.mark.skipif(not can_fork(), reason="needs a safe fork")
def test_workers_share_the_runs_and_change_no_number(analysed, monkeypatch):
    monkeypatch.setattr("tom_bench.evaluation.matches._ROUNDS_PER_WORKER", 1)
    expected, totals = analyses(analysed), set()
    for path in analysed.glob(f"runs/*/*/*/{ANALYSIS}"):
        path.unlink()
    analyse(analysed, "cpu", ["crossplay"], lambda what, _, total: totals.add((what.split()[0], total)), 2)
    assert analyses(analysed) == expected
    assert [total for part, total in totals if part == "panel"] == [len(expected) // 2]
    shared = {total for part, total in totals if part == "crossplay"}
    next(analysed.glob(f"runs/*/*/*/{ANALYSIS}")).unlink()
    analyse(analysed, "cpu", ["crossplay"], lambda what, _, total: totals.add((what.split()[0], total)))
    assert shared == {max(total for part, total in totals if part == "crossplay") // 2}


def test_runs_that_share_a_court_as_on_a_gpu_get_the_same_numbers(analysed, monkeypatch):
    alone = analyses(analysed)
    for path in analysed.glob(f"runs/*/*/*/{ANALYSIS}"):
        path.unlink()
    monkeypatch.setattr(measures.Measures, "together", 2)
    analyse(analysed)
    for key, shared in analyses(analysed).items():
        assert shared.panel == pytest.approx(alone[key].panel, abs=1e-4)
        for part, team in itertools.product(("second_order", "probe", "interventions"), shared.panel):
            assert getattr(shared, part)[team] == pytest.approx(getattr(alone[key], part)[team], abs=1e-3)


def test_the_reference_panel_matches_the_shipped_runs_own(analysed, tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "SHIPPED", tmp_path / "shipped")
    shipped = analyses(shutil.copytree(analysed, reference.SHIPPED / reference.PANEL_SWEEP))[
        "second_order", 1
    ]
    root = tmp_path / "own"
    stored.store(root, spec("second_order", seed=1, **SHORT))
    stored.store(root, spec("plain", seed=1, **SHORT | {"max_steps": 3}))
    analyse(root)
    own = analyses(root)["second_order", 1]
    assert own.panel == {} and own.reference_panel == shipped.panel
    assert own.inputs["reference_members"] == shipped.inputs["panel_members"]
    assert analyses(root)["plain", 1].reference_panel == {}


def test_variants_meet_their_own_panel_and_a_search_meets_none(tmp_path):
    for variant, seed in itertools.product(["ppo.clip=0.1", "ppo.clip=0.3"], range(2)):
        run = spec(
            "plain", baseline="first_order", variant=variant, seed=seed + 2 * ("3" in variant), **SHORT
        )
        stored.store(tmp_path, run)
    stored.store(tmp_path, spec("plain", variant="method.x=1,ppo.clip=0.3", seed=9, **SHORT))
    stored.store(tmp_path, spec("plain", variant="ppo.clip=0.2", seed=1000, **SHORT))
    analyse(tmp_path)
    found = {seed: each for (_, seed), each in analyses(tmp_path).items()}
    members = {seed: each.inputs.get("panel_members") for seed, each in found.items()}
    assert members[0] == members[1] != members[2] == members[3] == members[9]
    assert found[1000].panel == {} and found[1000].scaled.keys() == {"good", "adversary"}


def test_a_damaged_run_is_named_and_the_others_are_measured(tmp_path):
    broken, _ = (stored.store(tmp_path, spec("plain", seed=seed, **SHORT)) for seed in range(2))
    (broken / POLICY).write_bytes((broken / POLICY).read_bytes()[:500])
    (line,) = analyse(tmp_path)
    assert f"{broken / POLICY} is damaged" in line
    assert [bool(each.scaled) for each in analyses(tmp_path).values()] == [False, True]


def test_best_responses_are_the_same_whoever_was_measured_before(tmp_path, monkeypatch):
    monkeypatch.setattr(exploitability, "SCORING_SHARE", 0.01)
    monkeypatch.setattr(exploitability, "SCRIPT_SHARE", 0.004)
    first, _ = (
        stored.store(tmp_path, spec("plain", task="covert_message", seed=s, final=256)) for s in (0, 1)
    )
    analyse(tmp_path, "cpu", ["exploitability"])
    together = analyses(tmp_path)["plain", 1]
    assert together.panel == {"good": together.scaled["good"].mean_return}
    assert "best response" in together.panel_name
    assert together.exploitability.keys() == {"good", "adversary"}

    shutil.rmtree(first)
    (first.with_name("seed-1") / ANALYSIS).unlink()
    analyse(tmp_path)
    assert analyses(tmp_path)["plain", 1].scaled == together.scaled


def test_a_cooperative_task_from_the_command_line(tmp_path, command):
    settings = "tasks=[false_belief] baselines=[first_order] seeds=2 frames=400 workers=0 compile=false"
    sizes = "ppo.envs=8 ppo.steps=5 ppo.width=8 evaluation.points=0 evaluation.final_episodes=64 device=cpu"
    assert command("run", "quick", *settings.split(), *sizes.split(), "--out", tmp_path)[0] == 0
    status, printed = command("crossplay", tmp_path, "--device", "cpu")
    assert status == 0 and "never_tell" in printed and "(script)" in printed
    assert "Cross-play on false_belief" in (tmp_path / "report/index.html").read_text()

    runs = Store(tmp_path).runs()
    own, final = runs[0].analysis, runs[0].record.outcome.final["good/return"]
    assert own.panel == {"good": final}
    assert tom_bench.play("false_belief", runs[0].folder, episodes=64)["return"]["good"] == pytest.approx(
        final
    )
    assert {"good/return/true_belief", "good/return/false_belief"} <= own.behaviour.keys()
    partners = [[m for m in run.analysis.crossplay if m.seed is not None] for run in runs]
    assert [[m.seed for m in matches] for matches in partners] == [[1], [0]]
    assert fmean(m.mean_return for m in partners[0]) == partners[1][0].mean_return


WRAPPED = """
from vmas.scenarios import navigation
from tom_bench import Continuous, Task

class Wrapped(Task, navigation.Scenario):
    name, continuous_actions, max_steps = "wrapped", True, 3

    def beliefs(self):
        return {"place": Continuous(self.world.agents[-1].state.pos)}

    def draw(self, canvas):
        raise KeyError("no such colour")
"""


def test_an_untraceable_task_with_continuous_actions_and_a_fault_in_its_drawing(tmp_path):
    (path := tmp_path / "wrapped.py").write_text(WRAPPED)
    root = tmp_path / "out"
    for seed, method in enumerate(["second_order", "oracle_belief"]):
        stored.store(root, spec(method, task=str(path), seed=seed))
    (line,) = analyse(root, "cpu", ["crossplay"])
    assert f"{path}, line 12: KeyError" in line
    reading, ignoring = analyses(root)["second_order", 0], analyses(root)["oracle_belief", 1]
    assert reading.interventions["good"]["action_change_true"] > 0.1 and reading.crossplay
    assert list(ignoring.interventions["good"].values()) == pytest.approx([0] * 4, abs=1e-4)


@pytest.mark.parametrize("loss", ["empty", "gone"])
def test_a_lost_member_of_the_panel_costs_the_others_nothing_that_was_stored(analysed, loss):
    before = analyses(analysed)
    if loss == "empty":
        (folder(analysed, "first_order", 0) / POLICY).write_bytes(b"")
        (line,) = analyse(analysed, "cpu", ["crossplay"])
        assert "trains this one run again" in line
        for key, each in analyses(analysed).items():
            assert (each.panel, each.crossplay) == (before[key].panel, before[key].crossplay)
    else:
        for seed in range(3):
            shutil.rmtree(folder(analysed, "first_order", seed))
        assert analyse(analysed) == []
        assert all(each.panel and each == before[key] for key, each in analyses(analysed).items())
