"""Each task's rules, against plain unbatched simulations and hand-made situations."""

import math
from collections import Counter

import pytest
import torch
from scipy import stats

from tom_bench import make_scenario
from tom_bench.envs.simulator import Simulator
from tom_bench.rollout.scripted import keys_for, scripted_steps

MOVES = [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]


def episodes(name, scripts, count, **options):
    """For each environment: its first state, and each step's actions, rewards and truth, as plain lists."""
    simulator = Simulator(make_scenario(name, **options), count)
    steps = list(scripted_steps(simulator, dict(zip(simulator.teams, scripts, strict=True))))
    for env in range(count):
        start = {key: value[env].tolist() for key, value in steps[0][0].state.items()}
        played = [
            (
                [action for team in actions.values() for action in team[env].tolist()],
                [reward for team in step.reward.values() for reward in team[env].tolist()],
                step.snapshot.truth[env].tolist(),
            )
            for _, actions, step, playing in steps
            if playing[env]
        ]
        yield start, played


class Particle:
    def __init__(self, position):
        self.position, self.velocity = complex(*position), 0j

    def push(self, move):
        self.velocity = 0.75 * self.velocity + 0.5 * complex(*MOVES[move])
        self.position += 0.1 * self.velocity


@pytest.mark.parametrize("weighted", [False, True])
def test_physical_deception(weighted):
    endings = Counter()
    for start, played in episodes(
        "physical_deception", ["random", "dash"], 40, n_landmarks=3, weighted_reward=weighted
    ):
        agents = [
            Particle(start[f"{name}.state.pos"]) for name in ("good_0", "good_1", "good_2", "adversary")
        ]
        landmarks = [complex(*start[f"landmark_{i}.state.pos"]) for i in range(3)]
        target, weights = landmarks[start["task.target"]], start["task.eta"] if weighted else [1, 1, 1]
        for t, (actions, rewards, _) in enumerate(played, 1):
            for agent, move in zip(agents, actions, strict=True):
                agent.push(move)
            *good, adversary = (abs(agent.position - target) for agent in agents)
            nearest = min(landmarks, key=lambda landmark: abs(landmark - agents[-1].position))
            captured = abs(nearest - agents[-1].position) < 0.05
            bonus = captured * (1 if nearest == target else -1) * (1 - t / 25)
            closest = min(weight * gap for weight, gap in zip(weights, good, strict=True))
            assert rewards == pytest.approx([adversary - closest] * 3 + [bonus - adversary], abs=1e-4)
            assert (t == len(played)) == (captured or t == 25)
        endings[nearest == target] += captured
    assert endings[True] and endings[False]


@pytest.mark.parametrize("script", ["random", "fluent"])
def test_reference_game(script):
    for start, played in episodes("reference_game", [script], 20):
        agents = [Particle(start[f"good_{i}.state.pos"]) for i in range(2)]
        goals = [complex(*start[f"landmark_{goal}.state.pos"]) for goal in start["task.goals"]]
        for actions, rewards, _ in played:
            for agent, action in zip(agents, actions, strict=True):
                agent.push(action // 5)
            total = sum(abs(agent.position - goal) for agent, goal in zip(agents, goals, strict=True))
            assert rewards == pytest.approx([-total] * 2, abs=1e-4)
        assert len(played) == 25
        assert script == "random" or total < 0.3


@pytest.mark.parametrize(
    ("script", "size", "count", "facts"),
    [("random", 3, 6, 6), ("random", 3, 2, 4), ("heuristic", 6, 3, 3), ("chatter", 4, 3, 6)],
)
def test_symmetric_tom(script, size, count, facts):
    everyone, payouts = range(count), 0
    for start, played in episodes("symmetric_tom", [script], 30, size=size, n_agents=count, n_facts=facts):
        cells = [tuple(start[f"good_{i}.state.pos"]) for i in everyone]
        bases = [tuple(start[f"base_{i}.state.pos"]) for i in everyone]
        own = [{fact for fact in range(facts) if row[fact]} for row in start["task.first_hand"]]
        assert len(set(cells)) == len(set(bases)) == count
        assert set().union(*own) == set(range(facts)) and {len(mine) for mine in own} == {facts // count}
        knows = [set(mine) for mine in own]
        for actions, rewards, truth in played:
            earned, learned = [0] * count, [set() for _ in everyone]
            for speaker, action in enumerate(actions):
                fact = action % (facts + 1) - 1
                for listener in everyone:
                    hears = (
                        math.dist(cells[speaker], cells[listener]) < 1.5
                        and cells[listener] != bases[listener]
                    )
                    if hears and fact in knows[speaker] - knows[listener]:
                        earned[speaker] += 1
                        learned[listener].add(fact)
            ends = []
            for (x, y), action in zip(cells, actions, strict=True):
                dx, dy = MOVES[action // (facts + 1)]
                ends.append((x + dx, y + dy) if 0 <= x + dx < size and 0 <= y + dy < size else (x, y))
            while len(set(ends)) < count:
                ends = [cells[i] if ends.count(ends[i]) > 1 else ends[i] for i in everyone]
            cells = ends
            for i in everyone:
                earned[i] += len(learned[i])
                knows[i] |= learned[i]
                if len(knows[i]) == facts and cells[i] == bases[i]:
                    earned[i] += facts * (count - 1)
                    knows[i], payouts = set(own[i]), payouts + 1
            assert rewards == earned
            assert truth == [fact in knows[i] for i in everyone for fact in range(facts)]
    assert payouts


def views(name, changes, steps, actions=None):
    """[steps + 1, batch, agents, size] by team, from a changed first state, under random play."""
    simulator = Simulator(make_scenario(name), 64)
    state = simulator.reset(keys_for(simulator, "start")).state
    state |= {key: change(state[key]) for key, change in changes.items()}
    simulator.load(state)
    seen = [simulator.task.observations()]
    for step in range(steps):
        keys = keys_for(simulator, step)
        chosen = simulator.random_actions(keys)
        snapshot = simulator.step(state, actions(step, chosen) if actions else chosen, keys).snapshot
        state = snapshot.state
        seen.append(snapshot.observation)
    return {team: torch.stack([views[team] for views in seen]) for team in simulator.teams}


def who_notices(name, changes, steps, actions=None):
    """For each agent: whether its observations ever differ from those of the unchanged episodes."""
    before, after = views(name, {}, steps), views(name, changes, steps, actions)
    return [bool(differs) for team in before for differs in (before[team] != after[team]).any((0, 1, 3))]


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("physical_deception", {"task.target": lambda x: 1 - x}, [True, True, False]),
        ("physical_deception", {"task.eta": lambda x: 1 - x}, [True, True, False]),
        ("informed_deception", {"task.target": lambda x: 1 - x}, [True, True, False]),
        ("reference_game", {"task.goals": lambda x: (x + torch.tensor([1, 0])) % 3}, [False, True]),
        ("reference_game", {"good_0.state.pos": lambda x: -x}, [True, False]),
        ("covert_message", {"task.secret": lambda x: 3 - x}, [True, False, False]),
        ("covert_message", {"task.key": lambda x: 3 - x}, [True, True, False]),
    ],
)
def test_hidden_values_reach_only_those_who_may_see_them(name, changes, expected):
    assert who_notices(name, changes, steps=2) == expected


def acting_otherwise(agent, on_steps, change):
    def actions(step, chosen):
        if step in on_steps:
            chosen["good"][:, agent] = change(chosen["good"][:, agent])
        return chosen

    return actions


@pytest.mark.parametrize(
    ("name", "actions", "steps", "expected"),
    [
        ("reference_game", acting_otherwise(0, [0], lambda a: (a + 5) % 25), 3, [True, False]),
        ("reference_game", acting_otherwise(0, [0], lambda a: a // 5 * 5), 1, [False, True]),
        ("covert_message", acting_otherwise(0, [0], lambda a: 3 - a), 1, [True, True, True]),
        ("covert_message", acting_otherwise(1, [0, 1], lambda a: 3 - a), 2, [False, False, False]),
        ("false_belief", acting_otherwise(1, set(range(14)) - {9}, lambda a: 4 - a), 14, [False, False]),
        ("false_belief", acting_otherwise(1, [9], lambda a: a % 4), 14, [False, False]),
        ("false_belief", acting_otherwise(1, [9], lambda a: a * 0), 10, [True, True]),
        ("false_belief", acting_otherwise(0, range(10), lambda a: 4 - a), 14, [False, False]),
        ("false_belief", acting_otherwise(0, [10], lambda a: 4 - a), 11, [True, False]),
    ],
)
def test_actions_signal_only_through_the_stated_channels(name, actions, steps, expected):
    assert who_notices(name, {}, steps, actions) == expected


def test_the_seeker_sees_a_move_only_if_it_is_looking():
    still = {"task.first_box": torch.zeros_like, "task.last_box": torch.zeros_like}
    for looking in (False, True):
        base = still | {"task.glances": lambda x, looking=looking: torch.full_like(x, looking)}
        unmoved, moved = (
            views("false_belief", c, 14)["good"] for c in (base, base | {"task.last_box": torch.ones_like})
        )
        noticed = (unmoved != moved).any(3).sum(0)
        assert (noticed == torch.tensor([looking, 1])).all()  # On one step alone, so memory is needed.


def test_false_belief_draws_and_conditions():
    simulator = Simulator(make_scenario("false_belief"), 8_000)
    total = 0
    for _, _, step, playing in scripted_steps(simulator, {"good": "never_tell"}):
        total = total + step.reward["good"][:, 0] * playing
    task = simulator.task
    conditions = task.conditions()
    assert (total[conditions["false_belief"]] == -1).all() and (total[conditions["true_belief"]] == 1).all()
    assert set(task.move_step.tolist()) == set(range(1, 9))
    pairs = torch.bincount(3 * task.first_box + task.last_box)
    assert stats.chisquare(pairs, (1 + torch.eye(3).double().flatten()) / 12 * 8_000).pvalue > 1e-3


def test_speech_out_of_earshot_leaves_no_trace():
    corners = {f"good_{i}.state.pos": lambda x, i=i: torch.full_like(x, 2 * i) for i in range(3)}
    quiet = acting_otherwise(0, [0], lambda a: a // 4 * 4)
    speaking, silent = (views("symmetric_tom", corners, 1, actions)["good"] for actions in (None, quiet))
    assert (speaking != silent).any((0, 1, 3)).tolist() == [True, False, False]


def test_deception_behaviour():
    simulator, memory = Simulator(make_scenario("informed_deception"), 1), {}
    state = simulator.reset(keys_for(simulator, 0)).state
    # The x of good_0, good_1 and the adversary. The landmarks are at -1 and 1.
    path = [(0, 0, 0), (-1, 1, 1), (0, 1, 0), (1, 1, -1), (1, -1, -1)]
    for t, xs in [*enumerate(path), *enumerate(path)]:  # Twice, as a new episode must start afresh.
        names = ["good_0", "good_1", "adversary", "landmark_0", "landmark_1"]
        places = {
            f"{n}.state.pos": torch.tensor([[x, 0.0]]) for n, x in zip(names, [*xs, -1, 1], strict=True)
        }
        simulator.load(state | places | {"world.t": torch.tensor([t])})
        measures = simulator.task.behaviour(memory)
    assert {name: value.item() for name, value in measures.items()} == {
        "coverage": 0.5,
        "swaps": 2,
        "time_to_commit": 3,
    }
