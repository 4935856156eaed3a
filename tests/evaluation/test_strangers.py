"""The shipped pool of strangers."""

import shutil

import pytest

import tom_bench
from tests.evaluation import stored
from tests.evaluation.stored import analyses
from tom_bench import UsageError
from tom_bench.evaluation.analysis import analyse
from tom_bench.results import reference
from tom_bench.store.folder import Store


def spec(seed, baseline="no_belief"):
    return stored.spec("plain", baseline=baseline, task="cat_or_dog", seed=seed, final=64)


@pytest.fixture
def pool(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "SHIPPED", tmp_path / "shipped")
    for seed in range(3):
        stored.store(reference.SHIPPED / reference.POOL_SWEEP, spec(seed))
    return shutil.copytree(reference.SHIPPED / reference.POOL_SWEEP, tmp_path / "copy")


def test_a_shipped_run_meets_the_others_and_never_itself(pool):
    assert analyse(pool) == []
    for (_, seed), each in analyses(pool).items():
        assert each.stranger_returns.keys() == {0, 1, 2} - {seed}
        assert each.with_shipped_strangers == each.with_strangers != {}


def test_nor_does_it_when_it_is_scored_under_another_seed(pool, tmp_path, monkeypatch):
    met = []
    monkeypatch.setattr(
        "tom_bench.evaluation.strangers.beside", lambda *given: met.extend(given[2]) or {0: 0}
    )
    monkeypatch.setattr("tom_bench.evaluation.score._report", lambda *_: None)
    tom_bench.score("cat_or_dog", Store(pool).folder(spec(2)), name="copy", out=tmp_path / "out", episodes=8)
    assert [member.spec.seed for member in met] == [1]


@pytest.mark.parametrize("key", ["partners", "start", "fixed"])
def test_no_training_may_use_the_pool(pool, tmp_path, key):
    settings = {"tasks": ["cat_or_dog"], "baselines": ["no_belief"], key: str(Store(pool).folder(spec(1)))}
    with pytest.raises(UsageError, match="seed 1 of the shipped pool"):
        tom_bench.run("quick", settings, tmp_path / "out", dry_run=True)


def test_other_seeds_may_be_partners(pool, tmp_path):
    partner = stored.store(tmp_path / "own", spec(1000))
    settings = {"tasks": ["cat_or_dog"], "baselines": ["no_belief"], "partners": str(partner)}
    assert tom_bench.run("quick", settings, tmp_path / "out", dry_run=True) is None
