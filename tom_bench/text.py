"""Numbers, values and users' names, as they appear in messages."""

import json
from typing import Any


def counted(number: int, noun: str, plural: str = "s") -> str:
    return f"{number:,} {noun}{plural * (number != 1)}"


def spell(value: Any) -> str:
    """A value as one would type it after `KEY=`."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)


def printable(text: str) -> str:
    """One line, with nothing that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text)


def escaped(text: str) -> str:
    """Every line kept, with whatever else a terminal would act on spelt out."""
    return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text)


def show(text: str) -> None:
    print(escaped(text), flush=True)
