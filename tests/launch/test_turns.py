import random
from collections import Counter
from types import SimpleNamespace

import pytest

from tom_bench.training.turns import Turns

TEAMS = ("good", "adversary")


def turns_of(frames, turn, batch, schedule="alternating"):
    iterations = -(-frames // batch)
    ppo = SimpleNamespace(swap_frames=turn)
    return Turns(
        SimpleNamespace(iterations=iterations, frames_per_iteration=batch, ppo=ppo, schedule=schedule), TEAMS
    )


def played(turns, first=0):
    return [turns.take(iteration) for iteration in range(first, turns.iterations)]


def test_each_team_gets_its_share_to_within_one_turn_for_any_budget_turn_and_batch():
    stream = random.Random(0)
    for _ in range(3_000):
        batch = stream.choice([1, 8, 100, 6_400, stream.randint(1, 300_000)])
        turn = max(1, round(batch * stream.choice([0.25, 0.5, 1, 1.5, 2, 10 ** stream.uniform(-2, 3)])))
        frames = max(1, round(batch * 10 ** stream.uniform(-0.5, 2.5)))
        turns = turns_of(frames, turn, batch)
        updates = Counter(team for teams in played(turns) for team in teams)
        good, adversary = (updates[team] for team in TEAMS)
        assert abs(good - adversary) <= max(1, turn // batch), (frames, turn, batch)
        assert min(good, adversary) >= max(1, turns.iterations / 3), (frames, turn, batch)
        assert turns.shares == updates


@pytest.mark.parametrize(
    ("frames", "turn", "batch", "order"),
    [
        (40, 5, 10, "gaga"),
        (60, 1_000, 10, "gggaaa"),
        (120, 15, 10, "gagagagagaga"),
        (100, 25, 10, "gggaagggaa"),
    ],
)
def test_worked_schedules(frames, turn, batch, order):
    assert "".join(team[0] for (team,) in played(turns_of(frames, turn, batch))) == order


def test_a_single_iteration_is_shared():
    assert played(turns_of(10, 100, 10)) == [TEAMS]
    assert played(turns_of(20, 100, 10, "simultaneous")) == [TEAMS, TEAMS]


@pytest.mark.parametrize("frames", [400_000, 1_000_000, 2_000_000, 4_000_000])
def test_the_standard_budgets_keep_the_schedule_of_format_1(frames):
    turns = turns_of(frames, 100_000, 6_400)
    turns.resume_format_1(20)
    assert played(turns, 20) == [(TEAMS[i * 6_400 // 100_000 % 2],) for i in range(20, turns.iterations)]


def test_a_team_that_format_1_starved_catches_up():
    turns = turns_of(200, 5, 10)
    turns.resume_format_1(6)
    assert turns.taken == {"good": 6, "adversary": 0}
    played(turns, 6)
    assert turns.taken == {"good": 10, "adversary": 10}
