"""Policies that cannot be stacked are measured as the others are."""

import pytest

from tests.evaluation import stored
from tom_bench import make_scenario
from tom_bench.evaluation.inspection import inspect
from tom_bench.evaluation.matches import MatchRunner, Pairing


def test_separate_players_give_the_numbers_of_stacked_ones(monkeypatch):
    task = make_scenario("reference_game", max_steps=3)
    runs = [stored.teams(stored.spec(task=task.name, max_steps=3, model="gru", seed=seed)) for seed in (0, 1)]

    def measured():
        runner = MatchRunner(task, 64)
        returns = runner.returns([Pairing(runs[0], range(3)), Pairing(runs[1], range(5))])
        return [each["good"] for each in returns], inspect(runner, runs[:1])[0]["interventions"]["good"]

    stacked = measured()
    monkeypatch.setattr("tom_bench.evaluation.matches.plays_stacked", lambda *_: False)
    for separate, expected in zip(measured(), stacked, strict=True):
        assert separate == pytest.approx(expected, abs=1e-4)
    assert stacked[1]["action_change_false"] > 0.01
