import pytest

from tom_bench import catalog
from tom_bench.config import sweeps
from tom_bench.config.expansion import Expansion
from tom_bench.launch.conflicts import Continuation
from tom_bench.store.migrations import FORMAT_1_PPO


def request(*baselines):
    sweep = sweeps.load("paper", {"tasks": "covert_message", "baselines": list(baselines), "seeds": 1})
    return sweep, Expansion(sweep).records


@pytest.mark.parametrize("anchor", ["first_order", "no_belief"])
def test_a_folder_keeps_the_budget_and_schedule_that_its_task_had(tmp_path, monkeypatch, anchor):
    mine = tmp_path / "mine.yaml"
    mine.write_text("base: first_order\ngood: plain")
    with monkeypatch.context() as released:
        for name, value in {"frames": 1_000_000, "schedule": "alternating", "ppo": FORMAT_1_PPO[0]}.items():
            released.setattr(catalog.load_task("covert_message"), name, value)
        _, then = request(anchor, mine, "second_order_good")

    sweep, now = request(anchor, mine, "second_order_good")
    assert (now[0].spec.frames, now[0].spec.schedule) == (3_000_000, "simultaneous")
    # The folder lacks the last baseline, which must be comparable with the others all the same.
    assert [record.spec for record in Continuation(then[:2], sweep).of(now)] == [each.spec for each in then]
