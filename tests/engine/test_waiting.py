"""Turns: waiting teaches a policy nothing, a move is paid what it earns later, and no move is illegal."""

import pytest
import torch

from tests.engine.specs import spec
from tom_bench import keys
from tom_bench.algorithms.advantage import generalized_advantage, standardise
from tom_bench.algorithms.turns import q_lambda_over_turns
from tom_bench.envs.teams import is_legal
from tom_bench.rollout.collector import collect
from tom_bench.tracing import streams
from tom_bench.training.loss import total
from tom_bench.training.trainer import Trainer

ALGORITHMS = pytest.mark.parametrize("algorithm", ["mappo", "ippo", "pqn"])
PATIENCE = '''
import torch
from tom_bench import Categorical, Settings, TurnGame
from tom_bench.envs.actions import one_hot

class Patience(TurnGame):
    """One guesses a card that it sees. It is paid at the end, after everybody has waited `pause` steps."""

    name = "patience"
    max_steps = 6

    class Options(Settings):
        pause: int = 0

    def players(self):
        return {"good": {"guesser": 2, "bystander": 2}}

    def reset_world_at(self, env_index=None):
        self.assign("card", torch.randint(2, (len(self.t),)), env_index)

    def turn(self):
        return torch.zeros_like(self.t)

    def allowed(self, agent):
        return torch.stack([self.t >= 0, self.t == 0], 1)

    def observation(self, agent):
        return torch.cat([one_hot(self.card + 2 * self.seat(agent), 4), one_hot(self.t, 6)], 1)

    def reward(self, agent):
        return self.done() * (self.moves[:, 0] == self.card).float()

    def done(self):
        return self.t > self.options.pause

    def beliefs(self):
        return {"card": Categorical(self.card, 2)}
'''


@pytest.fixture
def patience(tmp_path):
    (path := tmp_path / "patience.py").write_text(PATIENCE)
    return path


def frames_of(trainer, steps):
    episodes = streams.split(torch.tensor(0), trainer.spec.ppo.envs)
    wanted = {team: learner.policy.algorithm.next_keys for team, learner in trainer.learners.items()}
    start = trainer.loop.start(trainer.players, episodes)
    return collect(trainer.loop, trainer.players, start, episodes, steps, wanted)[0]


def lesson(trainer, frames):
    """The policy's gradient from these frames, and the terms of its loss."""
    learner = trainer.learners["good"]
    learner.policy.algorithm.moments = torch.tensor([[1e9, 0, 1e9]])  # The scale of values then stands still.
    terms = learner.terms(learner.prepare(frames, torch.tensor([0]))[0])
    gradient = torch.autograd.grad(total(terms).sum(), list(learner.policy.parameters()))
    return torch.cat([part.flatten() for part in gradient]), terms


@ALGORITHMS
def test_added_waiting_changes_neither_the_gradient_nor_the_entropy(patience, algorithm):
    """With λ = 0 the reward would not otherwise reach the move, three steps before it."""
    settings = {"algorithm": algorithm, "discount": 1.0, "gae_lambda": 0.0, "q_lambda": 0.0}
    trainers = [Trainer([spec(task=patience, pause=pause, **settings)], traced=False) for pause in (0, 3)]
    (prompt, terms), (delayed, delayed_terms) = (
        lesson(trainer, frames_of(trainer, steps)) for trainer, steps in zip(trainers, (1, 4), strict=True)
    )
    assert prompt.norm() > 1e-3
    torch.testing.assert_close(delayed, prompt, atol=1e-5, rtol=1e-4)
    if algorithm != "pqn":
        entropies = [each["entropy"].item() for each in (terms, delayed_terms)]
        assert entropies == pytest.approx([torch.tensor(2.0).log().item()] * 2, abs=1e-3)


@ALGORITHMS
@pytest.mark.parametrize("task", ["tiny_hanabi", "kuhn_poker"])
def test_what_a_waiting_agent_sees_does_not_reach_the_gradient(task, algorithm):
    trainer = Trainer([spec(task=task, algorithm=algorithm, envs=16)], traced=False)
    frames = frames_of(trainer, 6)
    own = frames["good"]
    if task == "kuhn_poker":
        # An iteration that ends in a wait bootstraps from it, so these end with the episode.
        own[keys.DONE][-1] = own[keys.TERMINATED][-1] = True
    before, _ = lesson(trainer, frames)
    waits = own[keys.LEGAL].sum(-1, keepdim=True) == 1
    own[keys.OBSERVATION] = own[keys.OBSERVATION] + 3 * waits
    if algorithm == "ippo":
        reached = own["next_observation"]
        reached[:-1] = torch.where(
            own[keys.DONE][:-1, :, None, None], reached[:-1], own[keys.OBSERVATION][1:]
        )
    torch.testing.assert_close(lesson(trainer, frames)[0], before, atol=1e-5, rtol=1e-4)
    own[keys.OBSERVATION] = own[keys.OBSERVATION] + 3 * ~waits
    assert not torch.allclose(lesson(trainer, frames)[0], before, atol=1e-3)


def test_an_advantage_runs_through_a_wait_to_the_next_turn():
    reward, value, next_value = torch.tensor([[[1.0, 2, 4]], [[10.0, 99, 30]], [[99.0, 30, 50]]])
    never, waits_next = torch.tensor([[[0, 0, 0]], [[1, 0, 0]]]).bool()
    half, zero = torch.tensor([[0.5], [0.0]])
    advantage = generalized_advantage(reward, value, next_value, never, never, half, zero, waits_next)
    assert advantage[0, 0] == 1 + 0.5 * 2 + 0.25 * 30 - 10


def test_only_counted_advantages_set_the_scale():
    counted = torch.tensor([[True, False, True]])
    assert standardise(torch.tensor([[1.0, 100, 5]]), counted)[counted].tolist() == [-1, 1]


def test_q_targets_skip_waits_and_are_unknown_if_the_wait_outlasts_the_iteration():
    # The team moves on steps 0, 2 and 4. The episode ends on step 1, and the iteration during a wait.
    reward, best = torch.tensor([[[1.0, 2, 4, 8, 16]], [[99.0, 99, 99, 40, 99]]])
    ended, waits_next = torch.tensor([[[0, 1, 0, 0, 0]], [[1, 1, 1, 0, 1]]]).bool()
    half = torch.tensor([0.5])
    target, known = q_lambda_over_turns(reward, best, ended, ended, half, half, waits_next)
    assert known.tolist() == [[True, True, True, True, False]]
    assert target[0, [0, 2]].tolist() == [1 + 0.5 * 2, 4 + 0.5 * 8 + 0.25 * 40]


@ALGORITHMS
def test_a_policy_that_longs_for_illegal_moves_never_makes_one(algorithm):
    trainer = Trainer([spec(task="leduc_poker", algorithm=algorithm, envs=64)], traced=False)
    for learner in trainer.learners.values():
        own = learner.policy.algorithm
        own.logits = lambda data, logits=own.logits: logits(data) + 1e4 * ~data[keys.LEGAL]
    for team, frames in frames_of(trainer, 12).items():
        space, legal = trainer.learners[team].policy.plan.own.actions, frames[keys.LEGAL]
        assert is_legal(frames[keys.ACTION], space, legal).all()
        assert len(frames[keys.ACTION].unique()) == 3 and (legal.sum(-1) == 2).any()
