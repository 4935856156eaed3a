import subprocess
import sys
from pathlib import Path

import pytest

from tom_bench import UsageError, catalog
from tom_bench.catalog import summaries
from tom_bench.methods import BUILT_IN

SECOND = "\n\nclass Other(Guess):\n    name = 'other'\n"


def edit(old, new, path="guess.py"):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def digest():
    return catalog.describe(catalog.load_task("guess.py")).digest


def test_an_edited_file_is_loaded_again_and_an_unchanged_one_is_not(here):
    first = catalog.load_task("guess.py")
    assert catalog.load_task(str(here / "guess.py")) is first
    before = digest()
    edit("frames = 64", "frames = 32")
    assert catalog.load_task("guess.py").frames == 32
    assert digest() != before


def test_crlf_and_a_bom_are_no_edit(here):
    before = digest()
    Path("guess.py").write_bytes(b"\xef\xbb\xbf" + Path("guess.py").read_bytes().replace(b"\n", b"\r\n"))
    assert digest() == before


def test_a_module_beside_the_file_counts_as_part_of_it(here):
    Path("guess_budget.py").write_text("FRAMES = 11")
    edit("frames = 64", "from guess_budget import FRAMES as frames")
    before = digest()
    edit("11", "22", "guess_budget.py")
    assert catalog.load_task("guess.py").frames == 22
    assert digest() != before


def test_a_file_with_several_tasks_needs_a_name(here):
    Path("guess.py").write_text(Path("guess.py").read_text() + SECOND)
    with pytest.raises(UsageError, match=r"guess.py:guess or guess.py:other"):
        catalog.load_task("guess.py")
    other = catalog.load_task("guess.py:other")
    assert catalog.load_task(catalog.describe(other).source) is other


def test_a_built_in_name_cannot_be_taken(here):
    edit('name = "guess"', 'name = "physical_deception"')
    with pytest.raises(UsageError, match="like a built-in"):
        catalog.load_task("guess.py")


@pytest.mark.parametrize(("code", "kind"), [("frames = 1 / 0", "ZeroDivision"), ("frames = = 1", "Syntax")])
def test_a_file_that_raises_shows_its_own_line(here, code, kind):
    line = Path("guess.py").read_text().splitlines().index("    frames = 64") + 1
    edit("frames = 64", code)
    with pytest.raises(UsageError, match=rf"guess.py, line {line}: {kind}Error.*\n +{code}"):
        catalog.load_task("guess.py")


def test_an_installed_package_adds_tasks_but_replaces_none(here, monkeypatch, command):
    info = here / "site" / "games-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: games\nVersion: 1\n")
    entries = "guess = games:Guess\nphysical_deception = games:Guess\nbroken = broken_games:Task\n"
    (info / "entry_points.txt").write_text(f"[tom_bench.tasks]\n{entries}")
    Path("guess.py").rename("site/games.py")
    Path("site/broken_games.py").write_text("\nint('x')\n")
    monkeypatch.syspath_prepend(here / "site")
    described = catalog.describe(catalog.load_task("guess"))
    assert (described.source, described.bundled) == ("guess", False)
    assert catalog.describe(catalog.load_task("physical_deception")).bundled
    assert "Ignored: a built-in task has this name" in command("list")[1]
    with pytest.raises(UsageError, match=r"broken_games.py, line 2: ValueError"):
        catalog.load_task("broken")


def test_the_outlines_agree_with_the_classes():
    assert BUILT_IN.keys() < summaries.methods().keys()
    for found, load in ((summaries.tasks(), catalog.load_task), (summaries.methods(), catalog.load_method)):
        for name, outline in found.items():
            fields = load(name).Options.model_fields.items()
            assert outline.options == {
                key: (str(each.default), each.description or "") for key, each in fields
            }
            assert catalog.describe(load(name)).source == name


def test_list_imports_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "tom_bench", "list"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "task.capture_radius=0.05" in done.stdout
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "yaml" in imported
    assert not imported & {"torch", "numpy", "wandb"}
