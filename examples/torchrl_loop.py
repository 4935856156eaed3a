"""The paper's second-order method in a plain TorchRL loop, without tom-bench's engine.

python examples/torchrl_loop.py
"""

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.collectors import Collector
from torchrl.objectives.value.functional import generalized_advantage_estimate

from tom_bench import Blueprint, Critic, Policy, SecondOrder, TeamPolicy, TomLoss, keys, layout_of, make_env
from tom_bench.training.loss import total

TASK, TEAM = "reference_game", "good"


def team_frames(data: TensorDictBase) -> TensorDictBase:
    """The team's part of a collected batch, under `tom_bench.keys`, with batch [1 run, time, envs]."""
    frames = TensorDict(dict(data[TEAM].exclude("info").items()), data.batch_size)
    # Every agent's `info` holds the same truth and the same state, so the first agent's will do.
    frames[keys.TRUTH] = data[TEAM, "info", "truth"][..., :1, :]
    frames[keys.CRITIC_STATE] = data[TEAM, "info", "critic_state"][..., 0, :]
    frames[keys.NEXT_CRITIC_STATE] = data["next", TEAM, "info", "critic_state"][..., 0, :]
    frames[keys.REWARD] = data["next", TEAM, "reward"].squeeze(-1)
    frames[keys.DONE] = data["next", "done"].squeeze(-1)
    frames[keys.TERMINATED] = data["next", "terminated"].squeeze(-1)
    if "action_mask" in frames:
        frames[keys.LEGAL] = frames["action_mask"]
    return frames.permute(1, 0).unsqueeze(0)


@torch.no_grad()
def add_targets(frames: TensorDictBase, method: SecondOrder, critic: Critic) -> None:
    rollout = {TEAM: frames}  # With an opponent, add its frames here: its beliefs are predicted too.
    frames.update(method.targets(rollout))
    reward = (frames[keys.REWARD] + method.intrinsic_reward(rollout)).unsqueeze(-1)  # Eq. 9
    value, next_value = (
        critic.body(frames[key]).unsqueeze(-1) for key in (keys.CRITIC_STATE, keys.NEXT_CRITIC_STATE)
    )
    # An episode that is done but not terminated was cut short, so its last value is bootstrapped.
    done, terminated = (
        frames[key][..., None, None].expand_as(reward) for key in (keys.DONE, keys.TERMINATED)
    )
    # Rewards are scaled down, so that the critic's targets are of order one.
    advantage, frames[keys.VALUE_TARGET] = generalized_advantage_estimate(
        0.99, 0.95, value, next_value, 0.05 * reward, done, terminated, time_dim=1
    )
    frames[keys.ADVANTAGE] = (advantage - advantage.mean()) / advantage.std()


def train(iterations: int = 100, envs: int = 256) -> list[dict[str, float]]:
    """Returns, for each iteration, the mean return and the last update's losses."""
    torch.manual_seed(0)
    plan = Blueprint(layout_of(TASK), TEAM)
    method = SecondOrder(plan)  # The belief, residual and second-order heads, with their losses.
    policy, critic = Policy(method), Critic(plan)
    loss = TomLoss(policy, critic)
    optimiser = torch.optim.Adam(loss.parameters(), lr=2e-3)

    steps = plan.layout.max_steps
    collector = Collector(
        make_env(TASK, envs, seed=0),
        TeamPolicy(policy),
        frames_per_batch=envs * steps,
        total_frames=iterations * envs * steps,
    )
    history = []
    for data in collector:
        frames = team_frames(data)
        add_targets(frames, method, critic)
        for _ in range(4):
            for some in torch.randperm(envs).chunk(4):
                terms = loss(frames[:, :, some])
                optimiser.zero_grad()
                total(terms).backward()
                optimiser.step()
        row = {"return": frames[keys.REWARD].sum(1).mean().item()}
        history.append(row | {name: terms[name].item() for name in ("loss_belief", "loss_second_order")})
        print(len(history), *(f"{name} {value:.3f}" for name, value in history[-1].items()), sep="  ")
    collector.shutdown()
    return history


if __name__ == "__main__":
    train()
