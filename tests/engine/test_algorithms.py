"""The algorithms' arithmetic on worked numbers, and what every algorithm must do."""

import math

import pytest
import torch
from tensordict import TensorDict

from tests.engine.specs import spec, trained
from tom_bench import PQN, Blueprint, Method, Policy, UsageError, keys, layout_of
from tom_bench.algorithms.advantage import explained_variance
from tom_bench.algorithms.ppo_loss import ClippedLoss
from tom_bench.algorithms.pqn import epsilon_greedy, q_lambda
from tom_bench.envs.actions import ActionSpace
from tom_bench.models.distributions import distribution
from tom_bench.rollout.collector import collect
from tom_bench.tracing import streams
from tom_bench.training.learner import as_rollout
from tom_bench.training.modes import choose_mode
from tom_bench.training.trainer import Trainer

PLAN = Blueprint(layout_of("reference_game", n_symbols=3), "good", width=8)


def played(trainer, steps):
    episodes = streams.split(torch.tensor(0), 8)
    wanted = {team: learner.policy.algorithm.next_keys for team, learner in trainer.learners.items()}
    start = trainer.loop.start(trainer.players, episodes)
    return as_rollout(collect(trainer.loop, trainer.players, start, episodes, steps, wanted)[0], 1)["good"]


def test_q_lambda_mixes_the_next_return_with_the_best_next_value():
    reward, best = torch.tensor([[[1.0, 2, 3, 4, 5]], [[10.0, 20, 30, 40, 50]]])
    terminated, done = torch.tensor([[[0, 1, 0, 0, 0]], [[0, 1, 0, 1, 0]]]).bool()
    targets = q_lambda(reward, best, terminated, done, torch.tensor([0.5]), torch.tensor([0.25]))
    # A termination adds nothing. A truncation, and the iteration's end, add the best value alone.
    by_hand = [1 + 0.5 * (0.25 * 2 + 0.75 * 10), 2, 3 + 0.5 * (0.25 * 24 + 0.75 * 30), 24, 30]
    assert targets.tolist() == [by_hand]


@pytest.mark.parametrize("of_state", [0.0, 10.0])
def test_vdn_regresses_the_sum_of_the_agents_values_on_the_teams_return(of_state):
    pqn = Policy(Method(PLAN), PQN(PLAN, [PQN.Options(discount=0.5, state_value=bool(of_state))])).algorithm
    # Two agents, each with the values of five moves and then of three words.
    now = torch.tensor([[1.0, 2, 0, 0, 0, 0.1, 0.2, 0.3], [0, 0, 0, 4, 0, 0.5, 0.6, 0.7]]).view(1, 1, 1, 2, 8)
    no, state = torch.zeros(1, 1, 1, dtype=torch.bool), torch.zeros(1, 1, 1, PLAN.layout.critic_size)
    if of_state:
        pqn.critic.body.layers[-1].bias.data.fill_(of_state)
    following = {
        keys.ACTION_VALUE: 2 * now,
        keys.CRITIC_STATE: state,
        keys.REWARD: torch.tensor([[[[1.0, 3.0]]]]),
    }
    frames = {
        keys.ACTION_VALUE: now,
        keys.CRITIC_STATE: state,
        keys.ACTION: torch.tensor([[[[0 * 3 + 1, 3 * 3 + 0]]]]),
    }
    frames = TensorDict(frames | {"next": following | {keys.DONE: no, keys.TERMINATED: no}}, [1, 1, 1])
    pqn.moments = torch.tensor([[1.0, 0, 1]])  # Returns so far had mean 0 and variance 1.
    taken = (1 + 0.2) + (4 + 0.5) + of_state
    target = 2 + 0.5 * (2 * ((2 + 0.3) + (4 + 0.7)) + of_state)
    assert pqn.targets(frames)["q_value"].item() == pytest.approx(taken)
    assert pqn.moments[0, 1].item() == pytest.approx(target)
    frames[keys.VALUE_TARGET] = torch.full((1, 1, 1, 1), 7.0)
    assert pqn.losses(frames)["loss_q"].item() == pytest.approx((taken - 7) ** 2)


def test_epsilon_greedy_explores_only_among_legal_actions():
    values, legal = torch.tensor([9.0, 1, 2, 0]), torch.tensor([False, True, True, True])
    assert epsilon_greedy(values, legal, torch.tensor(0.3)).exp().tolist() == pytest.approx(
        [0, 0.1, 0.8, 0.1]
    )


def test_pqn_explores_in_training_and_not_in_an_evaluation():
    trainer = Trainer([spec(task="informed_deception", algorithm="pqn", final_epsilon=1.0)])

    def greedy_share():
        frames = played(trainer, 20)
        return (frames[keys.ACTION] == frames[keys.ACTION_VALUE].argmax(-1)).float().mean().item()

    with trainer.learners["good"].evaluating():
        assert greedy_share() == 1
    assert greedy_share() == pytest.approx(0.2, abs=0.08)


def test_what_a_step_reached_is_from_before_the_restart():
    frames = played(Trainer([spec(task="reference_game", algorithm="pqn", model="gru", max_steps=3)]), 5)
    same = torch.isclose(frames["next", keys.ACTION_VALUE][0, :-1], frames[keys.ACTION_VALUE][0, 1:])
    assert same.flatten(1).all(1).tolist() == [True, True, False, True]


def test_pqn_refuses_continuous_actions(tmp_path):
    task = tmp_path / "smooth.py"
    task.write_text(
        "from tom_bench import catalog\n\n"
        "class Smooth(catalog.load_task('informed_deception')):\n"
        "    name, continuous_actions = 'smooth', True\n"
    )
    with pytest.raises(UsageError, match="pqn needs discrete actions"):
        choose_mode(spec(task=task, algorithm="pqn"))


def test_ippos_critic_sees_only_its_own_agent():
    trainer = Trainer([spec(task="reference_game", algorithm="ippo")])
    critic, frames = trainer.learners["good"].policy.algorithm.critic, played(trainer, 2)
    before = critic.value(frames)
    frames[keys.CRITIC_STATE] = frames[keys.CRITIC_STATE] + 1
    frames[keys.OBSERVATION][..., 1, :] += 1
    assert (critic.value(frames) == before).flatten(0, 2).all(0).tolist() == [True, False]


def ppo_terms(**extra):
    """Two agents whose 15 actions are equally likely now, and were 2/3 and 10/11 as likely before."""
    policy = Policy(Method(PLAN))
    batch = {
        keys.LOGITS: torch.zeros(1, 1, 2, 8),
        keys.ACTION: torch.zeros(1, 1, 2).long(),
        keys.LOG_PROB: (1 / 15 / torch.tensor([[[1.5, 1.1]]])).log(),
        keys.CRITIC_STATE: torch.zeros(1, 1, PLAN.layout.critic_size),
        keys.ADVANTAGE: torch.ones(1, 1, 2, 1),
        keys.VALUE_TARGET: torch.tensor([2.0, 4.0]).view(1, 1, 2, 1),
    }
    terms = ClippedLoss(policy, policy.algorithm.critic).terms(TensorDict(batch | extra, [1, 1]))
    return {name: value.item() for name, value in terms.items()}


def test_ppos_diagnostics():
    terms = ppo_terms()
    assert terms["clip_fraction"] == 0.5
    assert terms["kl"] == pytest.approx((0.5 - math.log(1.5) + 0.1 - math.log(1.1)) / 2, abs=1e-6)
    target = torch.tensor([[0.0, 4.0], [0.0, 4.0]])
    assert explained_variance(torch.tensor([[1.0, 3.0], [7.0, 7.0]]), target).tolist() == [0.75, 0]


def test_a_seat_that_a_partner_played_adds_nothing():
    terms = ppo_terms(**{keys.LEARNS: torch.tensor([[[False, True]]])})
    assert (terms["loss_objective"], terms["loss_critic"]) == pytest.approx((-1.1, 16))
    assert set(ppo_terms(**{keys.LEARNS: torch.zeros(1, 1, 2).bool()}).values()) == {0}


def test_the_gradient_norm_is_taken_before_clipping():
    first, clipped = (
        trained([spec(iterations=1, epochs=1, minibatches=1, gradient_clip=c)]) for c in (1e9, 1e-3)
    )
    unclipped = first.learners["good"].optimiser.state[1].norm().item() / 0.1
    assert clipped.outcomes()[0].final["good/train/gradient_norm"] == pytest.approx(unclipped, rel=1e-4)


def test_padded_controls_count_for_nothing():
    logits, action = torch.tensor([0.3, -1, 0.5, -2]), torch.tensor([0.1, 9.0])
    padded = distribution(logits, ActionSpace((), 2), torch.tensor([True, False]))
    alone = distribution(logits[::2], ActionSpace((), 1))
    assert (padded.log_prob(action), padded.entropy()) == (alone.log_prob(action[:1]), alone.entropy())


@pytest.mark.parametrize("algorithm", ["mappo", "ippo", "pqn"])
def test_the_papers_four_baselines_train_under_every_algorithm(algorithm):
    first, second = "first_order", "second_order"
    for teams in [("plain", "plain"), (first, first), (second, first), (first, second)]:
        trainer = Trainer(
            [spec(*teams, algorithm=algorithm, steps=2, max_steps=2, iterations=1)], traced=False
        )
        before = {team: learner.policy.weights(0) for team, learner in trainer.learners.items()}
        trainer.advance()
        assert trainer.outcomes()[0].final
        for team, learner in trainer.learners.items():
            after = learner.policy.weights(0)
            assert not [
                name for name in after if "weight" in name and torch.equal(after[name], before[team][name])
            ]
