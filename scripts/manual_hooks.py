"""MkDocs hooks that let a page link to any file of the repository, as it does when read in a checkout.

Each such file becomes a page of the manual, under `source/`. A link to a missing file is left as it is,
so the strict build reports it.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parent.parent
_CODE_OR_LINK = re.compile(
    r"^(`{3,}).*?^\1$|(?<=\]\()(?P<target>[^)#:\s]+)(?=[)#])", re.MULTILINE | re.DOTALL
)
_COMMENT = re.compile(r"^<!-- .* -->$", re.MULTILINE)
_PROJECT_PAGES = ["CHANGELOG.md", "CONTRIBUTING.md"]
_origins: dict[str, str] = {}
"""For each page under `source/`, the path of its file in the repository."""


def _page_of(path: str) -> str:
    """Where a file of the repository is in the manual."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    # MkDocs leaves out names that start with a dot, and takes a README for its folder's index.
    return f"source/{path.lstrip('.').removesuffix('.md').lower()}.md"


def _linked_file(match: re.Match, origin: str) -> str | None:
    if not match["target"]:
        return None
    path = posixpath.normpath(posixpath.join(posixpath.dirname(origin), match["target"]))
    return path if not path.startswith(("../", "/")) and (ROOT / path).is_file() else None


def _markdown_of(path: str) -> str:
    text = (ROOT / path).read_text(encoding="utf-8")
    if path.endswith(".md"):
        return text
    return f"---\nsearch: {{exclude: true}}\n---\n# `{path}`\n\n`````{Path(path).suffix[1:]}\n{text}\n`````\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pending = [f"docs/{file.src_uri}" for file in files.documentation_pages()] + _PROJECT_PAGES
    seen = set(pending)
    while pending:
        path = pending.pop()
        text = _markdown_of(path)
        if not path.startswith("docs/"):
            _origins[_page_of(path)] = path
            files.append(File.generated(config, _page_of(path), content=text))
        linked = {_linked_file(match, path) for match in _CODE_OR_LINK.finditer(text)}
        found = {each for each in linked if each and not each.startswith("docs/")} - seen
        pending += sorted(found)
        seen |= found
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    here = page.file.src_uri
    origin = _origins.get(here, f"docs/{here}")

    def redirected(match: re.Match) -> str:
        path = _linked_file(match, origin)
        return posixpath.relpath(_page_of(path), posixpath.dirname(here) or ".") if path else match[0]

    # Python-Markdown would take the comment that ends a generated table for one more row.
    return _CODE_OR_LINK.sub(redirected, _COMMENT.sub("", markdown))
