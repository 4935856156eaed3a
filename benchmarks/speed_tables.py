"""The tables of docs/performance.md, from the timings that `benchmarks.speed` has stored."""

import json
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from benchmarks.rows import ALONE, COMPARED, Row, Training

TIMINGS = Path(__file__).with_name("timings.jsonl")
LATEST = 5
"""Of a row's sittings on one machine, this many count."""


def speed_of(sample: dict[str, float]) -> float:
    return sample.get("frames_per_s") or 1 / sample["seconds"]


def _sittings(device: str, rows: Iterable[str]) -> dict[str, dict[str, list[dict]]]:
    """By hardware, then by row."""
    found: dict[str, dict[str, list[dict]]] = {}
    for timing in map(json.loads, TIMINGS.read_text(encoding="utf-8").splitlines()):
        if timing["device"] == device and timing["row"] in rows:
            kept = found.setdefault(timing["hardware"], {}).setdefault(timing["row"], [])
            kept[:] = [*kept, timing][-LATEST:]
    return found


def _figure(row: Row, samples: list[dict[str, float]], spread: bool = False) -> str:
    key, form, unit = ("seconds", ",.1f", "s")
    if isinstance(row.ours, Training):
        key, form, unit = "frames_per_s", ",.0f", "frames/s"
    values = [float(f"{sample[key]:.3g}") for sample in samples]
    return f"{median(values):{form}} {unit}" + (_range(values, form) if spread else "")


def _range(values: list[float], form: str) -> str:
    return f" ({min(values):{form}} to {max(values):{form}})" if len(values) > 1 else ""


def _table(caption: str, columns: list[str], rows: list[list[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return f"{caption}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _compared(row: Row, timings: list[dict]) -> list[str]:
    if not timings:
        return [row.title, "unmeasured", row.against, "", f"{row.aim}x" if row.aim else "", "0"]
    ratios = [speed_of(each["ours"]) / speed_of(each["rival"]) for each in timings]
    ours, theirs = (_figure(row, [each[side] for each in timings]) for side in ("ours", "rival"))
    aim = f"{row.aim}x, {'met' if median(ratios) >= row.aim else 'missed'}" if row.aim else ""
    ratio = f"{median(ratios):.2f}x{_range(ratios, '.2f')}"
    return [row.title, ours, f"{row.against}: {theirs}", ratio, aim, str(len(timings))]


def speed_beside_rivals(device: str) -> str:
    columns = ["Workload", "tom-bench", "Rival", "Our speed over theirs", "Aim", "Sittings"]
    tables = [
        _table(
            f"{hardware}:", columns, [_compared(row, rows.get(name, [])) for name, row in COMPARED.items()]
        )
        for hardware, rows in _sittings(device, COMPARED).items()
    ]
    return "\n".join(tables) or "Every row is unmeasured on this kind of device.\n"


def _alone(row: Row, timings: list[dict]) -> list[str]:
    samples, arithmetic = [each["ours"] for each in timings], ""
    if isinstance(row.ours, Training):
        arithmetic = f"{median(each['frames_per_s'] * each['kflop_per_frame'] / 1e6 for each in samples):.0f}"
    memory = f"{median(each['peak_mb'] for each in samples):,.0f}"
    return [row.title, _figure(row, samples, spread=True), arithmetic, memory, str(len(timings))]


def speed_alone(device: str) -> str:
    columns = ["Workload", "Speed or time", "GFLOP/s", "Peak MB", "Sittings"]
    tables = [
        _table(
            f"{hardware}:", columns, [_alone(row, rows[name]) for name, row in ALONE.items() if name in rows]
        )
        for hardware, rows in _sittings(device, ALONE).items()
    ]
    return "\n".join(tables) or "These rows are unmeasured.\n"


KINDS = speed_beside_rivals, speed_alone
