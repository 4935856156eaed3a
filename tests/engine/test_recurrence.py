import torch

from tests.engine.specs import spec
from tom_bench import keys
from tom_bench.models.layers import GRU
from tom_bench.rollout.collector import collect
from tom_bench.tracing import streams
from tom_bench.training.trainer import Trainer


def torch_gru(ours, x, memory, is_init, run):
    """The same network from `torch.gru_cell`, a step at a time."""

    def linear(layer, value):
        return value @ layer.weight[run].T + layer.bias[run, :, 0]

    from_memory = [
        p[run].roll(-ours.memory_size, 0) for p in (ours.from_memory.weight, ours.from_memory.bias[..., 0])
    ]
    hidden, outputs = memory[run], []
    for now, first in zip(x[run], is_init[run], strict=True):
        embedded = linear(ours.embed, now).relu()
        weight, bias = ours.from_input.weight[run], ours.from_input.bias[run, :, 0]
        hidden = torch.gru_cell(embedded, hidden * ~first, weight, from_memory[0], bias, from_memory[1])
        outputs.append(linear(ours.output, hidden))
    return torch.stack(outputs)


def test_sequences_steps_and_gradients_agree_with_torchs_gru():
    torch.manual_seed(0)
    gru = GRU(2, 3, 4, 2)
    for parameter in gru.parameters():
        parameter.data.normal_(0, 0.7)
    x, memory, is_init = torch.randn(2, 7, 5, 3), torch.randn(2, 5, 4), torch.rand(2, 7, 5, 1) < 0.3
    ours = gru(x, memory, is_init)
    theirs = torch.stack([torch_gru(gru, x, memory, is_init, run) for run in range(2)])
    torch.testing.assert_close(ours, theirs)
    direction = torch.randn_like(ours)
    gradients = (torch.autograd.grad(output, list(gru.parameters()), direction) for output in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
    for time in range(7):
        output, memory = gru.step(x[:, time], memory, is_init[:, time])
        torch.testing.assert_close(output, theirs[:, time])


def test_memory_is_cleared_on_an_episodes_first_step_and_on_no_other():
    trainer = Trainer([spec(model="gru", task="informed_deception", max_steps=4)])
    episodes = streams.split(torch.tensor(0), 8)
    start = trainer.loop.start(trainer.players, episodes)
    frames = collect(trainer.loop, trainer.players, start, episodes, 10)[0]["good"]
    actor = trainer.learners["good"].policy.actor.body
    for time, seen in enumerate(frames[keys.OBSERVATION]):
        blank, _ = actor.step(seen[None], torch.zeros(1, 8, 2, 16), torch.tensor(False))
        assert torch.allclose(blank[0], frames[keys.LOGITS][time], atol=1e-7) == (time in (0, 4, 8))


def test_the_loss_replays_the_memory_that_acted():
    """Episodes straddle iterations here. If replayed log-probabilities are the acting ones, every ratio is 1,
    and the objective is the mean of the standardised advantages.
    """
    trainer = Trainer([spec("first_order", model="gru", max_steps=4, epochs=1, minibatches=1, points=4)])
    for learner in trainer.learners.values():
        learner.policy.actor.body.layers[-1].weight.data *= 300
    while not trainer.finished:
        trainer.advance()
    objectives = [point["good/train/loss_objective"] for point in trainer.outcomes()[0].curve[1:]]
    assert len(objectives) == 4
    assert max(map(abs, objectives)) < 1e-5
