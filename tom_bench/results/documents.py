"""The report as one self-contained page, as Markdown, and as a file for each table and figure."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

from tom_bench.results.contents import Block, Contents
from tom_bench.results.drawing import Plot
from tom_bench.results.latex import latex_caption
from tom_bench.results.names import readable
from tom_bench.results.overview_figure import row_note, shade_of
from tom_bench.results.table import MARKS, Table, markdown_text
from tom_bench.results.verdicts import Verdict

PAGE = "index.html"
_FIGURE = r"""%% Needs \usepackage{adjustbox,graphicx}
\begin{figure}
\centering
\adjincludegraphics[max width=\linewidth,max height=0.85\textheight]{figures/%s.pdf}
%s
\end{figure}
"""


def block_files(blocks: list[Block]) -> dict[str, bytes]:
    """Each table and figure in each of its forms, by its path in the report's folder."""
    files: dict[str, bytes] = {}
    for block in blocks:
        if isinstance(block.content, Plot):
            caption = latex_caption(block.content.title, block.content.caption, f"fig:{block.name}")
            drawn = block.content.render() | {"tex": (_FIGURE % (block.name, caption)).encode()}
            files |= {f"figures/{block.name}.{suffix}": data for suffix, data in drawn.items()}
        else:
            forms = {
                "md": block.content.markdown(),
                "tex": block.content.latex(f"tab:{block.name}"),
                "csv": block.content.csv(),
            }
            files |= {f"tables/{block.name}.{suffix}": text.encode() for suffix, text in forms.items()}
    return files


def render(contents: Contents) -> dict[str, bytes]:
    """Every file, by its path in the report's folder."""
    files = block_files(contents.blocks)
    every = [verdict for found in contents.verdicts.values() for verdict in found]
    anchors = {id(verdict): f"verdict-{index}" for index, verdict in enumerate(every, 1)}
    html = page("report.html", contents=contents, files=files, anchor=lambda verdict: anchors[id(verdict)])
    return files | {"report.md": _markdown(contents).encode(), PAGE: html}


def verdicts_markdown(verdicts: list[Verdict]) -> str:
    sentences = (filter(None, (each.comparison.question, each.claim, each.evidence)) for each in verdicts)
    return "".join(
        f"- **{verdict.outcome.capitalize()}.** {markdown_text(' '.join(words))}\n"
        for verdict, words in zip(verdicts, sentences, strict=True)
    )


def _block_markdown(block: Block) -> list[str]:
    title = markdown_text(block.content.title)
    if isinstance(block.content, Table):
        return [f"### {title}", block.content.markdown()]
    return [f"![{title}](figures/{block.name}.png)", markdown_text(block.content.caption)]


def _markdown(contents: Contents) -> str:
    parts = [f"# tom-bench: {markdown_text(contents.title)}", contents.summary]
    parts += _block_markdown(contents.blocks[0]) if contents.overview else []
    parts += [contents.tally, *(f"> {markdown_text(notice)}" for notice in contents.notices)]
    for chapter in contents.chapters:
        parts += [f"## {markdown_text(chapter.title)}", verdicts_markdown(chapter.verdicts)]
        parts += [part for block in chapter.blocks for part in _block_markdown(block)]
    return "\n\n".join(part.rstrip() for part in parts if part) + "\n"


def page(template: str, **values: object) -> bytes:
    """One of the pages in `templates/`."""
    templates = Environment(
        loader=PackageLoader("tom_bench.results"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    templates.filters |= {"readable": readable, "shade_in": shade_of, "row_note": row_note}
    templates.tests["table"] = lambda content: isinstance(content, Table)
    return templates.get_template(template).render(marks=MARKS, **values).encode()
