"""The speed benchmark's bookkeeping. Nothing here times the product."""

import json
import sys

import pytest

from benchmarks import publish, speed, speed_tables
from benchmarks.measure import ROOT, Failed, measure
from benchmarks.rows import JAXMARL, OURS


def test_the_page_agrees_with_the_stored_timings():
    text = (ROOT / "docs/performance.md").read_text(encoding="utf-8")
    assert "<!-- speed_beside_rivals cpu -->" in text
    assert publish.regenerated(text) == text, "Run: python -m benchmarks.publish"


def test_a_command_that_hangs_is_ended():
    with pytest.raises(Failed, match="no end"):
        measure([sys.executable, "-c", "import time; time.sleep(600)"], 0, ROOT, {})


def test_a_failed_peer_loses_only_its_own_rows_and_the_table_has_the_median_ratio(tmp_path, monkeypatch):
    def train(_, case):
        if case.who == JAXMARL and ("gru" in case.arguments or "seeds=4" in case.arguments):
            raise Failed("hung")
        return {"frames_per_s": ours if case.who == OURS else 1000}

    monkeypatch.setattr(speed.Sitting, "_train", train)
    monkeypatch.setattr("psutil.cpu_percent", lambda _: 0)
    monkeypatch.setattr(speed_tables, "TIMINGS", timings := tmp_path / "timings.jsonl")
    for ours in (1500, 4000, 1900):  # noqa: B007
        assert speed.hold(speed.Sitting(tmp_path, None), ["gru_one", "mlp_four"], timings) == ["gru_one"]
    assert [json.loads(line)["row"] for line in timings.read_text().splitlines()] == ["mlp_four"] * 3
    table = speed_tables.speed_beside_rivals("cpu")
    assert "| 1,900 frames/s | JaxMARL: 1,000 frames/s | 1.90x (1.50 to 4.00) | 2x, missed | 3 |" in table
    assert "| GRU, one seed | unmeasured |" in table
    assert "unmeasured" in speed_tables.speed_beside_rivals("cuda")


def test_nothing_is_stored_from_a_busy_machine(tmp_path, monkeypatch):
    monkeypatch.setattr("psutil.cpu_percent", lambda _: 60)
    assert speed.hold(speed.Sitting(tmp_path, None), ["mlp_one"], tmp_path / "timings.jsonl") == ["mlp_one"]
    assert not (tmp_path / "timings.jsonl").exists()
