import json

import pytest
import torch
from PIL import Image
from tensordict.nn import TensorDictModule
from torchrl.envs import ExplorationType, set_exploration_type

from tests.evaluation import stored
from tom_bench import UsageError, load_policy, play

TASK = "physical_deception"


def test_json_has_the_known_answers_and_conditions(command):
    status, printed = command("play", "false_belief", "--good", "never_tell", "--episodes", 3000, "--json")
    result = json.loads(printed)
    assert status == 0 and result["return"]["good"] == pytest.approx(0.5, abs=0.05)
    assert result["standard_error"]["good"] == pytest.approx((0.75 / 3000) ** 0.5, rel=0.05)
    assert result["behaviour"]["good/return/true_belief"] == 1
    assert result["behaviour"]["good/return/false_belief"] == -1
    assert result["behaviour"]["told_if_missed"] == 0


@pytest.mark.parametrize("keys", [("observation", "action"), (("good", "observation"), ("good", "action"))])
def test_a_module_plays_as_the_script_that_it_imitates(keys):
    still = TensorDictModule(lambda seen: torch.zeros(seen.shape[:2], dtype=torch.long), keys[:1], keys[1:])
    assert play(TASK, still, "dash", episodes=20, max_steps=5) == play(
        TASK, "still", "dash", episodes=20, max_steps=5
    )


def test_a_loaded_gru_plays_as_its_folder_does(tmp_path):
    folder = stored.store(tmp_path, run := stored.spec(model="gru", max_steps=6))
    weights = stored.teams(run)["good"].weights
    weights["actor.body.layers.1.weight"] *= 1e6  # Sampling then has no choice.
    torch.save({"format": 1, "teams": {"good": weights, "adversary": {}}}, folder / "policy.pt")
    with set_exploration_type(ExplorationType.DETERMINISTIC):
        loaded = play(TASK, load_policy(folder, "good"), "dash", episodes=20, max_steps=6)
    assert loaded["return"] == pytest.approx(play(TASK, folder, "dash", episodes=20)["return"], abs=1e-4)
    with pytest.raises(UsageError, match="reads the observations of 'good'"):
        play(TASK, "cover", load_policy(folder, "good"), episodes=1)


def test_a_module_with_wrong_actions_is_refused():
    wrong = TensorDictModule(lambda seen: torch.full(seen.shape[:2], 5), ["observation"], ["action"])
    with pytest.raises(UsageError, match="integers from 0 to 4"):
        play(TASK, wrong, "dash", episodes=2)


def test_a_run_brings_its_task_options(tmp_path, command):
    folder = stored.store(tmp_path, stored.spec("oracle_belief", max_steps=3, capture_radius=0))
    status, printed = command("play", TASK, "--good", "cover", "--adversary", folder, "--episodes", 1)
    assert status == 0 and "episode length    3.000" in printed
    assert "The adversary team cannot act without labels" in printed
    status, printed = command("play", TASK, "--good", folder, "task.max_steps=4")
    assert status == 2 and "task.max_steps=3, not task.max_steps=4" in printed
    status, printed = command("play", "informed_deception", "--good", folder)
    assert status == 2 and f"with the task {TASK}" in printed


def test_a_gif_shows_beliefs_and_replaces_only_its_own_kind(tmp_path):
    path, widths = tmp_path / "episode.gif", []
    for good in ("cover", stored.store(tmp_path / "out", stored.spec("second_order", max_steps=3))):
        play(TASK, good, "still", episodes=1, gif=path, max_steps=3)
        with Image.open(path) as image:
            widths.append(image.width)
            assert image.n_frames == 4
    assert widths[1] > widths[0]

    Image.new("P", (1, 1)).save(path)
    before = path.read_bytes()
    with pytest.raises(UsageError, match="did not draw it"):
        play(TASK, "cover", "still", gif=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"play {TASK} --good covr --adversary dash", "Did you mean 'cover'"),
        (f"play {TASK} --good cover", "needs an adversary"),
        (f"play {TASK} --good no/such --adversary dash", "not a run's folder"),
        (f"play {TASK} --good cover --adversary dash --episodes 0", "episodes=0"),
        (f"play {TASK} --good cover --adversary dash n_landmarks=3", "'task.n_landmarks'"),
        (f"play {TASK} --good cover --adversary dash task.n_landmarks=1", "task.n_landmarks=1"),
        (f"play {TASK} --good cover --adversary dash device=cuda:99", "GPU"),
        (f"play {TASK} --good cover --adversary dash --gif no/such.gif", "not a writable folder"),
        ("play false_belief --good never_tell --adversary random", "cooperative"),
        ("crossplay no/such", "not a results folder"),
    ],
)
def test_bad_input(command, line, message):
    status, printed = command(*line.split())
    assert status == 2 and message in printed
