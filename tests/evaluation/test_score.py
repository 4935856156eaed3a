"""`score`, from a user's file to the report."""

import json
import shutil

import numpy as np
import pytest
import torch
from tensordict.nn import TensorDictModule

import tom_bench
from examples import plain_ppo
from tests.evaluation import stored
from tests.evaluation.stored import SHORT, analyses, spec
from tom_bench import UsageError, make_scenario, score
from tom_bench.envs.simulator import Simulator
from tom_bench.evaluation import score as scoring
from tom_bench.evaluation.analysis import analyse
from tom_bench.evaluation.screening import screen
from tom_bench.results import reference
from tom_bench.results.study import Study
from tom_bench.results.verdicts import judge
from tom_bench.rollout.outside import Outside
from tom_bench.store.folder import Store

POLICIES = """
import torch

def constant(action):
    return lambda observation: torch.full(observation.shape[:2], action)

seeds = [constant(action) for action in range(4)]
first = seeds[0]
"""


@pytest.fixture
def unreported(monkeypatch):
    monkeypatch.setattr(scoring, "_report", lambda *_: None)


def constant(action):
    return lambda observation: torch.full(observation.shape[:2], action)


def test_a_file_is_scored_beside_the_reference_and_its_folder_opens_without_it(
    analysed, tmp_path, monkeypatch, command
):
    monkeypatch.setattr(reference, "SHIPPED", tmp_path / "shipped")
    shutil.copytree(analysed, reference.SHIPPED / reference.PANEL_SWEEP)
    (file := tmp_path / "mine.py").write_text(POLICIES)
    arguments = "physical_deception", "task.max_steps=4", "--good", f"{file}:seeds", "--frames", "2e6"
    status, printed = command("score", *arguments, "--name", "mine", "--out", analysed)
    assert status == 0 and "report-with-reference" in printed, printed
    page = (analysed / "report-with-reference/index.html").read_text()
    assert "trained elsewhere" in page and "2,000,000" in page

    own = analyses(analysed)["mine", 0]
    played = tom_bench.play("physical_deception", f"{file}:first", "midpoint", episodes=64, max_steps=4)
    assert own.scaled.keys() == own.panel.keys() == {"good"}
    assert own.scaled["good"].mean_return == pytest.approx(played["return"]["good"], abs=1e-4)
    assert own.reference_panel == own.panel

    file.unlink()
    assert analyse(analysed, "cpu", ["crossplay"]) == [] and analyses(analysed)["mine", 0] == own
    study = Study.load(analysed, with_reference=True)
    verdicts = [each for each in judge(study, study.sections[0]) if each.comparison.baseline == "mine"]
    assert {(each.comparison.team, each.comparison.against) for each in verdicts if each.difference} == {
        ("good", "first_order"),
        ("good", "first_order (reference)"),
    }
    with pytest.raises(UsageError, match="does not hold its policy"):
        tom_bench.play("physical_deception", analysed / "runs/physical_deception/mine/seed-0")


def test_a_runs_folder_scores_as_the_run_did(analysed, tmp_path, unreported):
    folder = analysed / "runs/physical_deception/second_order/seed-0"
    rows = score("physical_deception", adversary=folder, name="again", out=analysed)
    again, original = (analyses(analysed)[name, 0] for name in ("again", "second_order"))
    assert again.scaled == {"adversary": original.scaled["adversary"]}
    assert again.panel == {"adversary": original.panel["adversary"]}
    assert set(rows.frames) == {spec(**SHORT).frames}


def test_scoring_again_adds_seeds_and_overwrites_nothing(tmp_path, unreported):
    def scored(*actions, **keywords):
        return score("tiny_hanabi", list(map(constant, actions)), name="mine", out=tmp_path, **keywords)

    assert list(scored(1, episodes=64)["return"]) == [8]
    assert list(scored(1, 0).seed) == [0, 1]
    before = analyses(tmp_path)
    # The first seat's 1 meets a reply of 0, which earns 4.
    assert 2 <= before["mine", 0].with_strangers["good"] < 8
    for actions in [(2, 0), (1,)]:
        with pytest.raises(UsageError, match="never overwritten"):
            scored(*actions)
    with pytest.raises(UsageError, match="on 64 episodes"):
        scored(1, 0, episodes=32)
    assert analyses(tmp_path) == before and Store(tmp_path).manifest().diagnostics == []


def test_a_sweep_may_follow_at_any_budget_but_not_on_other_rules(tmp_path, unreported):
    score("physical_deception", constant(0), "dash", name="no_belief", out=tmp_path, episodes=8)
    assert analyses(tmp_path)["no_belief", 0].scaled.keys() == {"good"}, "the script is only its opponent"
    assert Store(tmp_path).manifest().diagnostics == []
    assert tom_bench.run("quick", out=tmp_path, baselines=["first_order"], frames=6400, dry_run=True) is None
    with pytest.raises(UsageError, match="scored policy called no_belief"):
        tom_bench.run("quick", out=tmp_path, baselines=["no_belief"], dry_run=True)
    with pytest.raises(UsageError, match=r"differ in task\.max_steps"):
        tom_bench.run("quick", {"task.max_steps": 3}, tmp_path, baselines=["first_order"], dry_run=True)


def test_poker_is_scored_against_a_best_response_and_exactly(tmp_path, monkeypatch, unreported):
    monkeypatch.setattr("tom_bench.evaluation.exploitability.SCORING_SHARE", 0.005)
    monkeypatch.setattr("tom_bench.evaluation.exploitability.Exploitability.left_to_script", lambda *_: 0)

    def uniform(observation, memory):
        return torch.zeros(*observation.shape[:2], 2), observation

    score("kuhn_poker", uniform, name="uniform", out=tmp_path, episodes=64)
    own = analyses(tmp_path)["uniform", 0]
    assert own.exact_return_left == {"good": pytest.approx(-5 / 12)}
    assert own.scaled["good"].mean_return < -0.2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"good": lambda observation: torch.zeros(3)}, r"Seed 0: .* of shape \[7, 2\]|shape \[8, 2\]"),
        ({"good": [constant(0), constant(9)]}, "Seed 1: "),
        ({"good": lambda observation, memory: observation}, r"return \(actions, memory\)"),
        ({"good": lambda observation, memory: (None, torch.zeros(2, 14, 5))}, "first dimension"),
        ({"good": "missing.py:policy"}, "There is no file"),
        ({"good": "mine.py"}, "mine.py:policy"),
        ({"good": []}, "given 0 policies"),
        ({}, "Give a policy"),
        ({"adversary": "random"}, "cooperative"),
        ({"good": "random", "name": "first_order"}, "another name"),
        ({"good": "random", "frames": -1}, "frames=-1"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, arguments, message):
    with pytest.raises(UsageError, match=message):
        score("tiny_hanabi", **{"name": "mine", "out": tmp_path / "out", "episodes": 8} | arguments)
    assert not (tmp_path / "out").exists()


def test_a_policy_that_fails_half_way_leaves_no_run(tmp_path):
    def fussy(observation):
        assert len(observation) != 64
        return constant(1)(observation)

    with pytest.raises(UsageError, match=r"Seed 0: .*AssertionError"):
        score("tiny_hanabi", fussy, name="mine", out=tmp_path, episodes=8)
    assert Store(tmp_path).runs() == []


def logits(observation):
    return 5 * observation[..., :3]


GENERATOR = np.random.default_rng(0)
TRUTH = TensorDictModule(
    lambda truth: truth[..., 0].long(), [("good", "info", "truth")], [("good", "action")]
)


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        (logits, None),
        (lambda observation, memory: (logits(observation), (observation, None)), None),
        (lambda observation: np.random.randint(3, size=observation.shape[:2]), None),
        (lambda observation, truth: truth[..., 0].long(), "'truth'"),
        (TRUTH, "'truth'"),
        (lambda observation: logits(observation.flip(1)), "teammate"),
        (
            lambda observation, memory: (
                logits(observation if memory is None else memory),
                observation.flip(1),
            ),
            "teammate",
        ),
        (lambda observation: GENERATOR.integers(3, size=observation.shape[:2]), "does not repeat"),
    ],
)
def test_a_policy_that_sees_too_much_is_a_diagnostic(policy, reason):
    found = screen(make_scenario("tiny_hanabi"), Outside("good", policy, "it"), "cpu")
    assert found is None if reason is None else reason in found


@pytest.mark.parametrize("good", ["signal", [logits, logits], TRUTH])
def test_scripts_repeats_and_readers_of_labels_are_not_ranked(tmp_path, good, capsys, unreported):
    score("tiny_hanabi", good, name="mine", out=tmp_path, episodes=8)
    assert Store(tmp_path).manifest().diagnostics == ["mine"]
    assert "is not ranked" in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["function", "tensordict"])
def test_a_memory_lasts_for_one_episode(kind):
    """Best responses train on episodes that restart side by side."""
    simulator, counts = Simulator(make_scenario("tiny_hanabi"), 2), []

    def function(observation, memory):
        counts.append(torch.ones(2) if memory is None else memory + 1)
        return constant(0)(observation), counts[-1]

    def tensordict(td):
        action, td["count"] = function(td["good", "observation"], td.get("count", None))
        return td.set(("good", "action"), action)

    player, memory = Outside("good", locals()[kind], "it").player(simulator), {}
    snapshot = simulator.reset(torch.arange(2))
    for starting in ([True, True], [False, False], [True, False]):
        _, memory = player.act(snapshot, torch.tensor(starting), memory, torch.arange(2))
    assert torch.stack(counts).tolist() == [[1, 1], [2, 2], [1, 3]]


def test_the_example_trains_a_policy_that_appears_in_a_report(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "SHIPPED", tmp_path / "shipped")
    stored.store(reference.SHIPPED / "games", spec("plain", baseline="no_belief", task="tiny_hanabi", seed=5))
    out = tmp_path / "out"
    sizes = "--seeds 2 --iterations 3 --envs 64 --episodes 256"
    plain_ppo.main(["--task", "tiny_hanabi", "--out", str(out), *sizes.split()])
    rows = tom_bench.load_results(out)
    assert list(rows.frames) == [4800] * 2 and rows["return"].min() > 5, "random play earns 3.7"
    assert "plain_ppo" in (out / "report-with-reference/index.html").read_text()
    assert all(each.with_strangers and each.with_shipped_strangers for each in analyses(out).values())
    assert json.loads((out / "store.json").read_text())["diagnostics"] == []
