import pytest

from tests.engine.specs import spec
from tom_bench.algorithms.policy import Policy
from tom_bench.config.settings import CoPlayer, League, TeamSettings, built_in
from tom_bench.launch import sizing
from tom_bench.training.modes import task_facts

NESTED = """
from tom_bench import catalog

Base = catalog.load_task("informed_deception")


class Nested(Base):
    name = "nested"

    class Options(Base.Options):
        table: dict[str, list[int]] = {"a": [1]}
"""


def test_a_task_with_nested_options_is_sized_like_its_base(tmp_path):
    (path := tmp_path / "nested.py").write_text(NESTED)
    assert sizing.memory_bytes(spec(task=str(path))) == sizing.memory_bytes(spec(task="informed_deception"))


def with_good(**settings):
    return spec(envs=256, steps=25).model_copy(update={"team_settings": {"good": TeamSettings(**settings)}})


@pytest.mark.parametrize(
    "settings",
    [
        {"ppo": {"width": 256}},
        {"ppo": {"minibatches": 1}},
        {"model": built_in("lstm")},
        {"model": built_in("a_model_of_a_user")},
        {"share": False},
        {"algorithm": built_in("pqn").model_copy(update={"options": {"minibatches": 1}})},
    ],
)
def test_one_team_s_settings_count_in_the_estimate(settings):
    fixed = with_good(fixed=[CoPlayer(source="random")])
    assert (
        sizing.memory_bytes(with_good(**settings))
        > sizing.memory_bytes(with_good())
        > sizing.memory_bytes(fixed)
    )


def test_one_wide_team_makes_batches_smaller():
    assert sizing.max_batch(with_good(ppo={"width": 64}), "cpu") == sizing.max_batch(with_good(), "cpu") // 4


def test_a_league_is_given_room_for_its_copies_of_the_other_team():
    pool = sizing.memory_bytes(with_good(opponents="league", league=League(size=100)))
    policy = Policy.for_runs([spec("first_order")], "adversary", task_facts(spec())[0], "cpu")
    needed = 100 * sum(4 * weight.numel() for weight in policy.parameters())
    assert needed <= pool - sizing.memory_bytes(with_good()) <= 5 * needed


def test_a_transformer_s_window_counts_in_the_estimate():
    def estimate(window):
        model = built_in("transformer").model_copy(update={"options": {"window": window, "layers": 1}})
        return sizing.memory_bytes(with_good(model=model))

    assert estimate(256) > 8 * estimate(8)
