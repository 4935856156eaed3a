from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

from tests.evaluation import stored
from tom_bench import UsageError, make_scenario, play, record
from tom_bench.envs.canvas import BLUE, GREEN
from tom_bench.envs.simulator import Simulator
from tom_bench.evaluation import matchup
from tom_bench.rendering.drawing import animate

GOSSIP = str(Path(__file__).with_name("gossip.py"))


def test_a_recording_holds_the_episodes_that_play_averages(tmp_path, monkeypatch):
    monkeypatch.setattr(matchup, "LARGEST_BLOCK", 2)  # So that 40 episodes take two and a half batches.
    arguments = "physical_deception", stored.store(tmp_path, stored.spec("second_order", max_steps=8)), "dash"
    recorded, played = record(*arguments, episodes=40), play(*arguments, episodes=40)
    mask, lengths = recorded["mask"], recorded["mask"].sum(1)
    assert recorded.shape == (40, 8) and lengths.min() < lengths.max()
    assert lengths.float().mean() == pytest.approx(played["episode_length"])
    for team, mean in played["return"].items():
        assert recorded["next", team, "reward"].sum(1).mean() == pytest.approx(mean, abs=1e-4)
    assert torch.equal(recorded["next", "done"].squeeze(-1), torch.arange(1, 9) == lengths.unsqueeze(1))
    assert not any(value.any() for value in recorded[~mask].values(True, True))
    seen, next_seen = recorded["good", "observation"], recorded["next", "good", "observation"]
    assert torch.equal(seen[:, 1:][mask[:, 1:]], next_seen[:, :-1][mask[:, 1:]])
    assert recorded["good", "belief"].shape == (40, 8, 2, recorded["truth"].shape[-1])
    assert set(recorded["adversary"].keys()) == {"observation", "action"}


def test_a_recording_has_the_truth_and_the_minds_that_were_acted_on():
    recorded = record(GOSSIP, "name_the_belief", episodes=30, cups=4)
    assert torch.equal(recorded["good", "action"][..., 0], recorded["minds_2"].argmax(-1))
    first = recorded[:, 0]
    assert torch.equal(first["good", "observation"][:, 0], torch.cat([first["truth"], first["minds_2"]], 1))
    assert recorded["minds_3"].shape == (30, 2, 4)


@pytest.mark.parametrize(
    ("episodes", "message"), [(2**22, "limited to 2 GiB. At most"), (2.5, "whole number")]
)
def test_too_many_episodes_are_refused(episodes, message):
    with pytest.raises(UsageError, match=message):
        record(GOSSIP, "random", episodes=episodes, max_steps=1_000)


def test_minds_are_drawn_beside_what_the_agent_thinks_that_they_are(tmp_path):
    simulator = Simulator(make_scenario(GOSSIP), 1)
    cups = {"prize": 0, "sally": 2, "anne_on_sally": 1}
    state = simulator.reset(torch.tensor([0])).state | {key: torch.tensor([cup]) for key, cup in cups.items()}
    heads = {"belief": torch.eye(3)[[1]], "order_3": torch.eye(3)[[0]]}

    def bars(thoughts, colour):
        """The row and the left edge, in pixels, of each full bar in this colour."""
        animate(simulator, [state], thoughts, tmp_path / "a.gif")
        with Image.open(tmp_path / "a.gif") as image:
            (frame,) = (np.array(each.convert("RGB"))[:, 360:] for each in ImageSequence.Iterator(image))
        filled = (abs(frame / 255 - colour) < 0.05).all(-1)
        return [(row, line.argmax()) for row, line in enumerate(filled[69:120:19]) if line.any()]

    exact = bars(None, GREEN)
    assert [(row, (left - exact[0][1]) / 24) for row, left in exact] == [(0, 0), (1, 2), (2, 1)]
    (world, second_cup), (anne, first_cup) = bars([{"good": heads}], BLUE)
    assert (world, anne, second_cup - first_cup) == (0, 2, 24) and first_cup > exact[1][1]
