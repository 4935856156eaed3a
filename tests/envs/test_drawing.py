import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence
from vmas.scenarios import balance

from tests.envs.stock import wrap
from tests.tasks.pin import TASKS
from tom_bench import make_scenario
from tom_bench.envs.canvas import BLUE, RED
from tom_bench.envs.simulator import Simulator
from tom_bench.rendering.drawing import animate
from tom_bench.rollout.scripted import scripted_steps


def episode(task):
    simulator = Simulator(task, 1)
    steps = list(scripted_steps(simulator, dict.fromkeys(simulator.teams, "random")))
    return simulator, [steps[0][0].state, *(step.snapshot.state for _, _, step, _ in steps)]


def frames(path):
    with Image.open(path) as image:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)]


def pixels(frame, colour):
    """[n, 2]: the rows and columns in this colour."""
    return np.argwhere((abs(frame / 255 - colour) < 0.05).all(-1))


@pytest.mark.parametrize(
    "task", [*map(make_scenario, TASKS), wrap(balance.Scenario)()], ids=lambda task: task.name
)
def test_every_task_is_drawn_with_beliefs(task, tmp_path):
    simulator, states = episode(task)
    size, everyone = simulator.layout.beliefs.size, sum(map(len, simulator.teams.values()))
    agents = len(simulator.teams["good"])
    mind = {"belief": torch.full((agents, size), 0.5), "second_order": torch.ones(agents, everyone, size)}
    animate(simulator, states, [{"good": mind}] * (len(states) - 1), tmp_path / "a.gif")
    drawn = frames(tmp_path / "a.gif")
    assert len(drawn) == len(states)
    assert (drawn[0][40:, :360] != drawn[-1][40:, :360]).any()
    assert len(pixels(drawn[0][:, 360:], BLUE))
    assert (tmp_path / "a.gif").stat().st_size < 200_000


def test_the_picture_follows_positions_and_beliefs(tmp_path):
    simulator, (state, *_) = episode(make_scenario("informed_deception"))
    states = [state | {"adversary.state.pos": torch.tensor([[x, x]])} for x in (-1.5, 1.5)]
    minds = [{"adversary": {"belief": torch.tensor([belief])}} for belief in ([1.0, 0.0], [0.0, 0.5])]
    animate(simulator, states, minds, tmp_path / "a.gif")
    drawn = frames(tmp_path / "a.gif")
    (row, column), (later_row, later_column) = (pixels(frame[:, :360], RED).mean(0) for frame in drawn)
    assert later_row < row - 200 and later_column > column + 200
    sure, unsure = (pixels(frame[:, 360:], RED) for frame in drawn)
    assert sure[:, 1].max() < unsure[:, 1].min()
    assert len(unsure) / len(sure) == pytest.approx(0.5, abs=0.1)


def test_a_long_episode_of_a_large_team_stays_small(tmp_path):
    simulator, (state, *_) = episode(make_scenario("physical_deception", n_landmarks=8, max_steps=1))
    mind = {"good": {"belief": torch.ones(8, 16), "second_order": torch.ones(8, 9, 16)}}
    animate(simulator, [state] * 1_001, [mind] * 1_001, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as image:
        assert image.n_frames <= 121 and max(image.size) < 1_000
