"""Learning in a game with turns, where an agent with only one legal action is waiting and not acting."""

import torch
from tensordict import TensorDictBase
from torch import Tensor

from tom_bench import keys
from tom_bench.algorithms.advantage import generalized_advantage, of_next_step
from tom_bench.envs.actions import ActionSpace


def has_choice(legal: Tensor, space: ActionSpace) -> Tensor:
    """[..., actions] -> [...]: whether more than one action is legal, or any continuous control is in use."""
    return legal.sum(-1) > (0 if space.continuous else 1)


def acting_seats(data: TensorDictBase, space: ActionSpace) -> Tensor | None:
    """[..., agents]: the seats in which the policy made a choice. None if that is always all of them."""
    own = data.get(keys.LEARNS, None)
    if keys.LEGAL not in data:
        return own
    chose = has_choice(data[keys.LEGAL], space)
    return chose if own is None else chose & own


def q_lambda_over_turns(
    reward: Tensor,
    next_best: Tensor,
    terminated: Tensor,
    done: Tensor,
    discount: Tensor,
    decay: Tensor,
    waits_next: Tensor,
) -> tuple[Tensor, Tensor]:
    """Q(λ)'s targets for a team that has no value where it waits, and where those targets are known.

    A return runs on through the waiting steps to the team's next turn. If the iteration ends or the episode
    is truncated before that turn, there is nothing to bootstrap from, and so no target.
    """
    one, zero = torch.ones_like(discount), torch.zeros_like(reward)
    # The same scan carries the news that a wait has ended back to the move before it.
    ends_wait = (terminated | ~waits_next).to(reward.dtype)
    known = generalized_advantage(ends_wait, zero, zero, terminated, done, one, 0 * one, waits_next) > 0
    best, cut = next_best.roll(1, 1), done | ~of_next_step(known)
    errors = generalized_advantage(reward, best, next_best, terminated, cut, discount, decay, waits_next)
    return errors + best, known
