"""Names within W&B's limits, most of which wandb does not check offline."""

import os
import re
from dataclasses import dataclass
from typing import Self

from tom_bench.errors import UsageError
from tom_bench.store.identity import digest
from tom_bench.text import printable

NAME_LIMIT, TAG_LIMIT = 128, 64


def fit(name: str, limit: int = NAME_LIMIT) -> str:
    """`name` on one line and in `limit` bytes. Different names stay different."""
    if name.isprintable() and len(name.encode()) <= limit:
        return name
    return printable(name).encode()[: limit - 9].decode(errors="ignore") + "~" + digest(name)[:8]


@dataclass(frozen=True)
class Target:
    """Where runs go. Without an entity, W&B uses the account's default."""

    entity: str | None
    project: str

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = [part.strip() for part in text.split("/")]
        if len(parts) > 2 or not all(parts) or re.search(r"[\\#?%:]", text) or not text.isprintable():
            raise UsageError(
                f"{text!r} is not a W&B project. Write PROJECT or ENTITY/PROJECT, without any of \\ # ? % :"
            )
        if max(map(len, parts)) > NAME_LIMIT:
            raise UsageError(f"The name of a W&B project or entity has at most {NAME_LIMIT} characters.")
        return cls(parts[0] if len(parts) == 2 else None, parts[-1])

    @classmethod
    def default(cls) -> Self:
        return cls.parse(os.environ.get("WANDB_PROJECT") or "tom-bench")

    def __str__(self) -> str:
        return f"{self.entity}/{self.project}" if self.entity else self.project
