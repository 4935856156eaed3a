"""The manual's reference to commands, settings, tasks and baselines, read from the code.

`benchmarks.publish` writes it into docs/reference/.
"""

import re
from collections.abc import Iterable

import typer

from tom_bench import catalog, cli
from tom_bench.catalog import files, summaries
from tom_bench.config import baselines, sweeps, yaml_files
from tom_bench.config.expansion import Expansion
from tom_bench.config.settings import BEST_RESPONSE, PPO, Settings
from tom_bench.config.team_keys import TeamKeys
from tom_bench.results.table import markdown_text
from tom_bench.text import spell


def prose(text: str) -> str:
    """One line of Markdown, in which only what stands between backticks is formatted."""
    parts = re.split(r"(`[^`]*`)", " ".join(text.split()))
    return "".join(part if place % 2 else markdown_text(part) for place, part in enumerate(parts))


def _code(value: object) -> str:
    return f"`{value}`" if str(value) else ""


def _table(columns: list[str], rows: Iterable[Iterable[str]]) -> str:
    """A table of cells that are Markdown already. It is empty if it has no rows."""
    lines = [f"| {' | '.join(row)} |\n" for row in (columns, ["---"] * len(columns), *rows)]
    return "".join(lines) if len(lines) > 2 else ""


def _joined(*parts: str) -> str:
    return "\n".join(part.rstrip("\n") + "\n" for part in parts if part)


def command_reference() -> str:
    root = typer.main.get_command(cli.app)
    parts = []
    for name, command in root.commands.items():  # type: ignore[attr-defined]
        context = typer.Context(command, info_name=name)
        records = [parameter.get_help_record(context) for parameter in command.params]
        # Typer adds an argument's Python type to its name.
        described = [(re.sub(" <.*>$", "", flag), text) for flag, text in filter(None, records)]
        arguments = [flag for flag, _ in described if not flag.startswith("-")]
        parts += [
            f"## {name}",
            f"```text\n{' '.join(['tom-bench', name, *arguments])}\n```",
            *map(prose, command.help.split("\n\n")),
            _table(["Argument", "Meaning"], ([_code(flag), prose(text)] for flag, text in described)),
        ]
    return _joined(*parts)


def _key_table(rows: Iterable[tuple[str, object, str]]) -> str:
    cells = ([_code(key), _code(default), prose(meaning)] for key, default, meaning in rows)
    return _table(["Key", "Default", "Meaning"], cells)


def key_reference(group: str) -> str:
    """The keys of the `sweep` as a whole, of its `teams`, or of a group such as `ppo`."""
    bare: dict[str, type[Settings]] = {"sweep": sweeps.Keys, "teams": TeamKeys}
    prefix, fields = "" if group in bare else f"{group}.", (bare | sweeps.FIXED_GROUPS)[group].model_fields
    return _key_table(
        (
            prefix + key,
            "" if field.is_required() or field.default in (None, []) else spell(field.default),
            text,
        )
        for key, field in fields.items()
        if (text := field.description)
    )


def _options(prefix: str, summary: summaries.Summary) -> str:
    return _key_table((f"{prefix}.{key}", *described) for key, described in summary.options.items())


def plugin_reference(kind: str) -> str:
    """Every bundled method, algorithm or model, with its options."""
    parts = []
    for name, summary in sorted(summaries.of(kind).items()):
        prefix = name if kind == "algorithm" else kind
        parts += [f"### {name}", prose(summary.summary).rstrip(".") + ".", _options(prefix, summary)]
    return _joined(*parts)


def task_reference() -> str:
    """Every bundled task, with the settings that a run of it gets by default."""
    parts = []
    for name, summary in sorted(summaries.tasks().items()):
        plain = sweeps.load(sweeps.DEFAULT, {"tasks": [name], "baselines": ["no_belief"], "seeds": 1})
        spec = Expansion(plain).records[0].spec
        settings = [f"`ppo.{key}={value}`" for key, value in spec.ppo if value != getattr(PPO(), key)]
        scores = [
            [team, _code(score.floor), _code(score.reference), _opponent(score.opponent)]
            for team, score in catalog.load_task(name).scores.items()
        ]
        parts += [
            f"## {name}",
            prose(summary.summary),
            f"This is version {spec.task.version} of the task. A run trains for {spec.frames:,} frames, with "
            f"`model={spec.model}`"
            + (f" and `schedule={spec.schedule}`." if len(spec.teams) > 1 else ".")
            + (f" Every baseline trains with {', '.join(settings)}." if settings else ""),
            _table(["Team", "Scores 0", "Scores 1", "Against"], scores),
            _options("task", summary),
        ]
    return _joined(*parts)


def _opponent(script: str | None) -> str:
    return "An opponent trained against it" if script == BEST_RESPONSE else _code(script or "") or "Nobody"


def baseline_reference() -> str:
    rows = []
    for name in files.bundled_yaml("baseline"):
        found = baselines.load(name)
        kind = " It is a diagnostic, and is never ranked." * found[0].diagnostic
        names = ", ".join(_code(each.name) for each in found)
        rows.append([names, prose(found[0].description).rstrip(".") + "." + kind])
    return _table(["Baseline", "What it is"], rows)


def sweep_reference() -> str:
    described = {name: yaml_files.read(path) for name, path in files.bundled_yaml("sweep").items()}
    rows = ([_code(name), prose(content.get("description", ""))] for name, content in described.items())
    return _table(["Sweep", "What it trains"], rows)


KINDS = (
    command_reference,
    key_reference,
    plugin_reference,
    task_reference,
    baseline_reference,
    sweep_reference,
)
