"""Speed peer: MAPPO on JaxMARL's simple_adversary or Hanabi-Small, jitted end to end and vmapped over seeds.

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
parser.add_argument("--task", choices=["simple_adversary", "hanabi"], default="simple_adversary")
parser.add_argument("--model", choices=["mlp", "gru"], default="mlp")
parser.add_argument("--seeds", type=int, default=1)
parser.add_argument("--envs", type=int, default=256)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--iterations", type=int, default=20)
args = parser.parse_args()

STEPS, EPOCHS, MINIBATCHES = 25, 4, 4
# Hanabi's episodes end at any step, and it has illegal moves. The other task pays for neither.
HANABI = args.task == "hanabi"
if HANABI and args.model == "gru":
    parser.error("The GRU is not reset within an iteration, so it cannot play Hanabi.")
if HANABI:
    env = jaxmarl.make("hanabi", num_colors=2, hand_size=2, max_info_tokens=3, max_life_tokens=1)
    TEAMS, ACTIONS = {"good": env.agents}, int(env.num_moves)
else:
    env = jaxmarl.make("MPE_simple_adversary_v3")
    TEAMS, ACTIONS = {"adversary": env.adversaries, "good": env.good_agents}, 5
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


actor, critic = Net(ACTIONS, memory=args.model == "gru"), Net(1)


def by_team(per_agent):
    return {team: jnp.stack([per_agent[a] for a in agents], 1) for team, agents in TEAMS.items()}


def blank_memory(obs):
    return jnp.zeros((*obs.shape[-3:-1], args.width))


def critic_state(obs):
    """[time, envs, agents, size]. In Hanabi, one player's view lacks only that player's own cards."""
    if HANABI:
        return jnp.concatenate([obs[:, :, 0], obs[:, :, 1, : env.hands_n_feats]], -1)
    return obs.reshape(*obs.shape[:2], -1)


def value(params, obs):
    return critic.apply(params["critic"], critic_state(obs))[0]


def masked(logits, seen):
    return jnp.where(seen["legal"], logits, -1e9) if HANABI else logits


def reset(key):
    obs, world = jax.vmap(env.reset)(jax.random.split(key, args.envs))
    return by_team(obs), world


def log_prob(log_policy, action):
    return (log_policy * jax.nn.one_hot(action, ACTIONS)).sum(-1)


def start(key):
    obs = reset(key)[0]
    learners = {}
    for index, (team, x) in enumerate(obs.items()):
        actor_key, critic_key = jax.random.split(jax.random.fold_in(key, index))
        params = {
            "actor": actor.init(actor_key, x[None], blank_memory(x)),
            "critic": critic.init(critic_key, critic_state(x[None])),
        }
        learners[team] = params, optimiser.init(params)
    return learners


def play_episodes(learners, position, key):
    reset_key, key = jax.random.split(key)
    obs, world = position if HANABI else reset(reset_key)

    def step(carry, key):
        obs, world, memory = carry
        moves, seen, remembered = {}, {}, {}
        for index, (team, agents) in enumerate(TEAMS.items()):
            logits, remembered[team] = actor.apply(learners[team][0]["actor"], obs[team][None], memory[team])
            legal = {"legal": by_team(jax.vmap(env.get_legal_moves)(world))[team] > 0} if HANABI else {}
            logits = masked(logits, legal)
            action = jax.random.categorical(jax.random.fold_in(key, index), logits[0])
            seen[team] = legal | {
                "obs": obs[team],
                "action": action,
                "log_prob": log_prob(nn.log_softmax(logits[0]), action),
            }
            moves |= {agent: action[:, i] for i, agent in enumerate(agents)}
        advance = jax.vmap(env.step if HANABI else env.step_env)
        obs, world, reward, done, _ = advance(jax.random.split(key, args.envs), world, moves)
        for team, r in by_team(reward).items():
            seen[team]["reward"] = r[:, :1]
            seen[team] |= {"goes_on": 1.0 - done["__all__"][:, None]} if HANABI else {}
        return (by_team(obs), world, remembered), seen

    first = obs, world, jax.tree.map(blank_memory, obs)
    last, batches = jax.lax.scan(step, first, jax.random.split(key, STEPS))
    return batches, last[:2] if HANABI else None


def loss(params, batch):
    logits = actor.apply(params["actor"], batch["obs"], blank_memory(batch["obs"]))[0]
    log_policy = nn.log_softmax(masked(logits, batch))
    ratio = jnp.exp(log_prob(log_policy, batch["action"]) - batch["log_prob"])
    gain = jnp.minimum(ratio * batch["advantage"], ratio.clip(0.8, 1.2) * batch["advantage"])
    entropy = -(jnp.exp(log_policy) * log_policy).sum(-1)
    value_error = jnp.square(value(params, batch["obs"]) - batch["target"])
    return 0.5 * value_error.mean() - gain.mean() - 0.01 * entropy.mean()


def improve(learner, batch, last_obs, key):
    values = value(learner[0], batch["obs"])
    last = value(learner[0], last_obs[None]) if HANABI else 0 * values[:1]
    discount = 0.99 * batch.get("goes_on", jnp.ones_like(values))
    errors = batch["reward"] + discount * jnp.concatenate([values[1:], last]) - values
    advantage = jax.lax.scan(
        lambda later, e: (e[0] + 0.95 * e[1] * later,) * 2, 0 * errors[0], (errors, discount), reverse=True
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
    def iterate(carry, key):
        (learners, position), (play_key, order_key) = carry, jax.random.split(key)
        batches, position = play_episodes(learners, position, play_key)
        returns = {team: batch["reward"].sum(0).mean() for team, batch in batches.items()}
        learners = {
            team: improve(learners[team], batches[team], position and position[0][team], order_key)
            for team in TEAMS
        }
        return (learners, position), returns

    start_key, key = jax.random.split(key)
    first = start(start_key), reset(start_key) if HANABI else None
    return jax.lax.scan(iterate, first, jax.random.split(key, args.iterations))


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
