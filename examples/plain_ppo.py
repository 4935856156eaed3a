"""PPO in one file, in the style of CleanRL. It takes only its environment from tom-bench, and is then scored.

python examples/plain_ppo.py --task tiny_hanabi --seeds 4 --out results/plain_ppo

It plays any cooperative task that has discrete actions.
"""

import argparse

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import tom_bench

ENVS, STEPS, EPOCHS, MINIBATCHES, WIDTH = 256, 25, 4, 4, 64
LEARNING_RATE, DISCOUNT, GAE_LAMBDA, CLIP, ENTROPY, REWARD_SCALE = 5e-3, 0.99, 0.9, 0.2, 0.02, 0.1


def mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, WIDTH), nn.Tanh(), nn.Linear(WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, outputs)
    )


def choices(logits: Tensor, legal: Tensor) -> Categorical:
    return Categorical(logits=logits.masked_fill(~legal, -1e9), validate_args=False)


def advantages(reward: Tensor, value: Tensor, next_value: Tensor, done: Tensor, ended: Tensor) -> Tensor:
    """GAE, on [envs, time, agents]. An episode that is `done` but has not `ended` was cut short."""
    errors = reward + DISCOUNT * next_value * ~ended - value
    found, running = torch.zeros_like(errors), torch.zeros_like(errors[:, 0])
    for step in reversed(range(errors.shape[1])):
        found[:, step] = running = errors[:, step] + DISCOUNT * GAE_LAMBDA * ~done[:, step] * running
    return found


def train(task: str, seed: int, iterations: int, envs: int = ENVS) -> nn.Module:
    """Returns the actor, from observations, [..., agents, size], to logits, [..., agents, actions]."""
    torch.manual_seed(seed)
    team = tom_bench.layout_of(task).teams["good"]
    actor, critic = mlp(team.observation_size, team.actions.size), mlp(team.observation_size, 1)
    parameters = [*actor.parameters(), *critic.parameters()]
    optimiser = torch.optim.Adam(parameters, lr=LEARNING_RATE)
    env = tom_bench.make_env(task, envs, seed=seed)
    now = env.reset()

    for iteration in range(iterations):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - iteration / iterations)
        with torch.no_grad():
            steps = []
            for _ in range(STEPS):
                own = now["good"]
                logits = actor(own["observation"])
                own["legal"] = own.get("action_mask", torch.ones_like(logits, dtype=torch.bool))
                policy = choices(logits, own["legal"])
                own["action"] = policy.sample()
                own["log_prob"] = policy.log_prob(own["action"])
                step, now = env.step_and_maybe_reset(now)
                steps.append(step)
            data = torch.stack(steps, 1)
            frames, after = data["good"].exclude("info"), data["next"]
            value, next_value = (critic(each["good", "observation"])[..., 0] for each in (data, after))
            reward = REWARD_SCALE * after["good", "reward"][..., 0]
            advantage = advantages(reward, value, next_value, after["done"], after["terminated"])
            frames["target"] = advantage + value
            frames["advantage"] = (advantage - advantage.mean()) / (advantage.std() + 1e-8)

        for _ in range(EPOCHS):
            for some in torch.randperm(envs).chunk(MINIBATCHES):
                batch = frames[some]
                policy = choices(actor(batch["observation"]), batch["legal"])
                ratio = (policy.log_prob(batch["action"]) - batch["log_prob"]).exp()
                gain = torch.min(
                    ratio * batch["advantage"], ratio.clamp(1 - CLIP, 1 + CLIP) * batch["advantage"]
                )
                error = critic(batch["observation"])[..., 0] - batch["target"]
                optimiser.zero_grad()
                (0.5 * error.square() - gain - ENTROPY * policy.entropy()).mean().backward()
                nn.utils.clip_grad_norm_(parameters, 0.5)
                optimiser.step()
    return actor.eval()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="tiny_hanabi")
    parser.add_argument("--out", default="results/plain_ppo")
    for option, default in {"--seeds": 4, "--iterations": 15, "--envs": ENVS, "--episodes": None}.items():
        parser.add_argument(option, type=int, default=default)
    asked = parser.parse_args(arguments)

    actors = []
    for seed in range(asked.seeds):
        print(f"Training seed {seed}", flush=True)
        actors.append(train(asked.task, seed, asked.iterations, asked.envs))
    frames = asked.iterations * asked.envs * STEPS
    tom_bench.score(
        asked.task, actors, name="plain_ppo", out=asked.out, frames=frames, episodes=asked.episodes
    )


if __name__ == "__main__":
    main()
