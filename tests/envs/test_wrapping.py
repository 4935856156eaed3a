"""VMAS's own scenarios as tasks, and state in the places where scenarios keep it."""

from types import SimpleNamespace

import pytest
import torch
from vmas.scenarios import balance, discovery, flocking, navigation, wheel
from vmas.scenarios.mpe import simple_adversary, simple_tag

from tests.envs.stock import assert_matches_stock_vmas
from tom_bench import Continuous, Settings, Task, UsageError
from tom_bench.check import check_task
from tom_bench.envs.simulator import Simulator
from tom_bench.envs.template import MyTask
from tom_bench.rollout.scripted import keys_for


def wrap(module, continuous=True):
    class Wrapped(Task, module.Scenario):
        name, continuous_actions, max_steps = "wrapped", continuous, 8

        def beliefs(self):
            return {"place": Continuous(self.world.agents[-1].state.pos)}

    return Wrapped


@pytest.mark.parametrize(
    ("module", "continuous"),
    [(balance, True), (wheel, True), (navigation, True), (flocking, True), (simple_tag, False)],
)
def test_a_wrapped_scenario_matches_the_original(module, continuous):
    task = wrap(module, continuous)()
    assert_matches_stock_vmas(task, module.Scenario())
    assert not any(fault.fatal for fault in check_task(task, quick=True))


def test_flags_kept_in_a_float_tensor_do_not_change_the_state_type():
    assert not any(fault.fatal for fault in check_task(wrap(discovery)(), quick=True))


def test_only_what_can_be_traced_is():
    assert Simulator(wrap(wheel)(), 2).untraceable is None
    assert "navigation.py:" in Simulator(wrap(navigation)(), 2).untraceable


def test_options_reach_the_scenario_and_a_misspelt_one_is_refused():
    class Crowd(wrap(wheel)):
        class Options(Settings):
            n_agents: int = 2

    class Misspelt(wrap(wheel)):
        class Options(Settings):
            agents: int = 2

    assert Simulator(Crowd(n_agents=6), 2).layout.teams["good"].agents == 6
    with pytest.raises(UsageError, match="'agents'"):
        Simulator(Misspelt(), 2)


def test_one_goal_object_for_the_whole_batch_is_refused():
    [fault] = check_task(wrap(simple_adversary)(), quick=True)
    assert fault.fatal and fault.kind == "undeclared state" and "agent_0._goal" in fault.problem


class Hoarder(MyTask):
    """Counts steps in five places."""

    def reset_world_at(self, env_index=None):
        super().reset_world_at(env_index)
        a, b, c, d, self.guide.count = torch.zeros(5, self.world.batch_dim)
        self.listed, self.keyed, self.paired = [[a]], {self.guide: b}, (c, "unchanging")
        self.helper = SimpleNamespace(count=d)

    def counts(self):
        return [
            self.listed[0][0],
            self.keyed[self.guide],
            self.paired[0],
            self.helper.count,
            self.guide.count,
        ]

    def post_step(self):
        for count in self.counts():
            count += 1

    def observation(self, agent):
        return {"counts": torch.stack(self.counts(), 1), "nested": {"t": self.t.float()}}


def test_nested_state_restarts_only_where_done():
    simulator = Simulator(Hoarder(), 3)
    keys = keys_for(simulator, 0)
    snapshot = simulator.reset(keys)
    for done in ([False, False, False], [False, True, False], [False, False, True], [False, False, False]):
        stepped = simulator.step(snapshot.state, simulator.random_actions(keys), keys).snapshot
        snapshot = simulator.restart(stepped, torch.tensor(done), keys)
    assert snapshot.observation["good"][:, 0].tolist() == [[4] * 6, [2] * 6, [1] * 6]


def test_a_cut_that_the_rules_do_not_make_is_a_truncation():
    simulator = Simulator(wrap(wheel)(), 2)
    keys = keys_for(simulator, 0)
    state = simulator.reset(keys).state | {"world.t": torch.tensor([6, 7])}
    step = simulator.step(state, simulator.random_actions(keys), keys)
    assert step.done.tolist() == [False, True] and not step.terminated.any()
