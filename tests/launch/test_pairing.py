"""A trainer that gives its second team to a fork, against one that does everything itself."""

import pytest
import torch

from tests.engine.specs import spec
from tom_bench.launch.pairing import PairedTrainer
from tom_bench.launch.processes import can_fork
from tom_bench.tracing.graphs import flatten
from tom_bench.training.trainer import Trainer


def test_a_fork_changes_no_digit_even_if_it_is_killed_or_the_run_is_rewound():
    if not can_fork():
        pytest.skip("This process cannot fork safely.")
    specs = [spec("first_order", model="gru", steps=2, iterations=4)]
    alone, paired = Trainer(specs), PairedTrainer(specs)
    *_, second = paired.learners.values()
    start = paired.state_dict()
    paired.advance()
    paired.load_state_dict(start)
    for iteration in range(4):
        if iteration == 3:
            assert not second._update._replays, "So far, only the fork has updated it."
            paired.partner._process.kill()
        alone.advance()
        paired.advance()
        ours, plain = (flatten(each.state_dict()["tensors"]) for each in (paired, alone))
        assert all(map(torch.equal, ours, plain))
    assert paired.outcomes() == alone.outcomes() and paired.outcomes()[0].final


def test_an_error_in_the_fork_is_raised_by_the_trainer():
    specs = [spec("plain", steps=2)]
    paired = PairedTrainer(specs)
    first, second = paired.learners.values()
    first.learn, second.learn = lambda *_: {}, lambda *_: 1 / 0
    with pytest.raises(ZeroDivisionError):
        paired.advance()
