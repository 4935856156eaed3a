"""`tom-bench list`: what is bundled or installed, and the keys that change it."""

import textwrap
from collections.abc import Iterator

from tom_bench.catalog import files, summaries
from tom_bench.catalog.plugins import installed_tasks
from tom_bench.config import baselines, yaml_files
from tom_bench.config.settings import Settings
from tom_bench.config.sweeps import FIXED_GROUPS, Keys
from tom_bench.config.team_keys import TeamKeys
from tom_bench.text import spell


def _row(name: str, text: object, indent: int = 2) -> str:
    return f"{' ' * indent + name:<37} {text}".rstrip()


def _tasks() -> Iterator[str]:
    for name, task in summaries.tasks().items():
        yield _row(name, task.summary)
        for key, (default, description) in task.options.items():
            yield _row(f"task.{key}={default}", description, 4)
    for name, entry in installed_tasks().items():
        ignored = " Ignored: a built-in task has this name." if name in summaries.tasks() else ""
        yield _row(name, f"Installed, from {entry.value}.{ignored}")


def _baselines() -> Iterator[str]:
    for name in files.bundled_yaml("baseline"):
        found = baselines.load(name)
        yield _row(name + ("[_good|_adversary]" if len(found) > 1 else ""), found[0].description)


def _method_options() -> Iterator[str]:
    owners: dict[tuple[str, str, str], list[str]] = {}
    for name, method in summaries.methods().items():
        for key, (default, description) in method.options.items():
            owners.setdefault((key, default, description), []).append(name)
    for (key, default, description), names in sorted(owners.items()):
        yield _row(f"method.{key}={default}", description)
        yield textwrap.fill(
            f"in {', '.join(names)}", 120, initial_indent=" " * 40, subsequent_indent=" " * 40
        )


def _with_options(kind: str) -> Iterator[str]:
    for name, each in summaries.of(kind).items():
        yield _row(name, each.summary)
        for key, (default, description) in each.options.items():
            yield _row(f"{name if kind == 'algorithm' else kind}.{key}={default}", description, 4)


def _sweeps() -> Iterator[str]:
    for name, path in files.bundled_yaml("sweep").items():
        yield _row(name, yaml_files.read(path).get("description", ""))


def _keys() -> Iterator[str]:
    groups: list[tuple[str, type[Settings]]] = [("", Keys), ("", TeamKeys)]
    for prefix, kind in groups + [(f"{name}.", kind) for name, kind in FIXED_GROUPS.items()]:
        for key, field in kind.model_fields.items():
            if field.description:
                unset = field.is_required() or field.default in (None, [])
                yield _row(prefix + key + ("" if unset else f"={spell(field.default)}"), field.description)


def listing() -> str:
    parts = {
        "Tasks": _tasks(),
        "Baselines": _baselines(),
        "Options of the baselines' methods": _method_options(),
        "Algorithms": _with_options("algorithm"),
        "Models": _with_options("model"),
        "Sweeps": _sweeps(),
        "Keys (good.KEY and adversary.KEY set one team)": _keys(),
    }
    return "\n\n".join("\n".join([title, *rows]) for title, rows in parts.items())
