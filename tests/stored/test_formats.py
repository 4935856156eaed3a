"""Folders as each released format wrote them: one finished run, and one checkpoint. Never edit them."""

import shutil
from pathlib import Path

import pytest

import tom_bench
from tom_bench.launch.checkpoints import Checkpoints
from tom_bench.store.folder import Store
from tom_bench.training.trainer import Trainer


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format_*")), ids=lambda path: path.name)
def store(request, tmp_path):
    return Store(shutil.copytree(request.param, tmp_path / "results"))


def test_results_and_weights_open(store):
    rows = tom_bench.load_results(store.root)
    assert list(rows.status) == ["finished", "finished", "unfinished", "unfinished"]
    played = tom_bench.play("physical_deception", store.root / rows.folder[0], episodes=4)
    assert list(played["return"].values()) == pytest.approx(list(rows["return"][:2]), abs=1e-3)
    assert store.runs()[0].analysis.scaled.keys() == {"good", "adversary"}


def test_a_checkpoint_resumes_as_if_it_had_never_stopped(store):
    specs = [store.runs()[1].record.spec]
    resumed, whole = Trainer(specs), Trainer(specs)
    (latest,) = store.checkpoints.glob("*/latest.pt")
    resumed.load_state_dict(Checkpoints(latest.parent).load(pytest.fail))
    assert resumed.iteration == 2
    for trainer in (resumed, whole):
        while not trainer.finished:
            trainer.advance()
    assert resumed.outcomes()[0].final == pytest.approx(whole.outcomes()[0].final, abs=1e-3)
