import shutil
import sys

import pytest

from tests.evaluation import stored
from tom_bench import cli
from tom_bench.evaluation.analysis import analyse
from tom_bench.results import reference


@pytest.fixture(autouse=True, scope="module")
def nothing_shipped(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reference, "SHIPPED", tmp_path_factory.mktemp("shipped"))
        yield


@pytest.fixture(scope="session")
def _analysed(tmp_path_factory):
    root = tmp_path_factory.mktemp("analysed")
    for method in ("first_order", "second_order"):
        for seed in range(3):
            stored.store(root, stored.spec(method, seed=seed, **stored.SHORT))
    assert analyse(root, "cpu", ["crossplay"]) == []
    return root


@pytest.fixture
def analysed(_analysed, tmp_path):
    """Two baselines and three seeds on a short physical_deception, with cross-play."""
    return shutil.copytree(_analysed, tmp_path / "results")


@pytest.fixture
def command(capsys, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tom-bench", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, "".join(capsys.readouterr())

    return run
