import re
import statistics
from pathlib import Path

import pytest
import torch

from tests.tasks.ladder_rules import RULES
from tom_bench import UsageError, keys, make_scenario
from tom_bench.check import check_task
from tom_bench.envs.minds import encode_minds
from tom_bench.envs.simulator import Simulator
from tom_bench.rollout.scripted import keys_for, scripted_returns, scripted_steps

PAGE = Path(__file__).parents[2] / "docs" / "ladder.md"
every_rung = pytest.mark.parametrize("name", RULES)
VARIANTS = [{}, {"difficulty": 1, "held_out": True}, {"difficulty": 5}]


def play(simulator, script):
    """Every snapshot; each episode as the plain rules read it; and the returns that the task paid."""
    steps = list(scripted_steps(simulator, {"good": script}))
    snapshots = [step[0] for step in steps]
    seen = torch.stack([snapshot.observation["good"][:, 0] for snapshot in snapshots], 1).tolist()
    actions = torch.stack([step[1]["good"][:, 0] for step in steps], 1).tolist()
    task = simulator.task
    episodes = [RULES[task.name](task, *episode) for episode in zip(seen, actions, strict=True)]
    return snapshots, episodes, sum(step[2].reward["good"][:, 0] for step in steps).tolist()


def classes(vectors, layout):
    """[batch, rows * beliefs] -> by episode and row, the class of each belief."""
    rows = vectors.unflatten(1, (-1, layout.beliefs.size))
    return torch.stack([rows[..., at].argmax(-1) for _, at in layout.beliefs.parts.values()], -1).tolist()


@every_rung
@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_minds_rewards_and_scripts_agree_with_plain_python(name, options):
    simulator = Simulator(make_scenario(name, **options), 48)
    layout, score = simulator.layout, simulator.task.scores["good"]

    snapshots, episodes, returns = play(simulator, "random")
    assert returns == pytest.approx([float(episode.earned()) for episode in episodes], abs=1e-5)
    for step, snapshot in enumerate(snapshots):
        assert classes(snapshot.truth, layout) == [[episode.truth(step)] for episode in episodes]
        minds = [episode.minds(step) for episode in episodes]
        assert set(minds[0]) == {chain for chains in layout.minds.values() for chain in chains}
        for order, chains in layout.minds.items():
            expected = [[mind[chain] for chain in chains] for mind in minds]
            assert classes(snapshot.minds[keys.minds(order)], layout) == expected

    # The plain rules read only observations, so the reference needs nothing else to earn their optimum.
    _, episodes, returns = play(simulator, score.reference)
    assert returns == pytest.approx([episode.best() for episode in episodes], abs=1e-5)

    for episode in play(simulator, score.floor)[1]:
        values = episode.blind_values()
        assert values[episode.plan()] == pytest.approx(max(values.values()), abs=1e-5)


@every_rung
def test_the_floor_earns_what_enumeration_expects(name):
    """This holds only if the task draws its events with the chances that the floor assumes."""
    simulator = Simulator(make_scenario(name), 2_048)
    _, episodes, returns = play(simulator, simulator.task.scores["good"].floor)
    errors = [paid - max(one.blind_values().values()) for paid, one in zip(returns, episodes, strict=True)]
    assert abs(statistics.mean(errors)) < 3.5 * statistics.stdev(errors) / len(errors) ** 0.5


@every_rung
def test_no_observation_reveals_a_mind(name):
    """Rewrite what the characters saw after the first step. In shell_game, rewrite the hidden prize."""
    simulator = Simulator(make_scenario(name), 64)
    hidden = {"task.prize"} if name == "shell_game" else {"task.believed", "task.attributed"}

    def rewritten(state):
        changed = {key: (value + 1) % 2 if key in hidden else value for key, value in state.items()}
        if name == "food_truck":  # The walker's goal shows in its path, so it must now want another truck.
            simulator.load(state)
            changed["task.believed"] = state["task.believed"].roll(1, 2)
            changed["task.favourite"] = simulator.task.truck_reached(changed["task.believed"])
        return changed

    def read(state):
        simulator.load(state)
        labels = torch.cat([simulator.task.truth(), *encode_minds(simulator.task).values()], 1)
        return simulator.task.observations()["good"], labels

    snapshot = simulator.reset(keys_for(simulator, 0))
    for step in range(1, simulator.layout.max_steps):
        draw = keys_for(simulator, step)
        snapshot = simulator.step(snapshot.state, simulator.random_actions(draw + 1), draw).snapshot
        (seen, labels), (other_seen, other_labels) = map(read, (snapshot.state, rewritten(snapshot.state)))
        assert torch.equal(seen, other_seen)
        assert (labels != other_labels).any(1).all()


@every_rung
@pytest.mark.parametrize("difficulty", range(1, 6))
def test_the_held_out_variant_is_longer_and_fits_the_same_policy(name, difficulty):
    sizes = []
    for held_out in (False, True):
        task = make_scenario(name, difficulty=difficulty, held_out=held_out)
        task.env_make_world(1, torch.device("cpu"))
        task.env_reset_world_at(None)
        sizes.append(
            (task.observations()["good"].shape, task.truth().shape, list(task.minds()), task.choices)
        )
    assert sizes[0] == sizes[1]
    assert task.max_steps == 2 * task.level.steps
    assert task.ppo["steps"] % task.level.steps == 0, "An iteration must hold whole episodes."


@pytest.mark.parametrize("difficulty", [0, 6, 2.5])
def test_a_difficulty_off_the_scale_is_refused(difficulty):
    with pytest.raises(UsageError, match=r"task\.difficulty"):
        make_scenario("sally_anne", difficulty=difficulty)


def test_the_rung_in_the_docs_is_short_and_sound(tmp_path):
    [code] = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)
    assert len(code.splitlines()) <= 100
    (tmp_path / "guard.py").write_text(code, encoding="utf-8")
    task = make_scenario(str(tmp_path / "guard.py"))
    assert check_task(task) == []
    simulator = Simulator(task, 1_024)
    assert simulator.layout.minds == {2: (("guard",),)}
    assert scripted_returns(simulator, {"good": "follow_the_guard"})["good"].min() == 1
    assert 0.6 < scripted_returns(simulator, {"good": "ignore_the_guard"})["good"].mean() < 0.8
