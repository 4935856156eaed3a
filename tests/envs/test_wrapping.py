"""VMAS's own scenarios as tasks, and state in the places where scenarios keep it."""

import textwrap
from types import SimpleNamespace

import pytest
import torch
import vmas
from torch.utils._pytree import tree_leaves
from vmas.scenarios import balance, buzz_wire, discovery, flocking, navigation, wheel, wind_flocking
from vmas.scenarios.debug import asym_joint, diff_drive, het_mass
from vmas.scenarios.mpe import (
    simple,
    simple_adversary,
    simple_push,
    simple_speaker_listener,
    simple_tag,
    simple_world_comm,
)

from tests.envs.stock import assert_matches_stock_vmas, wrap
from tom_bench import Settings, Task, UsageError
from tom_bench.check import check_task
from tom_bench.envs.simulator import Simulator
from tom_bench.envs.template import MyTask
from tom_bench.rollout.scripted import keys_for, scripted_steps
from tom_bench.tracing.graphs import trace


@pytest.mark.parametrize(
    ("module", "continuous"),
    [
        (balance, True),
        (wheel, True),
        (navigation, True),
        (flocking, True),
        (simple_tag, False),
        (simple_world_comm, False),  # Teammates differ in actions and observations.
        (diff_drive, True),  # Teammates differ in their controls.
        (asym_joint, True),  # Observations are noisy, and the batch shares a start.
        (wind_flocking, True),  # The reset leaves the wind as it was.
    ],
)
def test_a_wrapped_scenario_matches_the_original(module, continuous):
    task = wrap(module.Scenario, continuous)()
    assert_matches_stock_vmas(task, module.Scenario())
    assert not any(fault.fatal for fault in check_task(task, quick=True))


def test_rounding_that_stiff_joints_magnify_is_not_taken_for_interaction():
    assert not any(fault.fatal for fault in check_task(wrap(buzz_wire.Scenario, steps=4)(), quick=True))


def test_flags_kept_in_a_float_tensor_do_not_change_the_state_type():
    assert not any(fault.fatal for fault in check_task(wrap(discovery.Scenario)(), quick=True))


def test_only_what_can_be_traced_is():
    assert Simulator(wrap(wheel.Scenario)(), 2).untraceable is None
    assert "navigation.py:" in Simulator(wrap(navigation.Scenario)(), 2).untraceable


def test_options_reach_the_scenario_and_a_misspelt_one_is_refused():
    class Crowd(wrap(wheel.Scenario)):
        class Options(Settings):
            n_agents: int = 2

    class Misspelt(wrap(wheel.Scenario)):
        class Options(Settings):
            agents: int = 2

    assert Simulator(Crowd(n_agents=6), 2).layout.teams["good"].agents == 6
    with pytest.raises(UsageError, match="'agents'"):
        Simulator(Misspelt(), 2)


def with_the_lines_that_check_gives(scenario):
    [fault] = check_task(wrap(scenario, steps=3)(), quick=True)
    assert fault.fatal and fault.kind == "undeclared state"
    lines = textwrap.indent(textwrap.dedent(fault.fix.partition("\n")[2]), "    ")
    names = {"Wrapped": wrap(scenario, steps=3), "torch": torch}
    exec(f"class Mended(Wrapped):\n{lines}", names)
    return names["Mended"]()


@pytest.mark.parametrize("module", [simple_adversary, simple_push, simple_speaker_listener, het_mass])
def test_what_the_batch_shares_is_refused_with_lines_that_mend_it(module):
    task = with_the_lines_that_check_gives(module.Scenario)
    assert not any(fault.fatal for fault in check_task(task, quick=True))


@pytest.mark.parametrize("module", [simple_adversary, simple_push, simple_speaker_listener])
def test_each_environment_plays_as_stock_vmas_does_with_its_goal(module):
    ours = vmas.make_env(with_the_lines_that_check_gives(module.Scenario), 24, seed=0)
    index = ours.scenario.goal_index
    assert len(index.unique()) == len(ours.world.landmarks)
    starts, actions = [entity.state.pos.clone() for entity in ours.world.entities], ours.get_random_actions()
    mine, compared = ours.step(actions)[:2], set()
    for seed in range(12):
        stock = vmas.make_env(module.Scenario(), 24, seed=seed)
        first = stock.world.agents[0]
        goal = stock.world.landmarks.index(getattr(first, "goal_b", None) or first.goal)
        for entity, start in zip(stock.world.entities, starts, strict=True):
            entity.set_pos(start, None)
        for expected, found in zip(tree_leaves(stock.step(actions)[:2]), tree_leaves(mine), strict=True):
            torch.testing.assert_close(found[index == goal], expected[index == goal])
        compared.add(goal)
    assert len(compared) == len(ours.world.landmarks)


@pytest.mark.parametrize(("gap", "penalty"), [(0.003, 0), (-0.001, -1)])
def test_a_scenario_that_asks_whether_two_agents_collide_gets_the_distance_test(gap, penalty):
    simulator = Simulator(wrap(navigation.Scenario)(), 1)
    simulator.reset(keys_for(simulator, 0))
    first, *others = simulator.task.world.agents
    for place, agent in enumerate([first, *others]):
        agent.set_pos(torch.tensor([[0, 0.2 + gap, 5, 9][place], 0.0]), None)
    simulator.task.rewards()
    assert first.agent_collision_rew.item() == penalty


def test_what_a_reset_leaves_for_one_step_is_carried_over_as_in_stock_vmas():
    class Echo(MyTask):
        def make_world(self, batch_dim, device):
            self.latest = torch.zeros(batch_dim)
            return super().make_world(batch_dim, device)

        def post_step(self):
            self.latest = self.t.float()

        def observation(self, agent):
            return self.latest.unsqueeze(1)

    simulator = Simulator(Echo(max_steps=1), 2)
    keys = keys_for(simulator, 0)
    step = simulator.step(simulator.reset(keys).state, simulator.random_actions(keys), keys)
    assert simulator.restart(step.snapshot, step.done, keys).observation["good"].unique().tolist() == [1]
    assert not Simulator(MyTask(), 2).carries_over


NAMES = [name for name in [*dir(Task), "name"] if name[0] != "_" and not hasattr(simple.Scenario, name)]


def attribute_hoarder():
    class Theirs(simple.Scenario):
        def make_world(self, batch_dim, device, **kwargs):
            for name in [*NAMES, "_state"]:
                setattr(self, name, torch.zeros(batch_dim))
            return super().make_world(batch_dim, device, **kwargs)

        def reset_world_at(self, env_index=None):
            super().reset_world_at(env_index)
            self.world.t = torch.full((self.world.batch_dim,), 50.0)
            for name in [*NAMES, "_state"]:
                getattr(self, name)[slice(None) if env_index is None else env_index] = 1

        def reward(self, agent):
            for name in [*NAMES, "_state"]:
                setattr(self, name, getattr(self, name) + 1)
            return self.world.t + sum(getattr(self, name) for name in [*NAMES, "_state"])

    return Theirs


def method_hoarder():
    def reward(self, agent):
        return agent.state.pos[:, 0] + sum(getattr(self, name)() for name in NAMES)

    return type("Theirs", (simple.Scenario,), {name: lambda self: 1 for name in NAMES} | {"reward": reward})


@pytest.mark.parametrize("scenario", [attribute_hoarder(), method_hoarder()], ids=["attributes", "methods"])
def test_a_scenario_may_use_every_name_of_the_contract(scenario):
    assert {"max_steps", "teams", "options", "t", "observations"} < set(NAMES)
    kind = wrap(scenario, steps=3)
    assert check_task(kind(), quick=True) == []
    simulator = Simulator(kind(), 2)
    assert simulator.layout.max_steps == 3
    stock = vmas.make_env(scenario(), 2)
    for _, _, step, _ in scripted_steps(simulator, {"good": "random"}):
        stock.world.agents[0].set_pos(step.snapshot.state["agent_0.state.pos"], None)
        assert torch.equal(step.reward["good"][:, 0], stock.scenario.reward(stock.agents[0]))


def test_a_scenario_gets_the_arguments_that_it_asks_for():
    class Theirs(simple.Scenario):
        def __init__(self, prize):
            super().__init__()
            self.prize = prize

        def make_world(self, batch_dim, device, **kwargs):
            self.horizon = kwargs.pop("max_steps", 200)
            return super().make_world(batch_dim, device, **kwargs)

    class Wrapped(wrap(Theirs)):
        class Options(Settings):
            prize: int = 3
            max_steps: int = 8

    built = Simulator(Wrapped(prize=4), 2).task
    assert (built.prize, built.horizon) == (4, 8)


def test_torchs_one_hot_is_traced_when_it_has_a_size():
    class Sized(MyTask):
        classes = 2

        def observation(self, agent):
            return torch.nn.functional.one_hot(self.goal, self.classes)

    class Unsized(Sized):
        classes = -1

    simulator = Simulator(Sized(), 16)
    traced = trace(simulator.reset, keys_for(simulator, 0))
    found = traced.graph(*traced.captured, keys_for(simulator, 1))
    torch.testing.assert_close(list(found), tree_leaves(simulator.reset(keys_for(simulator, 1))))
    snapshot = simulator.reset(keys_for(simulator, 1))
    assert simulator.untraceable is None and torch.equal(snapshot.observation["good"][:, 0], snapshot.truth)
    assert "F.one_hot without num_classes" in Simulator(Unsized(), 2).untraceable


def test_a_very_long_reset_is_not_traced_into_every_step():
    class Laborious(MyTask):
        def reset_world_at(self, env_index=None):
            super().reset_world_at(env_index)
            for _ in range(10_000):
                self.goal = self.goal + 0

    assert "reset takes over 10,000" in Simulator(Laborious(), 2).untraceable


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
    simulator = Simulator(wrap(wheel.Scenario)(), 2)
    keys = keys_for(simulator, 0)
    state = simulator.reset(keys).state | {"world.t": torch.tensor([6, 7])}
    step = simulator.step(state, simulator.random_actions(keys), keys)
    assert step.done.tolist() == [False, True] and not step.terminated.any()
