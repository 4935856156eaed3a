"""One deliberately broken task for each fault."""

import inspect
import itertools
import random
import time

import numpy as np
import pytest
import torch

from tom_bench import Binary, Categorical, Score, script
from tom_bench.check import check_task
from tom_bench.envs.template import MyTask

CASES = []


class Base(MyTask):
    def __init__(self, **options):
        super().__init__(**options | {"max_steps": 6})

    def reset_world_at(self, env_index=None):
        super().reset_world_at(env_index)
        self.also_reset(env_index)

    def also_reset(self, env_index):
        pass


def broken(kind, mentions, fatal=True):
    def register(task):
        CASES.append(pytest.param(task, kind, mentions, fatal, id=task.__name__))
        return task

    return register


@broken("shape or type", "reward(guide) is float32 of shape [batch, 2]")
class WideReward(Base):
    def reward(self, agent):
        return agent.state.pos


@broken("shape or type", "observation(guide) is a ndarray")
class ArrayObservation(Base):
    def observation(self, agent):
        return agent.state.pos.numpy()


@broken("shape or type", "done() is float32")
class FloatDone(Base):
    def done(self):
        return super().done().float()


@broken("shape or type", "belief 'goal' is float32")
class FloatLabel(Base):
    def beliefs(self):
        return {"goal": Categorical(self.goal.float(), 2)}


@broken("shape or type", "beliefs() is not a dict of")
class BareTruth(Base):
    def beliefs(self):
        return {"goal": self.goal}


@broken("shape or type", "teams()")
class UnknownTeam(Base):
    def teams(self):
        return {"blue": self.world.agents}


@broken("shape or type", "task.total is torch.int64")
class StateChangesType(Base):
    def also_reset(self, env_index):
        self.assign("total", torch.zeros_like(self.t), env_index)

    def post_step(self):
        self.total = self.total + 0.5


@broken("shape or type", "script 'informed'")
class ScriptForOneAgent(Base):
    @script("good")
    def informed(self, agents, memory):
        return self.goal


@broken("not finite", "reward of team 'good' has a NaN or an infinity on step 4")
class LateInfinity(Base):
    def reward(self, agent):
        return 1 / (self.t - 4)


@broken("not finite", "observation")
class NanAtRest(Base):
    def observation(self, agent):
        return agent.state.vel / agent.state.vel.norm(dim=1, keepdim=True)


@broken("label out of range", "is 2 at a reset")
class CountsFromOne(Base):
    def beliefs(self):
        return {"goal": Categorical(self.goal + 1, 2)}


@broken("label out of range", "is 2 on step 2")
class BinaryCounter(Base):
    def beliefs(self):
        return {"moved": Binary(self.t)}


@broken("shared across the batch", "belief 'goal'")
class OneGoalForAll(Base):
    def also_reset(self, env_index):
        self.goal = torch.randint(2, (1,)).expand(self.world.batch_dim)


@broken("shared across the batch", "same in every environment", fatal=False)
class ConstantGoal(Base):
    def also_reset(self, env_index):
        self.goal = torch.zeros_like(self.t)


@broken("not redrawn", "belief 'goal'")
class DrawnOnce(Base):
    def also_reset(self, env_index):
        if not hasattr(self, "first_goal"):
            self.first_goal = self.goal
        self.goal = self.first_goal


@broken("not redrawn", "reset_world_at(i)", fatal=False)
class IgnoresIndexedResets(Base):
    def reset_world_at(self, env_index=None):
        if env_index is None:
            super().reset_world_at()


@broken("indexed reset", "task.goal", fatal=False)
class ResetsEveryGoal(Base):
    def also_reset(self, env_index):
        self.goal = torch.randint(2, (self.world.batch_dim,))


@broken("undeclared state", "task.steps")
class PythonCounter(Base):
    steps = 0

    def post_step(self):
        self.steps += 1


@broken("undeclared state", "task.visits")
class ArrayState(Base):
    def also_reset(self, env_index):
        self.visits = np.zeros(self.world.batch_dim)

    def post_step(self):
        self.visits += 1


@broken("undeclared state", "task.previous")
class StateBornInAStep(Base):
    def post_step(self):
        self.progress = self.guide.state.pos - getattr(self, "previous", self.guide.state.pos)
        self.previous = self.guide.state.pos

    def reward(self, agent):
        return self.progress[:, 0]


class Lifelong(Base):
    def make_world(self, batch_dim, device):
        self.total = torch.zeros(batch_dim)
        return super().make_world(batch_dim, device)

    def reward(self, agent):
        return super().reward(agent) + (self.total > 1_000) * self.done()


@broken("undeclared state", "task.total outlives its episode")
class CountsStepsForEver(Lifelong):
    def post_step(self):
        self.total = self.total + 1


@broken("undeclared state", "task.total outlives its episode")
class CountsEpisodes(Lifelong):
    def also_reset(self, env_index):
        self.total += 1


@broken("undeclared state", "task.total builds up")
class TotalBornInAStep(Base):
    def post_step(self):
        self.total = getattr(self, "total", 0) + torch.ones_like(self.t)

    def reward(self, agent):
        return super().reward(agent) + (self.total > 1_000)


@broken("undeclared state", "CountsOnItsClass.steps")
class CountsOnItsClass(Base):
    steps = 0

    def post_step(self):
        type(self).steps += 1


TICKS, EVENTS = itertools.count(), {"steps": 0}


def tick():
    return next(TICKS)


@broken("undeclared state", "TICKS")
class CountsThroughAFunction(Base):
    def reward(self, agent):
        return super().reward(agent) + (tick() > 10**6)


@broken("undeclared state", "EVENTS.steps")
class CountsInItsModule(Base):
    def post_step(self):
        EVENTS["steps"] += 1


@broken("undeclared state", "task.log")
class GrowingList(Base):
    def make_world(self, batch_dim, device):
        self.log = []
        return super().make_world(batch_dim, device)

    def post_step(self):
        self.log.append("step")


@broken("undeclared state", "task.favourite")
class GoalComparedByIdentity(Base):
    def also_reset(self, env_index):
        self.favourite = self.world.agents[int(torch.randint(2, ()))]

    def reward(self, agent):
        return super().reward(agent) + (agent is self.favourite)


@broken("environments interact", "reward")
class MixesOnOneLateStep(Base):
    max_steps = 60

    def reward(self, agent):
        reward = super().reward(agent)
        return torch.where(self.t == 47, reward - reward.mean(), reward)


@broken("shape or type", "legal(guide) is bool of shape [batch, 4]")
class ShortMask(Base):
    def legal(self, agent):
        return torch.ones(self.world.batch_dim, 4, dtype=torch.bool)


@broken("illegal action", "legal(guide) allows no action on step 3")
class NothingLegal(Base):
    def legal(self, agent):
        return (self.t != 3).unsqueeze(1).expand(-1, 5)


@broken("illegal action", "script 'informed' for team 'good' is")
class ScriptIgnoresALateMask(Base):
    def legal(self, agent):
        return (self.t < 4).unsqueeze(1) | (torch.arange(5) == 0)


class Minded(Base):
    """Sally's belief about the goal is right only half of the time."""

    def also_reset(self, env_index):
        self.assign("thinks", torch.randint(2, (self.world.batch_dim,)), env_index)

    def minds(self):
        return {("sally",): {"goal": Categorical(self.thinks, 2)}}


@broken("shape or type", "minds() has the key 'sally'")
class ChainIsAName(Minded):
    def minds(self):
        return {"sally": self.beliefs()}


@broken("shape or type", "'goal' (categorical, size 3), but beliefs() has 'goal' (categorical, size 2)")
class WiderMind(Minded):
    def minds(self):
        return {("sally",): {"goal": Categorical(self.thinks, 3)}}


@broken("label out of range", "minds()[('sally',)]['goal'] is 2 on step 2")
class MindOutOfRange(Minded):
    def minds(self):
        return {("sally",): {"goal": Categorical(self.t, 2)}}


@broken("shape or type", "the chains [('anne',)] on step 2")
class ChainsChange(Minded):
    def minds(self):
        return {("anne" if self.t[0] == 2 else "sally",): self.beliefs()}


@broken("mind in an observation", "observation(guide) contains minds()[('sally',)]['goal']")
class ShowsAMind(Minded):
    def observation(self, agent):
        return torch.cat([super().observation(agent), Categorical(self.thinks, 2).encoded()], 1)


@broken("environments interact", "reward")
class BatchMean(Base):
    def reward(self, agent):
        return super().reward(agent).mean().expand(self.world.batch_dim)


@broken("environments interact", "reward")
class PaidByPlace(Base):
    def reward(self, agent):
        return super().reward(agent) + torch.arange(self.world.batch_dim) % 2


@broken("environments interact", "done()")
class AnyEndsAll(Base):
    def done(self):
        return super().done() | ((self.guide.state.pos[:, 0] > 0.9).any() & (self.t > 0))


@broken("environments interact", "observation")
class UntraceableNeighbour(Base):
    def observation(self, agent):
        return agent.state.pos - agent.state.pos.max().item()


@broken("unseeded randomness", "task.goal")
class OwnGenerator(Base):
    def also_reset(self, env_index):
        self.goal = torch.as_tensor(np.random.default_rng().integers(2, size=self.world.batch_dim))


@broken("unseeded randomness", "reward")
class DrawnWhenBuilt(Base):
    def make_world(self, batch_dim, device):
        self.bonus = 1_000 * random.SystemRandom().random()
        return super().make_world(batch_dim, device)

    def reward(self, agent):
        return super().reward(agent) + self.bonus


@broken("done at reset", "before the first step")
class SometimesDone(Base):
    def done(self):
        return super().done() | (self.guide.state.pos[:, 0] > 0.9)


@broken("not compilable", "Python reads a tensor's value", fatal=False)
class Branches(Base):
    def post_step(self):
        if self.done().any():  # here
            pass


@broken("not compilable", "Python reads a tensor's value", fatal=False)
class GoesThroughLists(Base):
    def reward(self, agent):
        return torch.tensor([float(goal) for goal in self.goal.tolist()])  # here


@broken("not compilable", "boolean mask", fatal=False)
class Masks(Base):
    def reward(self, agent):
        reward = super().reward(agent)
        reward[self.goal == 0] += 1  # here
        return reward


@broken("not compilable", "Python or NumPy", fatal=False)
class HostRandomness(Base):
    def also_reset(self, env_index):
        goals = np.random.randint(2, size=self.world.batch_dim)  # here
        self.assign("goal", torch.as_tensor(goals), env_index)


@broken("scores", "does not clearly beat its floor", fatal=False)
class WeakReference(Base):
    scores = {"good": Score("informed", "random")}


@broken("scores", "'perfect'")
class MissingScript(Base):
    scores = {"good": Score("random", "perfect")}


@broken("raises", "AttributeError")
class Raises(Base):
    def reward(self, agent):
        return self.goals  # here


@broken("raises", "RuntimeError")
class RaisesInsideOurHelper(Base):
    def also_reset(self, env_index):
        self.at_start({}, "first", torch.zeros(3))  # here


@pytest.mark.parametrize(("task", "kind", "mentions", "fatal"), CASES)
def test_the_fault_is_found_and_no_other(task, kind, mentions, fatal):
    faults = check_task(task(), quick=kind != "scores")
    assert {fault.kind for fault in faults} == {kind}, faults
    assert mentions in str(faults[0]) and "Fix: " in str(faults[0])
    assert faults[0].fatal == fatal
    lines, first = inspect.getsourcelines(task)
    for number, line in enumerate(lines, first):
        if line.endswith("# here\n"):
            assert f"{__file__}:{number}" in faults[0].problem


class Scratch(Base):
    """Its Python values are written before they are read, or are never read."""

    def also_reset(self, env_index):
        self.last_reset = time.perf_counter()

    def reward(self, agent):
        self.bonus, self.parts = 0, {"own": agent.name, "at": time.perf_counter()}
        return super().reward(agent) + self.bonus


class UnreadTotal(Lifelong):
    def post_step(self):
        self.total = self.total + 1

    reward = Base.reward


class SeesWhatSallyRightlyThinks(Minded):
    def minds(self):
        return {("sally",): self.beliefs()}


@pytest.mark.parametrize("task", [Base, Scratch, UnreadTotal, Minded, SeesWhatSallyRightlyThinks])
def test_an_unbroken_task_passes(task):
    assert check_task(task(), quick=task is not Base) == []


def test_vmas_own_batch_wide_collision_test_is_only_a_warning():
    class Asks(Base):
        def make_world(self, batch_dim, device):
            world = super().make_world(batch_dim, device)
            self.guide._collide = self.follower._collide = True
            return world

        def post_step(self):
            apart = 5.0 * (self.guide.state.pos[:, :1] < 0.8)
            self.follower.set_pos(self.guide.state.pos + 0.01 + apart, None)

        def reward(self, agent):
            return super().reward(agent) - float(self.world.collides(self.guide, self.follower))

    faults = check_task(Asks(), quick=True)
    assert "world.collides" in faults[0].problem and not any(fault.fatal for fault in faults)


def test_checking_leaves_global_generators_alone():
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    check_task(HostRandomness(), quick=True)
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())
