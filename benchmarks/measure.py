"""Running one command, and measuring its time and memory."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
Sample = dict[str, float]


class Failed(Exception):
    """The command ended with an error, or ran out of time, as JAX sometimes does on two cores."""


def resident_mb(pid: int) -> float:
    """Of a process and its descendants, with shared pages counted once."""
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        return sum(each.memory_full_info().pss for each in [parent, *parent.children(recursive=True)]) / 1e6
    return 0


def measure(command: Sequence[object], timeout: float, cwd: Path, variables: Mapping[str, object]) -> Sample:
    """Its `seconds` and `peak_mb`, and the numbers in the last line of JSON that it printed, if any."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    # Every side chooses its own threads.
    environment.pop("OMP_NUM_THREADS", None)
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0.0
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, env=environment, stdout=output, stderr=output, process_group=0
        )
        try:
            while process.poll() is None:
                if time.perf_counter() - start > timeout:
                    raise Failed(f"no end within {timeout:g} s")
                peak = max(peak, resident_mb(process.pid))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(2)  # Reading the page tables holds the process up, so it is done seldom.
            seconds = time.perf_counter() - start
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        lines = output.read().splitlines()
    if process.returncode:
        raise Failed("\n".join(lines[-15:]) or f"status {process.returncode}")
    printed = next((json.loads(line) for line in reversed(lines) if line.startswith('{"')), {})
    kept = {
        name: printed[name] for name in ("frames_per_s", "startup_s", "kflop_per_frame") if name in printed
    }
    return kept | {"seconds": round(seconds, 2), "peak_mb": round(peak)}
