import hashlib
import sys
from pathlib import Path
from types import ModuleType

import pytest

from tom_bench import UsageError, catalog

METHOD = """
from tom_bench import Method
{top}

class Idea(Method):
    name = "idea"

    @staticmethod
    def bonus():
        {inside}
        return {value}
"""
FORMS = {
    "submodule": ("from utils.deep.bonus import BONUS", "", "BONUS"),
    "dotted": ("import utils.deep.bonus", "", "utils.deep.bonus.BONUS"),
    "renamed": ("import utils.deep.bonus as b", "", "b.BONUS"),
    "module_by_from": ("from utils.deep import bonus as b", "", "b.BONUS"),
    "relative": ("from utils.relay import BONUS", "", "BONUS"),
    "relative_from_the_file": ("from .utils.relay import BONUS", "", "BONUS"),
    "through_a_neighbour": ("from neighbour import BONUS", "", "BONUS"),
    "star": ("from utils.deep import *\nb = bonus", "", "b.BONUS"),
    "lazy": ("", "from utils.deep.bonus import BONUS", "BONUS"),
    "by_name": ("import importlib\nb = importlib.import_module('utils.deep.' + 'bonus')", "", "b.BONUS"),
}


def project(folder, form, bonus=1):
    top, inside, value = FORMS[form]
    files = {
        "idea.py": METHOD.format(top=top, inside=inside, value=value),
        "neighbour.py": "from utils.deep.bonus import BONUS",
        "utils/relay.py": "from .deep.step import BONUS",
        "utils/unrelated.py": "",
        "utils/deep/__init__.py": "__all__ = ['bonus']",
        "utils/deep/step.py": "from ..deep import bonus\nBONUS = bonus.BONUS",
        "utils/deep/bonus.py": f"BONUS = {bonus}",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return str(folder / "idea.py")


def described(source):
    return catalog.describe(catalog.load_method(source))


@pytest.mark.parametrize("form", FORMS)
def test_an_edit_to_an_imported_package_is_noticed_and_loaded(tmp_path, form):
    source = project(tmp_path, form)
    before = described(source)
    assert catalog.load_method(source).bonus() == 1
    (tmp_path / "utils/unrelated.py").write_text("x = 1")
    assert described(source) == before
    (tmp_path / "utils/deep/bonus.py").write_text("BONUS = 2")
    assert catalog.load_method(source).bonus() == 2
    assert not before.same_code(described(source))


@pytest.mark.parametrize("form", ["submodule", "lazy", "by_name"])
def test_each_folder_has_its_own_utils_and_the_callers_is_left_alone(tmp_path, monkeypatch, form):
    callers = ModuleType("utils")
    monkeypatch.setitem(sys.modules, "utils", callers)
    sources = [project(tmp_path / name, form, bonus) for name, bonus in (("a", 1), ("b", 2), ("copy", 1))]
    assert [method.bonus() for method in list(map(catalog.load_method, sources))] == [1, 2, 1]
    first, other, copy = (described(source).digest for source in sources)
    assert first == copy != other
    assert sys.modules["utils"] is callers


def test_hashes_from_format_1_still_match(tmp_path):
    def format_1(*names):
        return hashlib.sha256("\0".join((tmp_path / name).read_text() for name in names).encode()).hexdigest()

    now = described(project(tmp_path, "through_a_neighbour"))
    assert now.model_copy(update={"digest": format_1("idea.py", "neighbour.py")}).same_code(now)
    (tmp_path / "neighbour.py").write_text("BONUS = 1")
    assert described(now.source).digest == format_1("idea.py", "neighbour.py")


def test_a_folder_does_not_hide_an_installed_package(tmp_path):
    source = project(tmp_path, "submodule")
    Path(source).write_text("import json, torch\nassert json.dumps and torch.nn\n" + Path(source).read_text())
    before = described(source)
    for name in ("json", "torch", "tom_bench"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise RuntimeError")
    copy = tmp_path / "copy.py"
    copy.write_text(Path(source).read_text())
    assert described(str(copy)).digest == before.digest


def test_an_error_in_a_package_shows_its_line(tmp_path):
    source = project(tmp_path, "relative", "1 / 0")
    for _ in range(2):
        with pytest.raises(UsageError, match=r"bonus.py, line 1: ZeroDivisionError"):
            catalog.load_method(source)


def test_a_files_kind_is_told_from_its_classes(here):
    source = project(here, "submodule")
    assert [catalog.kind_of_file(each) for each in ("guess.py", source, "plain")] == [
        "task",
        "method",
        "method",
    ]
    with pytest.raises(UsageError, match="defines no task, method, algorithm or model"):
        catalog.kind_of_file("neighbour.py")
