"""Running benchmark scripts, and adding their peak memory to the JSON that they print."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parent.parent
OURS = [sys.executable, "-m", "benchmarks.ours"]


def resident_mb(pid: int) -> float:
    """Of a process and its descendants, with shared pages counted once."""
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        own = sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1e3
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return own + sum(resident_mb(int(child)) for child in children)
    return 0


def measure(command: list[str], timeout: float = 600) -> dict | None:
    """None if it ran out of time: JAX sometimes hangs on two cores."""
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=output, start_new_session=True)
        deadline, peak = time.monotonic() + timeout, 0.0
        try:
            while process.poll() is None and time.monotonic() < deadline:
                peak = max(peak, resident_mb(process.pid))
                time.sleep(2)  # Reading the page tables holds the process up.
        finally:
            if timed_out := process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if timed_out:
            return None
        output.seek(0)
        text = output.read()
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{text[-2000:]}")
    return json.loads([line for line in text.splitlines() if line.startswith("{")][-1]) | {
        "peak_mb": round(peak)
    }


def print_table(
    columns: list[str], cases: list[list[str]], command: Callable, cells: Callable, jobs: int
) -> None:
    """A row for each case: its keys, the `cells` of what its `command` measures, and its peak memory."""
    print(f"| Settings | {' | '.join(columns)} | Peak MB |\n| --- " + "| ---: " * (len(columns) + 1) + "|")
    with ThreadPoolExecutor(jobs) as pool:
        for case, row in zip(cases, pool.map(measure, map(command, cases)), strict=True):
            name = re.sub(r"/\S+/", "", " ".join(case))
            numbers = [f"{cell:,}" for cell in [*cells(row), row["peak_mb"]]] if row else ["timed out"]
            print(f"| `{name}` | {' | '.join(numbers)} |", flush=True)
