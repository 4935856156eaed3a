"""Eager, traced and batched runs agree, for the built-in code and for generated methods."""

import random

import pytest
import torch

from tests.engine.specs import spec, trained, weights
from tests.engine.user_code import write
from tom_bench import catalog
from tom_bench.catalog import summaries
from tom_bench.training import soundness
from tom_bench.training.modes import choose_mode
from tom_bench.training.trial import CodeTrial

SMALL = {"task": "reference_game", "steps": 3, "max_steps": 2, "epochs": 1, "iterations": 2}


def small(method):
    """The settings of a short run of a built-in method, on a task to which it applies."""
    return SMALL | ({"task": "covert_message"} if method == "hide_intent" else {})


def assert_modes_agree(method, **settings):
    """The first two iterations of one run, in every mode that the engine would allow it."""
    own = spec(method, **SMALL | settings)
    eager = trained([own], traced=False)
    assert eager.mode == "eager"
    faster = [trained([own])]
    if choose_mode(own).batched:
        other = spec(method, seed=1, **SMALL | settings | {"clip": 0.1, "belief_weight": 3.0, "gain": 2.0})
        faster.append(trained([own, other]))
    for trainer in faster:
        torch.testing.assert_close(weights(trainer), weights(eager), atol=1e-4, rtol=0)
        assert trainer.outcomes()[0].final == pytest.approx(eager.outcomes()[0].final, abs=1e-3, rel=1e-3)
    return choose_mode(own)


@pytest.mark.parametrize("method", summaries.methods())
def test_a_built_in_method_agrees_in_every_mode(method):
    assert assert_modes_agree(method, **small(method)).batched


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "ippo", "model": "gru", "share": False},
        {"algorithm": "pqn", "share": False},
        {"algorithm": "pqn", "model": "lstm"},
        {"model": "transformer"},
    ],
    ids=str,
)
def test_a_built_in_algorithm_or_model_agrees_in_every_mode(settings):
    mode = assert_modes_agree("bottleneck", **settings)
    assert mode.batched == catalog.load_model(settings.get("model", "mlp")).stacks


@pytest.mark.parametrize("method", summaries.methods())
def test_the_detectors_find_nothing_in_built_in_code(method):
    """Runs of it skip the trial, so the trial is made here."""
    run = spec(method, **small(method))
    trial, policy = (trial := CodeTrial.smallest(run, [])), trial.policy([run], "good")
    trial.rehearse([run], "good", lambda function: soundness.watched(policy, function), policy)
    assert bool(soundness.excess_sight(policy, trial.frames[0]["good"])) == (method == "oracle_belief")


# Functions of `v`, which is shaped as the reward: the source, and whether it can be traced and batched.
PIECES = [
    ("v.tanh()", True, True),
    ("scale(v, self.options.gain)", True, True),
    ("v - v.mean(1, keepdim=True)", True, True),
    ("v + torch.randn_like(v)", True, True),
    ("nn.functional.dropout(v, 0.3)", True, True),
    ("v * (1 + self.progress)", True, True),
    ("v + self.ours(v.unsqueeze(-1)).squeeze(-1)", True, True),
    ("v.clone().mul_(2)", True, True),
    ("v - v.mean()", True, False),
    ("v * self.options.gain", True, False),
    ("v + torch.rand(())", True, False),
    ("v.flatten()[torch.randperm(v.numel())].view(v.shape)", True, False),
    ("v + random.random()", False, False),
    ("v * (2 if v.sum() > 0 else 3)", False, False),
    ("v + self.tick()", False, False),
]
BODY = """
class Options(Method.Options):
    gain: float = 0.5

def tick(self):
    self.ticks += 1
    return self.ticks
"""


@pytest.mark.parametrize("seed", range(10))
def test_a_generated_method_agrees_in_every_mode_that_it_is_given(tmp_path, seed):
    draw = random.Random(seed)
    reward, loss = (draw.choices(PIECES, [4] * 8 + [1] * 7, k=2) for _ in range(2))
    path = write(
        tmp_path,
        BODY,
        build="self.ticks, self.ours = 0, MLP(self.plan.runs, [1, 4, 1])",
        reward="\n".join(["v = r", *(f"v = {piece[0]}" for piece in reward), "v"]),
        loss="\n".join(["v = batch[keys.LOGITS][..., 0]", *(f"v = {p[0]}" for p in loss), "self.mean(v**2)"]),
    )
    mode = assert_modes_agree(path)
    assert mode.traced == all(piece[1] for piece in reward + loss)
    assert mode.batched == all(piece[2] for piece in reward + loss)
