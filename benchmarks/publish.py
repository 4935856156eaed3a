"""Rewrite everything in the README and the docs that comes from the shipped results or from the code.

    python -m benchmarks.publish [PAGE ...]

Each generated block stands between a line `<!-- KIND ARGUMENTS -->` and a line `<!-- end -->`, on any page.
KIND is the name of a function in the `KINDS` of one of the modules below, and it returns the Markdown.
"""

import re
import sys
from pathlib import Path

from benchmarks import api_page, ladder_tables, reference_pages, result_tables
from benchmarks.result_tables import study as study

ROOT = Path(__file__).parent.parent
KINDS = {
    kind.__name__: kind
    for module in (result_tables, ladder_tables, reference_pages, api_page)
    for kind in module.KINDS
}
_BLOCK = re.compile(r"^<!-- (?!end )(.+) -->\n((?:(?!<!-- ).*\n)*)(<!-- end -->)?", re.MULTILINE)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if _BLOCK.search(page.read_text(encoding="utf-8"))
]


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


def main() -> None:
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        old = page.read_text(encoding="utf-8")
        if (new := regenerated(old)) != old:
            page.write_text(new, encoding="utf-8")
            print(f"Rewrote {page.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
