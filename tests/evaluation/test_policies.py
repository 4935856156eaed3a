import json
import pickle
from pathlib import Path

import pytest
import torch
from tensordict import TensorDict
from torchrl.collectors import Collector
from torchrl.envs import ExplorationType, set_exploration_type

from examples import torchrl_loop
from tests.evaluation import stored
from tom_bench import UsageError, catalog, load_policy, make_env
from tom_bench.store.folder import POLICY, RECORD

GUESS = Path(__file__).parent.parent / "launch/guess.py"


def saved(root, method="second_order", **settings):
    return stored.store(root, stored.spec(method, **stored.SHORT | settings))


def logits(policy, observations):
    """Over a sequence of [envs, agents, size], given nothing else but what the policy itself wrote."""
    found, data = [], TensorDict()
    for observation in observations:
        data = policy(data.set(("good", "observation"), observation))
        found.append(data["good", "logits"])
    return torch.stack(found)


@pytest.mark.parametrize("model", ["mlp", "gru"])
def test_a_saved_policy_acts_from_its_own_observations_alone(tmp_path, model):
    policy = load_policy(saved(tmp_path, model=model), "good")
    assert policy.in_keys == [("good", "observation")]
    size = make_env("physical_deception", 1).reset()["good", "observation"].shape[-1]
    seen = torch.randn(3, 5, 2, size, generator=torch.Generator().manual_seed(0))
    together = logits(policy, seen)
    torch.testing.assert_close(logits(policy, seen[:, 2:3, 1:]), together[:, 2:3, 1:], atol=1e-4, rtol=0)
    remembers = not torch.allclose(logits(policy, seen[2:])[0], together[2], atol=1e-4)
    assert remembers == (model == "gru")


@pytest.mark.parametrize("collect", ["rollout", "collector"])
def test_a_gru_remembers_within_an_episode_and_forgets_between_them(tmp_path, collect):
    options = {"max_steps": 4, "capture_radius": 0.5}  # Episodes end at different steps.
    folder = saved(tmp_path, model="gru", **options)
    env, policy = make_env("physical_deception", 6, seed=0, **options), load_policy(folder)
    if collect == "rollout":
        data = env.rollout(10, policy, break_when_any_done=False)
    else:
        data = torch.cat(
            [each.clone() for each in Collector(env, policy, frames_per_batch=30, total_frames=60)], 1
        )
    done, good = data["next", "done"][..., 0], load_policy(folder, "good")
    assert done.any(0).ne(done.all(0)).any()
    for row, ends in zip(data["good"], done, strict=True):
        starts = [0, *(ends.nonzero()[:, 0] + 1).tolist()]
        for start, end in zip(starts, starts[1:], strict=False):  # noqa: RUF007
            afresh = logits(good, row["observation"][start:end, None])[:, 0]
            torch.testing.assert_close(row["logits"][start:end], afresh, atol=1e-4, rtol=0)


def test_actions_are_sampled_unless_torchrl_asks_otherwise(tmp_path):
    policy, start = load_policy(saved(tmp_path), "good"), make_env("physical_deception", 200, seed=0).reset()
    sampled = policy(start.clone())["good"]
    assert (sampled["action"] != sampled["logits"].argmax(-1)).any()
    with set_exploration_type(ExplorationType.DETERMINISTIC):
        assert torch.equal(policy(start)["good", "action"], sampled["logits"].argmax(-1))


def test_an_oracle_is_refused(tmp_path):
    with pytest.raises(UsageError, match="cannot act without labels"):
        load_policy(saved(tmp_path, "oracle_belief"), "good")


def test_wrong_folders_teams_and_formats_are_refused(tmp_path):
    folder = saved(tmp_path)
    with pytest.raises(UsageError, match=f"such as {folder}"):
        load_policy(tmp_path)
    with pytest.raises(UsageError, match="Did you mean 'adversary'"):
        load_policy(folder, "adversery")
    torch.save(torch.load(folder / POLICY) | {"format": 99}, folder / POLICY)
    with pytest.raises(UsageError, match="format 99"):
        load_policy(folder)


def test_a_policy_file_cannot_execute_code(tmp_path):
    folder, mark = saved(tmp_path), tmp_path / "mark"

    class Touch:
        def __reduce__(self):
            return Path.touch, (mark,)

    (folder / POLICY).write_bytes(pickle.dumps(Touch(), 2))
    with pytest.raises(UsageError, match="damaged"):
        load_policy(folder)
    assert not mark.exists()


@pytest.mark.parametrize("edited", ["task", "method"])
def test_an_edited_file_is_refused(tmp_path, edited):
    files = {"task": tmp_path / "guess.py", "method": tmp_path / "mine.py"}
    files["task"].write_text(GUESS.read_text())
    files["method"].write_text("from tom_bench import Method\n\nclass Mine(Method):\n    name = 'mine'\n")
    run = stored.spec("plain", task=str(files["task"]))
    method = catalog.describe(catalog.load_method(str(files["method"])))
    folder = stored.store(
        tmp_path / "out", run.model_copy(update={"teams": dict.fromkeys(run.teams, method)})
    )
    load_policy(folder)
    files[edited].write_text(files[edited].read_text() + "CHANGED = 1\n")
    with pytest.raises(UsageError, match=f"{files[edited]} has been edited"):
        load_policy(folder)


def test_another_version_of_a_bundled_task_is_refused(tmp_path):
    path = saved(tmp_path) / RECORD
    record = json.loads(path.read_text())
    record["spec"]["task"]["version"] = 0
    path.write_text(json.dumps(record))
    with pytest.raises(UsageError, match="version 0 of the task"):
        load_policy(path.parent)


def test_the_torchrl_example_learns():
    first, *_, last = torchrl_loop.train(iterations=12, envs=128)
    assert last["return"] > first["return"] + 8
    assert last["loss_belief"] < 0.7 * first["loss_belief"]
