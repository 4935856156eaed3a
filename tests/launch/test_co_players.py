"""Training from, against and beside scripts, saved teams and past weights."""

import io
import shutil
from pathlib import Path

import pytest
import torch

import tom_bench
from tom_bench import UsageError, keys
from tom_bench.config import overrides, sweeps
from tom_bench.config.expansion import Expansion
from tom_bench.rollout.collector import collect
from tom_bench.store.folder import POLICY, Store
from tom_bench.tracing import streams
from tom_bench.training.trainer import Trainer

TASK = """
import torch
from vmas.simulator.core import Agent, World

from tom_bench import Categorical, Score, Settings, Task, script
from tom_bench.envs.actions import FiveMoves


class Crew(Task):
    name = "crew"
    frames = 96
    scores = {"good": Score("random", "second", opponent="first")}

    class Options(Settings):
        max_steps: int = 3
        prize: float = 1.0
        sides: int = 2

    def make_world(self, batch_dim, device, **kwargs):
        world = World(batch_dim, device)
        for name in ["ann", "bob", "cat", "spy"]:
            moves = {"dynamics": FiveMoves(), "discrete_action_nvec": [5]}
            world.add_agent(Agent(name, adversary=name == "spy", collide=False, rotatable=False, **moves))
        return world

    def reset_world_at(self, env_index=None):
        self.assign("coin", torch.randint(2, (self.world.batch_dim,), device=self.world.device), env_index)

    def observation(self, agent):
        return torch.cat([agent.state.pos, self.coin.unsqueeze(1).expand(-1, self.options.sides)], 1)

    def reward(self, agent):
        return self.options.prize * agent.state.pos[:, 0]

    def beliefs(self):
        return {"coin": Categorical(self.coin, 2)}

    @script("good", "adversary")
    def first(self, agents, memory):
        return self.coin.new_full((len(self.coin), len(agents)), 1)

    @script("good", "adversary")
    def second(self, agents, memory):
        return self.coin.new_full((len(self.coin), len(agents)), 2)

    @script("good", "adversary")
    def stubborn(self, agents, memory):
        return self.at_start(memory, "move", self.random(agents, memory))
"""
SWEEP = """
tasks: [crew.py]
baselines: [first_order]
seeds: 1
ppo: {envs: 8, steps: 2, epochs: 1, minibatches: 1, width: 8, swap_frames: 16}
evaluation: {points: 0, episodes: 8, final_episodes: 8}
compile: false
trace: false
workers: 0
"""
RUN = "runs/crew/first_order/seed-0"
SAVED = f"saved/{RUN}"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "crew.py").write_text(TASK)
    (folder / "crew.yaml").write_text(SWEEP)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr("tom_bench.check.check_task", lambda *_, **__: [])
        patch.setattr("tom_bench.results.report.report", lambda *_, **__: None)
        with pytest.MonkeyPatch.context() as briefly:
            briefly.setattr("tom_bench.evaluation.analysis.analyse", lambda *_, **__: [])
            tom_bench.run("crew.yaml", out="saved", model="gru")
        yield folder


def specs(arguments):
    records = Expansion(sweeps.load("crew.yaml", overrides.parse(arguments.split()))).records
    return [record.spec for record in records]


def trainer_for(arguments):
    return Trainer(specs(arguments), traced=False)


def advanced(trainer, iterations=None):
    while not trainer.finished and trainer.iteration != iterations:
        trainer.advance()
    return trainer


def frames_of(trainer, players=None):
    """Two episodes of three steps in each environment."""
    episodes, players = (
        streams.split(torch.tensor(7), trainer.loop.simulator.batch),
        players or trainer.players,
    )
    return collect(trainer.loop, players, trainer.loop.start(players, episodes), episodes, 6)[0]


def saved_weights(team):
    return torch.load(Path(SAVED) / POLICY)["teams"][team]


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def test_start_gives_every_run_the_saved_weights_under_other_task_options(project):
    trainer = trainer_for(f"model=gru good.start={SAVED} task.prize=2 seeds=2")
    for run in range(2):
        weights = trainer.policy(run)["teams"]
        assert same(weights["good"], saved_weights("good"))
        assert not same(weights["adversary"], saved_weights("adversary"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"start={SAVED}", "has model=gru, not mlp"),
        (f"good.start={SAVED} model=gru ppo.width=4", "has ppo.width=8, not 4"),
        (f"start={SAVED} model=gru baselines=no_belief", "has the method first_order, not plain"),
        (f"adversary.fixed={SAVED} task.sides=3", "observe 4 numbers, and here they observe 5"),
        (f"good.partners={SAVED} tasks=reference_game", "with the task crew, not reference_game"),
        ("adversary.fixed=saved", "Give one of its runs"),
        ("good.partners=first partner_seats=anne", "Did you mean 'ann'"),
        ("good.partners=first partner_seats=[0,bob,2]", "no seat to learn in"),
    ],
)
def test_a_co_player_that_does_not_fit_is_refused_with_the_cause(project, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        specs(arguments)


def test_one_of_several_fixed_players_plays_each_whole_episode(project):
    trainer = trainer_for("adversary.fixed=[first,second] ppo.envs=64")
    assert list(trainer.learners) == ["good"]
    episodes = frames_of(trainer)["adversary"][keys.ACTION].view(2, 3, 64)
    assert (episodes == episodes[:, :1]).all()
    assert 0.3 < (episodes == 1).float().mean() == 1 - (episodes == 2).float().mean() < 0.7
    assert (episodes[0] != episodes[1]).any()


def test_partners_play_some_seats_in_training_and_none_in_evaluation(project):
    trainer = trainer_for("partners=second ppo.envs=64")
    frames = frames_of(trainer)["good"]
    learns = frames[keys.LEARNS].view(2, 3, 64, 3)
    assert (learns == learns[:, :1]).all()
    assert {tuple(seats) for seats in learns.flatten(0, 2).tolist()} == {
        tuple(bool(number >> seat & 1) for seat in range(3)) for number in range(1, 7)
    }
    assert (frames[keys.ACTION][~frames[keys.LEARNS]] == 2).all()
    assert (frames[keys.ACTION][frames[keys.LEARNS]] != 2).any()
    assert keys.LEARNS not in frames_of(trainer, trainer.matchmaker.measured)["good"]


def test_a_partners_seat_adds_nothing_to_the_policys_loss(project):
    trainer = trainer_for("baselines=no_belief share=false partners=second partner_seats=bob")
    before = trainer.policy(0)["teams"]["good"]
    after = advanced(trainer).policy(0)["teams"]["good"]
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    seats = [{name for name in before if f".{seat}." in name[:20]} for seat in range(3)]
    assert [bool(names & changed) for names in seats] == [True, False, True]
    assert all(seats)


def test_a_league_plays_past_weights_of_its_own_run_from_a_bounded_pool(project):
    trainer = trainer_for(
        "good.opponents=league league={'size':3,'latest':0.25} seeds=2 frames=768 ppo.envs=32"
    )
    history = [[], []]
    while not trainer.finished:
        for run in range(2):
            history[run].append(trainer.policy(run)["teams"]["adversary"])
        trainer.advance()
    ((team, pool),) = trainer.matchmaker.pools.items()
    assert (team, len(pool.snapshots)) == ("adversary", 3)
    drawn = set()
    for run in range(2):
        # The adversary learns in every second iteration of twelve, so a snapshot is due in every fourth.
        assert all(same(pool.snapshots[age][run], history[run][4 * age]) for age in range(3))
        for iteration in range(12):
            pool.draw([0, 1], iteration)
            (age,) = [age for age in range(3) if same(pool.past.weights(run), pool.snapshots[age][run])]
            drawn.add(age)
    assert drawn == {0, 1, 2}
    assert frames_of(trainer)["adversary"][keys.LEARNS].all()
    assert trainer.matchmaker.begin(12, [0, 1]) == ("good",)
    assert 0.1 < frames_of(trainer)["adversary"][keys.LEARNS].float().mean() < 0.4


@pytest.mark.parametrize(
    "arguments",
    [
        "opponents=league league.size=2 baselines=no_belief",
        "opponents=league schedule=simultaneous algorithm=pqn pqn={'minibatches':1,'epochs':1} model=gru",
        f"adversary.fixed=[stubborn,{SAVED}] good.partners=[{SAVED},stubborn]",
    ],
)
def test_a_run_with_co_players_resumes_exactly_and_ignores_its_companions(project, arguments):
    whole, file = advanced(trainer_for(f"{arguments} seeds=2"), 4), io.BytesIO()
    torch.save(whole.state_dict(), file)
    resumed = trainer_for(f"{arguments} seeds=2")
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    expected = advanced(whole).policy(1)["teams"]
    # A trace must read each snapshot that a league copies in, so one case is traced.
    alone = advanced(Trainer(specs(f"{arguments} seeds=[1]"), traced="league.size" in arguments))
    assert advanced(resumed).outcomes() == whole.outcomes()
    assert all(same(weights, expected[team]) for team, weights in resumed.policy(1)["teams"].items())
    torch.testing.assert_close(alone.policy(0)["teams"], expected, atol=1e-4, rtol=0)


def test_a_run_with_co_players_is_measured_and_plays_without_their_folders(project):
    shutil.copytree(SAVED, "lent")
    keys = {"adversary.fixed": ["lent", "first"], "good.partners": "second", "partner_seats": ["ann", "cat"]}
    rows = tom_bench.run("crew.yaml", keys, out="mixed")
    shutil.rmtree("lent")
    (run,) = Store(project / "mixed").runs()
    assert list(run.analysis.scaled) == ["good"]
    played = tom_bench.play("crew.py", f"mixed/{RUN}", episodes=8)
    assert played["return"] == pytest.approx({team: run.final(f"{team}/return") for team in run.spec.teams})
    assert "good" in set(rows["team"])
    with pytest.raises(UsageError, match="adversary team is fixed, and so has no weights"):
        specs(f"adversary.start=mixed/{RUN}")
