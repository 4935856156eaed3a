import json

import pytest
import torch
from PIL import Image
from tensordict.nn import TensorDictModule
from torchrl.envs import ExplorationType, set_exploration_type

from tests.evaluation import stored
from tom_bench import UsageError, layout_of, load_policy, make_scenario, play
from tom_bench.envs.simulator import Simulator
from tom_bench.rollout.module_player import module_player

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
    with pytest.raises(UsageError, match="legal actions are 0 to 4"):
        play(TASK, wrong, "dash", episodes=2)


class Constant(torch.nn.Linear):
    """Logits that all but certainly choose action 0."""

    def __init__(self, inputs):
        super().__init__(inputs, 5)
        self.weight.data.zero_()
        self.bias.data.copy_(torch.tensor([50.0, 0, 0, 0, 0]))


def zeros(seen):
    return torch.zeros(seen.shape[:2], dtype=torch.long)


def stay(td):
    return td.set(("good", "action"), zeros(td["good", "observation"]))


@pytest.mark.parametrize(
    "policy",
    [
        zeros,
        lambda seen: zeros(seen).numpy().astype("int32"),
        lambda seen: torch.distributions.Categorical(torch.eye(5)[zeros(seen)]),
        Constant(layout_of(TASK).teams["good"].observation_size),
        stay,
    ],
)
def test_a_function_or_a_stock_module_plays_as_the_script_that_it_imitates(policy):
    played, scripted = (play(TASK, good, "dash", episodes=4, max_steps=2) for good in (policy, "still"))
    assert played == scripted


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (["cover", "cover"], "good is a list. Give one policy"),
        (None, "good is a NoneType"),
        (torch.nn.Linear, "good is the class Linear"),
        (torch.nn.Linear(3, 5), r"failed on its observations, of shape \[2, 2, \d+\]"),
        (lambda seen: None, r"or logits of shape \[2, 2, 5\]. It gave NoneType"),
        (lambda seen: seen[..., :4], r"It gave torch.float32 of shape \[2, 2, 4\]"),
        (lambda seen: seen[..., :5] * torch.nan, "not finite"),
    ],
)
def test_what_cannot_play_is_refused_with_the_cause(policy, message):
    with pytest.raises(UsageError, match=message):
        play(TASK, policy, "dash", episodes=2)


def test_users_policies_obey_the_legal_actions():
    simulator = Simulator(make_scenario(TASK), 200)
    draw, legal = torch.arange(200), torch.tensor([[0, 1, 0, 1, 0], [0, 0, 0, 0, 1]]).bool()
    snapshot = simulator.reset(draw)._replace(legal={"good": legal.expand(200, 2, 5)})

    def chosen(policy):
        outputs, _ = module_player(simulator, "good", policy).act(snapshot, draw >= 0, {}, draw)
        return [set(column) for column in outputs["action"].T.tolist()]

    def first_legal(seen, action_mask):
        return action_mask.long().argmax(-1)

    assert chosen(Constant(snapshot.observation["good"].shape[-1])) == [{1, 3}, {4}]
    assert chosen(first_legal) == [{1}, {4}]
    assert chosen(TensorDictModule(first_legal, ["observation", "action_mask"], ["action"])) == [{1}, {4}]
    assert chosen(lambda seen: zeros(seen) + 3) == [{3}, {4}]
    with pytest.raises(UsageError, match=r"its legal actions are \[1, 3\]"):
        chosen(zeros)


def test_a_run_brings_its_task_options(tmp_path, command):
    folder = stored.store(tmp_path, stored.spec("oracle_belief", max_steps=3, capture_radius=0))
    status, printed = command("play", TASK, "--good", "cover", "--adversary", folder, "--episodes", 1)
    assert status == 0 and "episode length    3.000" in printed
    assert "The adversary team cannot act without labels" in printed
    status, printed = command("play", TASK, "--good", folder, "task.max_steps=4", "--episodes", 1)
    assert status == 0 and "episode length    4.000" in printed
    assert "The good team was trained under other options: task.max_steps=3." in printed
    status, printed = command("play", TASK, "--good", folder, "task.n_landmarks=3", "--episodes", 1)
    assert status == 2 and "observe" in printed and "task.n_landmarks=2" in printed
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
