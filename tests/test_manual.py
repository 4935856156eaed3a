"""The generated blocks of the docs, and the manual that MkDocs builds from them."""

import re
import shutil
import subprocess
import sys

import pytest

from benchmarks import publish
from benchmarks.publish import ROOT, regenerated


def test_only_the_blocks_of_a_page_are_rewritten(monkeypatch):
    monkeypatch.setitem(publish.KINDS, "echo", lambda *words: "\\1 " + " ".join(words) + "\n")
    page = "Before\n<!-- echo a b -->\nold\n\nlines\n<!-- end -->\nBetween\n<!-- echo -->\n<!-- end -->\n"
    assert regenerated(page) == (
        "Before\n<!-- echo a b -->\n\\1 a b\n<!-- end -->\nBetween\n<!-- echo -->\n\\1 \n<!-- end -->\n"
    )
    # Without its end, the first block would swallow the prose up to the end of the second.
    for broken in (page.replace("<!-- end -->\n", "", 1), page.replace("echo a", "ehco a")):
        with pytest.raises(ValueError, match="A block starts with"):
            regenerated(broken)


def test_the_figures_agree_with_the_shipped_results():
    stored = {path: path.read_text(encoding="utf-8") for path in publish.GENERATED.glob("*.svg")}
    assert stored and stored == publish.figures(), "Run: python -m benchmarks.publish"


def build(config, site):
    command = [sys.executable, "-m", "mkdocs", "build", "--config-file", config, "--site-dir", site]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_manual_builds_and_loads_nothing_from_other_hosts(tmp_path):
    built = build(ROOT / "mkdocs.yml", tmp_path)
    assert built.returncode == 0, built.stderr
    assert "OBSERVATION" in (tmp_path / "source/tom_bench/keys.py.html").read_text(encoding="utf-8")
    for page in tmp_path.rglob("*.html"):
        html = page.read_text(encoding="utf-8")
        assert not re.findall(r"<(?:link|script|img|iframe)\b[^>]*=\"(?:https?:)?//[^>]*", html), page
        assert "<p>| " not in html, f"{page} has a table that was taken for a paragraph"


def test_the_build_refuses_links_to_missing_files_and_headings(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "docs").mkdir()
    config = (ROOT / "mkdocs.yml").read_text(encoding="utf-8").partition("\nnav:")[0]
    files = {"mkdocs.yml": config, "CHANGELOG.md": "# A", "CONTRIBUTING.md": "[a](lost.py)", "here.py": ""}
    files["docs/index.md"] = "[a](../here.py) [b](../gone.py) [c](../CHANGELOG.md#a) [d](../CHANGELOG.md#b)"
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    built = build(tmp_path / "mkdocs.yml", tmp_path / "site")
    assert built.returncode != 0
    broken = re.findall(r"WARNING .* contains a link '([^']+)'", built.stderr)
    assert sorted(broken) == ["../gone.py", "lost.py", "source/changelog.md#b"]
