"""The report as one self-contained page, as Markdown, and as a file for each table and figure."""

import base64
from collections import Counter

from jinja2 import Environment, PackageLoader, StrictUndefined

from tom_bench.results.canvas import Plot
from tom_bench.results.contents import Chapter, Contents
from tom_bench.results.table import Table, markdown_text
from tom_bench.results.verdicts import Verdict

PAGE = "index.html"


def render(contents: Contents) -> dict[str, bytes]:
    """Every file, by its path in the report's folder."""
    files: dict[str, bytes] = {}
    for block in contents.blocks:
        if isinstance(block.content, Plot):
            files |= {
                f"figures/{block.name}.{suffix}": data for suffix, data in block.content.render().items()
            }
        else:
            forms = {"md": block.content.markdown(), "tex": block.content.latex(), "csv": block.content.csv()}
            files |= {f"tables/{block.name}.{suffix}": text.encode() for suffix, text in forms.items()}
    return files | {"report.md": _markdown(contents).encode(), PAGE: _page(contents, files).encode()}


def verdicts_markdown(verdicts: list[Verdict]) -> str:
    sentences = (filter(None, (each.comparison.question, each.claim, each.evidence)) for each in verdicts)
    return "".join(
        f"- **{verdict.outcome.capitalize()}.** {markdown_text(' '.join(words))}\n"
        for verdict, words in zip(verdicts, sentences, strict=True)
    )


def _chapter_markdown(chapter: Chapter) -> list[str]:
    parts = [f"## {markdown_text(chapter.title)}"] if chapter.blocks else []
    for block in chapter.blocks:
        title = markdown_text(block.content.title)
        if isinstance(block.content, Table):
            parts += [f"### {title}", block.content.markdown()]
        else:
            parts += [f"![{title}](figures/{block.name}.png)", markdown_text(block.content.caption)]
    return parts


def _markdown(contents: Contents) -> str:
    parts = [f"# tom-bench: {markdown_text(contents.title)}", contents.summary]
    parts += [f"> {markdown_text(notice)}" for notice in contents.notices]
    parts += _chapter_markdown(contents.opening)
    for title, verdicts in contents.verdicts.items():
        parts += [f"## Verdicts on {markdown_text(title)}", verdicts_markdown(verdicts)]
    parts += [part for chapter in contents.chapters for part in _chapter_markdown(chapter)]
    return "\n\n".join(part.rstrip() for part in parts) + "\n"


def _page(contents: Contents, files: dict[str, bytes]) -> str:
    templates = Environment(
        loader=PackageLoader("tom_bench.results", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    templates.tests["table"] = lambda content: isinstance(content, Table)
    tallies = {
        title: Counter(each.outcome for each in verdicts) for title, verdicts in contents.verdicts.items()
    }
    return templates.get_template("page.html").render(contents=contents, files=files, tallies=tallies)
