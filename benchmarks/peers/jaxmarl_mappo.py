"""Speed peer: MAPPO on JaxMARL's simple_adversary, jitted end to end and vmapped over seeds.

The jaxmarl package ships environments but no trainer, so this is the trainer that a
JaxMARL user would write. It does the reference workload in docs/performance.md and prints JSON.
"""

import argparse
import json
import time

START = time.perf_counter()

import flax.linen as nn
import jax
import jax.numpy as jnp
import jaxmarl
import optax

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", choices=["mlp", "gru"], default="mlp")
parser.add_argument("--seeds", type=int, default=1)
parser.add_argument("--envs", type=int, default=256)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--iterations", type=int, default=20)
args = parser.parse_args()

STEPS, EPOCHS, MINIBATCHES = 25, 4, 4
env = jaxmarl.make("MPE_simple_adversary_v3")
TEAMS = {"adversary": env.adversaries, "good": env.good_agents}
optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(1e-3, eps=1e-5))


class Net(nn.Module):
    """Two hidden layers over [time, ...]. With `memory`, the second one is a GRU."""

    outputs: int
    memory: bool = False

    @nn.compact
    def __call__(self, x, hidden=None):
        x = nn.relu(nn.Dense(args.width)(x))
        if self.memory:
            over_time = nn.scan(nn.GRUCell, variable_broadcast="params", split_rngs={"params": False})
            hidden, x = over_time(args.width)(hidden, x)
        else:
            x = nn.relu(nn.Dense(args.width)(x))
        return nn.Dense(self.outputs, kernel_init=nn.initializers.orthogonal(0.01))(x), hidden


actor, critic = Net(5, memory=args.model == "gru"), Net(1)


def by_team(per_agent):
    return {team: jnp.stack([per_agent[a] for a in agents], 1) for team, agents in TEAMS.items()}


def blank_memory(obs):
    return jnp.zeros((*obs.shape[-3:-1], args.width))


def value(params, obs):
    return critic.apply(params["critic"], obs.reshape(*obs.shape[:2], -1))[0]


def log_prob(log_policy, action):
    return (log_policy * jax.nn.one_hot(action, 5)).sum(-1)


def start(key):
    obs = by_team(jax.vmap(env.reset)(jax.random.split(key, args.envs))[0])
    learners = {}
    for index, (team, x) in enumerate(obs.items()):
        actor_key, critic_key = jax.random.split(jax.random.fold_in(key, index))
        params = {
            "actor": actor.init(actor_key, x[None], blank_memory(x)),
            "critic": critic.init(critic_key, x.reshape(1, args.envs, -1)),
        }
        learners[team] = params, optimiser.init(params)
    return learners


def play_episodes(learners, key):
    reset_key, key = jax.random.split(key)
    obs, world = jax.vmap(env.reset)(jax.random.split(reset_key, args.envs))
    obs = by_team(obs)

    def step(carry, key):
        obs, world, memory = carry
        moves, seen, remembered = {}, {}, {}
        for index, (team, agents) in enumerate(TEAMS.items()):
            logits, remembered[team] = actor.apply(learners[team][0]["actor"], obs[team][None], memory[team])
            action = jax.random.categorical(jax.random.fold_in(key, index), logits[0])
            seen[team] = {
                "obs": obs[team],
                "action": action,
                "log_prob": log_prob(nn.log_softmax(logits[0]), action),
            }
            moves |= {agent: action[:, i] for i, agent in enumerate(agents)}
        obs, world, reward, _, _ = jax.vmap(env.step_env)(jax.random.split(key, args.envs), world, moves)
        for team, r in by_team(reward).items():
            seen[team]["reward"] = r[:, :1]
        return (by_team(obs), world, remembered), seen

    first = obs, world, jax.tree.map(blank_memory, obs)
    return jax.lax.scan(step, first, jax.random.split(key, STEPS))[1]


def loss(params, batch):
    log_policy = nn.log_softmax(actor.apply(params["actor"], batch["obs"], blank_memory(batch["obs"]))[0])
    ratio = jnp.exp(log_prob(log_policy, batch["action"]) - batch["log_prob"])
    gain = jnp.minimum(ratio * batch["advantage"], ratio.clip(0.8, 1.2) * batch["advantage"])
    entropy = -(jnp.exp(log_policy) * log_policy).sum(-1)
    value_error = jnp.square(value(params, batch["obs"]) - batch["target"])
    return 0.5 * value_error.mean() - gain.mean() - 0.01 * entropy.mean()


def improve(learner, batch, key):
    values = value(learner[0], batch["obs"])
    errors = batch["reward"] + 0.99 * jnp.concatenate([values[1:], 0 * values[:1]]) - values
    advantage = jax.lax.scan(
        lambda later, e: (e + 0.99 * 0.95 * later,) * 2, 0 * errors[0], errors, reverse=True
    )[1]
    batch = batch | {
        "target": advantage + values,
        "advantage": (advantage - advantage.mean()) / (advantage.std() + 1e-8),
    }

    def descend(learner, episodes):
        params, state = learner
        gradient = jax.grad(loss)(params, jax.tree.map(lambda x: x[:, episodes], batch))
        change, state = optimiser.update(gradient, state)
        return (optax.apply_updates(params, change), state), None

    order = jax.vmap(lambda k: jax.random.permutation(k, args.envs))(jax.random.split(key, EPOCHS))
    return jax.lax.scan(descend, learner, order.reshape(EPOCHS * MINIBATCHES, -1))[0]


def train(key):
    def iterate(learners, key):
        play_key, order_key = jax.random.split(key)
        batches = play_episodes(learners, play_key)
        returns = {team: batch["reward"].sum(0).mean() for team, batch in batches.items()}
        return {team: improve(learners[team], batches[team], order_key) for team in TEAMS}, returns

    start_key, key = jax.random.split(key)
    return jax.lax.scan(iterate, start(start_key), jax.random.split(key, args.iterations))


keys = jax.random.split(jax.random.key(0), args.seeds)
compiled = jax.jit(jax.vmap(train)).lower(keys).compile()
ready = time.perf_counter()
_, returns = jax.block_until_ready(compiled(keys))
seconds = time.perf_counter() - ready
print(
    json.dumps(
        vars(args)
        | {
            "peer": f"jaxmarl on jax {jax.__version__}",
            "device": jax.default_backend(),
            "startup_s": round(ready - START, 1),
            "frames_per_s": round(args.seeds * args.iterations * args.envs * STEPS / seconds),
            "last_return": {team: round(float(r[:, -1].mean()), 2) for team, r in returns.items()},
        }
    )
)
