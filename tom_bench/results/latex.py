"""Any text as LaTeX that compiles under pdfLaTeX, with no package for fonts or encodings."""

import re
import unicodedata

from tom_bench.results.names import readable_title
from tom_bench.text import printable

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi "
    "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SYMBOLS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{
        letter: f"$\\{name}$"
        for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)
    },
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After `\\` or a rule, a bare bracket or star would be read as that command's argument.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "–": "--",
    "▲": r"$\bigtriangleup$",
    "▼": r"$\bigtriangledown$",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
"""The command for each combining accent that LaTeX's default fonts have."""
_KNOWN = "ßøØłŁæÆœŒ—‘’“”…"


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii() or character in _KNOWN:
        return _SYMBOLS.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    # pdfLaTeX stops at a character that it does not know. Only XeLaTeX and LuaLaTeX define `\Umathcode`.
    return rf"\ifdefined\Umathcode{{{character}}}\else{{[U+{ord(character):04X}]}}\fi{{}}"


def latex_text(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", printable(text))))
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", escaped)


def latex_caption(title: str, text: str, label: str) -> str:
    """`label` is a file's name, which needs no escaping. It may be empty."""
    stop = "" if title.endswith("?") else "."
    caption = latex_text(f"{readable_title(title)}{stop} {text}".strip())
    return rf"\caption{{{caption}}}" + rf"\label{{{label}}}" * bool(label)
