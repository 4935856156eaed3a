import math

import pytest
import torch
from tensordict import TensorDict

from tests.engine.test_nested_beliefs import built
from tom_bench import keys
from tom_bench.methods.belief_repair import MISTAKEN_TEAMMATES

FALSE, IGNORANT, RIGHT = [0.1, 0.8, 0.1], [1 / 3] * 3, [0.8, 0.1, 0.1]
"""Beliefs about a prize that is in the first box."""


def episode(seekers_beliefs, progress, done=()):
    """The method, and a rollout in which the informant is always right."""
    method = built("belief_repair", "false_belief", order=1, repair_weight=2, exploration_weight=3, fade=0.5)
    method.progress.fill_(progress)
    steps = len(seekers_beliefs)
    belief = torch.tensor([[each, RIGHT] for each in seekers_beliefs]).view(1, steps, 1, 2, 3)
    frames = {
        keys.BELIEF: belief,
        keys.BELIEF_LOGITS: belief.log(),
        keys.TRUTH: torch.tensor([1.0, 0, 0]).expand(1, steps, 1, 1, 3),
        keys.DONE: torch.tensor([step in done for step in range(steps)]).view(1, steps, 1),
        keys.REWARD: torch.zeros(1, steps, 1, 2),
        keys.LOGITS: torch.tensor([0.6, 0.1, 0.1, 0.1, 0.1]).log().expand(1, steps, 1, 2, 5),
    }
    return method, TensorDict(frames, [1, steps, 1])


@pytest.mark.parametrize(("progress", "weight"), [(0, 2), (0.25, 1), (0.75, 0)])
def test_it_pays_for_correcting_a_teammates_false_belief_and_nothing_else(progress, weight):
    method, frames = episode([FALSE, RIGHT, IGNORANT, RIGHT, FALSE, RIGHT, FALSE], progress, done=[4])
    seeker, informant = method.intrinsic_reward({"good": frames}).view(-1, 2).T.tolist()
    assert informant == pytest.approx([weight * math.log(8), 0, 0, 0, 0, 0, 0])
    assert seeker == [0] * 7


def test_it_explores_only_while_a_teammate_is_mistaken():
    method, frames = episode([FALSE, IGNORANT, RIGHT], progress=0.25)
    frames.update(method.targets({"good": frames}))
    assert frames[MISTAKEN_TEAMMATES].view(-1, 2).tolist() == [[0, 1], [0, 0], [0, 0]]
    divergence = 0.2 * math.log(0.2 / 0.6) + 0.8 * math.log(0.2 / 0.1)
    assert method.losses(frames)["loss_exploration"].item() == pytest.approx(1.5 * divergence / 6)
