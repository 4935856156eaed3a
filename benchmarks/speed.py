"""One sitting of the speed benchmarks. It adds what it measures to benchmarks/timings.jsonl.

    python -m benchmarks.speed [ROW ...] [--release CHECKOUT] [--peers FOLDER]

Without rows, it measures all that have a rival; `alone` names all the others. Each peer gets an environment
of its own, which is made on first use. Afterwards, `python -m benchmarks.publish` rewrites the docs' tables.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import psutil

from benchmarks.measure import ROOT, Failed, Sample, measure
from benchmarks.rows import ALONE, BENCHMARL, COMPARED, JAXMARL, OURS, RELEASE, ROWS, Command, Row, Training
from benchmarks.speed_tables import TIMINGS, speed_of

INSTALLS = {
    JAXMARL: [["jaxmarl==0.2.0", "optax"]],
    BENCHMARL: [
        ["torch==2.13.0", "torchrl>=0.10,<0.12", "vmas", "tqdm", "hydra-core", "av<14"],
        ["--no-deps", "benchmarl==1.5.2"],
    ],
}
BUSY_PERCENT = 15
"""If other programs use more of the processors than this, a timing says nothing of ours."""
EDIT = "\n_plain = {0}.intrinsic_reward\n{0}.intrinsic_reward = lambda *given: _plain(*given).tanh()\n"


@dataclass
class Sitting:
    peers: Path
    release: Path | None
    device: str = "cpu"
    patience: float = 120
    """Seconds for a peer. Our own commands get ten times as long, since they do not hang."""
    tiny: bool = False
    samples: dict[Training | Command, Sample | Failed] = field(default_factory=dict)

    def compare(self, row: Row) -> dict[str, Sample]:
        """Raises `Failed` unless our side and at least one rival could be measured."""
        found, rivals, failure = {"ours": self._sample(row.ours)}, [], None
        for rival in row.rivals:
            try:
                rivals.append(self._sample(rival))
            except Failed as error:
                failure = error
                print(f"  {rival.who} {rival.arguments} failed: {error}", flush=True)
        if failure and not rivals:
            raise Failed("no rival finished")
        return found | ({"rival": max(rivals, key=speed_of)} if rivals else {})

    def _sample(self, case: Training | Command) -> Sample:
        """Rows that have a case in common share its sample."""
        if case not in self.samples:
            try:
                self.samples[case] = self._train(case) if isinstance(case, Training) else self._time(case)
            except (Failed, OSError, subprocess.CalledProcessError) as error:
                self.samples[case] = Failed(error)
        if isinstance(found := self.samples[case], Failed):
            raise found
        return found

    def _peer(self, who: str, arguments: list[str]) -> Sample:
        folder = self.peers / (who if self.device == "cpu" else f"{who}-{self.device}")
        python, on_gpu = folder / "bin" / "python", (who, self.device) == (JAXMARL, "cuda")
        if not (folder / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            for packages in INSTALLS[who] + [["jax[cuda13]"]] * on_gpu:
                subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
            (folder / "ready").touch()
        arguments += [f"--device={self.device}"] * (who == BENCHMARL)
        arguments += ["--envs=8", "--iterations=2"] * self.tiny
        script = ROOT / "benchmarks" / "peers" / f"{who}_mappo.py"
        return measure([python, script, *arguments], self.patience, ROOT, {"PYTHONPATH": ""})

    def _train(self, case: Training) -> Sample:
        arguments, count = case.arguments.split(), f"--iterations={1 if self.tiny else case.iterations}"
        if case.who != OURS:
            return self._peer(case.who, [*arguments, count])
        command = [sys.executable, "-m", "benchmarks.ours", *arguments, f"device={self.device}", count]
        return measure(command, 10 * self.patience, ROOT, {"PYTHONPATH": ROOT})

    def _time(self, case: Command) -> Sample:
        if case.who in INSTALLS:
            sample = self._peer(case.who, case.arguments.split())
            return {name: sample[name] for name in ("seconds", "peak_mb")}
        checkout = self.release if case.who == RELEASE else ROOT
        if not checkout:
            raise Failed("give the other checkout with --release")
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            caches = dict.fromkeys(["TMPDIR", "TOM_BENCH_CACHE", "TORCHINDUCTOR_CACHE_DIR"], folder)

            def run(line: str) -> Sample:
                if line.startswith("run"):
                    line += f" device={self.device}" + " seeds=1 frames=6400 compile=false" * self.tiny
                command = [sys.executable, "-m", "tom_bench", *_last_of_each_key(line.split())]
                return measure(command, 10 * self.patience, folder, caches | {"PYTHONPATH": checkout})

            example = (checkout / "baselines" / "belief_shaping.py").read_text(encoding="utf-8")
            method = example.replace('"belief_shaping"', '"my_method"')
            (folder / "my_method.py").write_text(method, encoding="utf-8")
            if case.before:
                run(case.before)
                edit = EDIT.format(re.findall(r"^class (\w+)", method, re.MULTILINE)[-1])
                (folder / "my_method.py").write_text(method + edit, encoding="utf-8")
            return run(case.arguments)


def _last_of_each_key(words: list[str]) -> list[str]:
    keyed = {word.partition("=")[0] if "=" in word else place: word for place, word in enumerate(words)}
    return list(keyed.values())


def _hardware(device: str) -> str:
    import torch

    from tom_bench.launch.job import provenance
    from tom_bench.launch.processes import cores

    vectors = f", {torch.backends.cpu.get_cpu_capability()}" * (device == "cpu")
    return f"{provenance(device)['hardware']}{vectors}, {cores()} cores"


def _commit() -> str:
    with suppress(OSError):
        described = ["git", "rev-parse", "--short", "HEAD"]
        return subprocess.run(described, cwd=ROOT, capture_output=True, text=True).stdout.strip()
    return ""


def hold(sitting: Sitting, names: list[str], timings: Path) -> list[str]:
    """Measure these rows, storing each as it is done. Returns those that could not be measured."""
    began = datetime.now(UTC).isoformat(timespec="seconds")
    shared = {"sitting": began, "hardware": _hardware(sitting.device), "device": sitting.device}
    shared, lost = shared | {"commit": _commit()}, []
    for name in names:
        try:
            if not sitting.tiny and (load := psutil.cpu_percent(1)) > BUSY_PERCENT:
                raise Failed(f"other programs use {load:.0f}% of the processors")
            found = sitting.compare(ROWS[name])
        except Failed as error:
            print(f"{name} is not measured: {error}", flush=True)
            lost.append(name)
            continue
        ratio = f"{speed_of(found['ours']) / speed_of(found['rival']):.2f}x " if "rival" in found else ""
        print(f"{name}: {ratio}{found}", flush=True)
        if not sitting.tiny:
            with timings.open("a", encoding="utf-8") as file:
                print(json.dumps({"row": name} | shared | found), file=file)
    return lost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="\n".join([*ROWS, "alone"]))
    parser.add_argument("--release", type=Path, help="a checkout of tom-bench 0.1.0")
    parser.add_argument("--peers", type=Path, default=ROOT / ".peers", help="holds the peers' environments")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--patience", type=float, default=120, help="seconds before a peer counts as hung")
    parser.add_argument(
        "--tiny", action="store_true", help="try each row briefly, which also compiles it; store nothing"
    )
    args = parser.parse_args()
    names = [each for name in args.rows or COMPARED for each in (ALONE if name == "alone" else [name])]
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"There is no row {unknown[0]}. --help lists them.")
    release = args.release and args.release.resolve()
    sitting = Sitting(args.peers.resolve(), release, args.device, args.patience, args.tiny)
    if lost := hold(sitting, names, TIMINGS):
        raise SystemExit(f"Not measured: {' '.join(lost)}")


if __name__ == "__main__":
    main()
