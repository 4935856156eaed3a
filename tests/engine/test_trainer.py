import io
import shutil

import pytest
import torch

from tests.engine.operations import Operations
from tests.engine.specs import spec, trained, weights
from tom_bench import keys
from tom_bench.rollout.collector import collect
from tom_bench.tracing import streams
from tom_bench.tracing.graphs import flatten
from tom_bench.training.trainer import Trainer


def test_the_resting_team_does_not_change():
    trainer = Trainer([spec("first_order", schedule="alternating", swap_frames=96, iterations=5)])
    changed = []
    while not trainer.finished:
        before = trainer.state_dict()["tensors"]["learners"]
        trainer.advance()
        for team, learner in trainer.learners.items():
            if not all(map(torch.equal, flatten(learner.tensors()), flatten(before[team]))):
                changed.append(team)
    assert changed == ["good", "good", "adversary", "adversary", "good"]


@pytest.mark.parametrize("model", ["mlp", "gru"])
def test_a_run_does_not_depend_on_its_companions(model):
    own = spec("shuffled_reward", "second_order", seed=3, model=model, max_steps=4)
    other = spec(
        "shuffled_reward", "second_order", seed=4, model=model, max_steps=4, clip=0.1, intrinsic_weight=3.0
    )
    alone, together = trained([own], 2), trained([other, own], 2)
    torch.testing.assert_close(weights(together, 1), weights(alone), atol=2e-5, rtol=0)
    assert (weights(together, 0) - weights(alone)).abs().max() > 0.1
    for name, value in alone.state_dict()["tensors"]["position"]["snapshot"]["state"].items():
        torch.testing.assert_close(
            together.state_dict()["tensors"]["position"]["snapshot"]["state"][name][8:], value
        )


def test_a_run_that_diverges_fails_alone():
    healthy = spec(points=2)
    failed, finished = trained([spec(points=2, learning_rate=1e30), healthy]).outcomes()
    assert "Diverged" in failed.error and not failed.final
    assert finished.error is None
    assert finished.final == pytest.approx(trained([healthy]).outcomes()[0].final, abs=1e-3)


def test_resuming_is_exact_and_evaluation_disturbs_nothing():
    settings = {"model": "gru", "schedule": "alternating", "swap_frames": 48, "iterations": 6}
    specs = [spec("second_order", points=2, **settings)]
    whole, stored = trained(specs, 2), io.BytesIO()
    torch.save(whole.state_dict(), stored)
    resumed = Trainer(specs)
    resumed.load_state_dict(torch.load(io.BytesIO(stored.getvalue()), weights_only=True))
    for trainer in (whole, resumed):
        while not trainer.finished:
            trainer.advance()
    assert resumed.outcomes() == whole.outcomes()
    assert torch.equal(weights(resumed), weights(whole))
    assert torch.equal(weights(trained([spec("second_order", points=0, **settings)])), weights(whole))


def test_a_reseeded_trainer_equals_a_new_one():
    used, second = trained([spec(points=2)]), [spec(points=2, seed=1)]
    assert not used.reseed([spec(points=2, seed=1, clip=0.1)])
    assert used.reseed(second)
    while not used.finished:
        used.advance()
    assert used.outcomes() == trained(second).outcomes()


def test_evaluation_episodes_do_not_depend_on_the_number_of_environments():
    small, large = (
        trained([spec(envs=envs, final=20, learning_rate=1e-30, iterations=1)]) for envs in (8, 32)
    )
    for name in ("good/return", "adversary/return", "episode_length"):
        assert small.outcomes()[0].final[name] == pytest.approx(large.outcomes()[0].final[name], abs=1e-4)


def test_every_episode_is_new():
    trainer = Trainer([spec(max_steps=2, seed=seed) for seed in (0, 1)])
    episodes = streams.split(torch.tensor(streams.key("test")), 16)
    start = trainer.loop.start(trainer.players, episodes)
    frames = collect(trainer.loop, trainer.players, start, episodes, 8)[0]["good"]
    hidden = frames[keys.TRUTH][frames[keys.IS_INIT]]
    assert len(hidden) >= 64
    assert len(hidden.unique(dim=0)) == len(hidden)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_compiled_and_uncompiled_updates_agree():
    specs = [spec("second_order", task="false_belief", model="gru", steps=12)]
    plain, compiled = trained(specs, 2), trained(specs, 2, compiled=True)
    assert (weights(plain) - weights(Trainer(specs))).abs().max() > 5e-3
    torch.testing.assert_close(weights(compiled), weights(plain), atol=5e-5, rtol=0)


@pytest.mark.parametrize("task", ["physical_deception", "symmetric_tom"])
def test_an_iteration_never_waits_for_the_device(task):
    trainer = trained([spec("second_order", task=task, steps=2)], 1)
    with Operations() as seen:
        trainer.advance()
    assert "bmm" in seen.names()
    assert not set(seen.names()) & {"_local_scalar_dense", "nonzero", "lift_fresh"}


@pytest.mark.parametrize("model", ["mlp", "gru"])
def test_an_iteration_can_be_captured_once_and_replayed(model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Operations)
    monkeypatch.setattr(torch.cuda, "graph", lambda recording: recording)
    settings = {"schedule": "alternating", "swap_frames": 48, "max_steps": 4, "iterations": 6, "points": 2}
    specs = [spec("second_order", "first_order", model=model, seed=seed, **settings) for seed in (0, 1)]
    replayed, plain = Trainer(specs), trained(specs)
    replayed.captured = True
    while not replayed.finished:
        replayed.advance()
    assert len(replayed._graphs) == 2
    assert torch.equal(weights(replayed, 1), weights(plain, 1))
    assert replayed.outcomes() == plain.outcomes()


def test_it_learns():
    settings = {"envs": 128, "steps": 25, "width": 64, "epochs": 4, "minibatches": 2, "final": 512}
    final = trained([spec(task="informed_deception", iterations=20, **settings)]).outcomes()[0].final
    assert final["adversary/return"] > -19  # Random moves earn about -29.
