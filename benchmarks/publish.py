"""Rewrite everything in the README and the docs that comes from the shipped results or from the code.

    python -m benchmarks.publish [PAGE ...]

Each generated block stands between a line `<!-- KIND ARGUMENTS -->` and a line `<!-- end -->`, on any page.
KIND is the name of a function in the `KINDS` of one of the modules below, and it returns the Markdown.

A figure is drawn for each link to `images/generated/NAME-ARGUMENTS.svg`, such as `picture-ladder.svg`.
NAME is one of `result_tables.FIGURES`.
"""

import re
import sys
from pathlib import Path

from benchmarks import api_page, ladder_tables, reference_pages, result_tables, speed_tables

ROOT = Path(__file__).parent.parent
KINDS = {
    kind.__name__: kind
    for module in (result_tables, ladder_tables, reference_pages, api_page, speed_tables)
    for kind in module.KINDS
}
GENERATED = ROOT / "docs/images/generated"
_BLOCK = re.compile(r"^<!-- (?!end )(.+) -->\n((?:(?!<!-- ).*\n)*)(<!-- end -->)?", re.MULTILINE)
_EVERY_PAGE = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
_TEXTS = {page: page.read_text(encoding="utf-8") for page in _EVERY_PAGE}
PAGES = [page for page, text in _TEXTS.items() if _BLOCK.search(text)]


def regenerated(text: str) -> str:
    def block(match: re.Match) -> str:
        kind, *arguments = match[1].split()
        if kind not in KINDS or not match[3]:
            raise ValueError(f"A block starts with one of {', '.join(KINDS)}, and needs `<!-- end -->`.")
        return f"<!-- {match[1]} -->\n{KINDS[kind](*arguments)}<!-- end -->"

    def named(match: re.Match) -> str:
        try:
            return block(match)
        except Exception as error:
            error.add_note(f"In the block <!-- {match[1]} -->")
            raise

    return _BLOCK.sub(named, text)


def figures() -> dict[Path, str]:
    """The content of every generated figure that some page shows."""
    names = {name for text in _TEXTS.values() for name in re.findall(r"images/generated/([\w-]+)\.svg", text)}
    return {GENERATED / f"{name}.svg": result_tables.figure(*name.split("-")) for name in sorted(names)}


def main() -> None:
    pages = [Path(name).resolve() for name in sys.argv[1:]] or PAGES
    files = {page: regenerated(page.read_text(encoding="utf-8")) for page in pages} | figures()
    GENERATED.mkdir(exist_ok=True)
    for unused in set(GENERATED.glob("*.svg")) - files.keys():
        unused.unlink()
    for path, content in files.items():
        if not path.exists() or path.read_text(encoding="utf-8") != content:
            path.write_text(content, encoding="utf-8")
            print(f"Rewrote {path.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
