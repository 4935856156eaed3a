"""tom-bench beside JaxMARL and BenchMARL on the `speed` workload.

    python -m benchmarks.speed [--device cuda] [--models mlp gru] [--seeds 1 4 20] [--repeats 3]

Each peer gets an environment of its own under .peers/, made on first use.
"""

import argparse
import subprocess
import sys
from collections import defaultdict
from statistics import median

from benchmarks.measure import OURS, ROOT, measure

INSTALLS = {
    "jaxmarl": [["jaxmarl==0.2.0", "optax"]],
    "benchmarl": [
        ["torch==2.13.0", "torchrl>=0.10,<0.12", "vmas", "tqdm", "hydra-core", "av<14"],
        ["--no-deps", "benchmarl==1.5.2"],
    ],
}


def environment(peer: str, device: str) -> str:
    """The Python that has this peer."""
    folder = ROOT / ".peers" / f"{peer}-{device}"
    python = str(folder / "bin" / "python")
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for packages in INSTALLS[peer] + ([["jax[cuda13]"]] if (peer, device) == ("jaxmarl", "cuda") else []):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (folder / "ready").touch()
    return python


def command(who: str, model: str, seeds: int, args: argparse.Namespace) -> list[str]:
    # As many frames in all for any number of seeds, on a CPU; a GPU takes its seeds at once.
    iterations = 100 if args.device == "cuda" else max(4, (80 if model == "mlp" else 20) // seeds)
    if who == "tom-bench":
        keys = [f"model={model}", f"seeds={seeds}", f"device={args.device}"]
        return [*OURS, "speed", *keys, f"--iterations={iterations}"]
    python = sys.executable if args.installed else environment(who, args.device)
    script = [python, f"benchmarks/peers/{who}_mappo.py", f"--model={model}"]
    if who == "benchmarl":
        return [*script, f"--device={args.device}", "--iterations=10"]
    return [*script, f"--seeds={seeds}", f"--iterations={iterations}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--models", nargs="+", choices=["mlp", "gru"], default=["mlp", "gru"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 4, 20])
    parser.add_argument("--peers", nargs="*", choices=list(INSTALLS), default=list(INSTALLS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=300, help="seconds for one measurement")
    parser.add_argument("--installed", action="store_true", help="the peers are in this environment")
    args = parser.parse_args()

    cases = [
        (model, who, seeds)
        for model in args.models
        for seeds in args.seeds
        for who in ["tom-bench", *args.peers]
        if who != "benchmarl" or seeds == args.seeds[0]
    ]
    samples = defaultdict(list)
    for model, who, seeds in cases * args.repeats:
        sample = measure(command(who, model, seeds, args), args.timeout)
        print(model, who, seeds, sample or "timed out", file=sys.stderr)
        samples[model, who, 1 if who == "benchmarl" else seeds] += [sample] if sample else []

    medians = {
        case: {key: median(one[key] for one in found) for key in ("frames_per_s", "startup_s", "peak_mb")}
        for case, found in samples.items()
        if found
    }
    print(
        "| Model | Trainer | Seeds | Frames/s | Start-up, s | Peak host MB | Ratio |\n" + "| --- " * 7 + "|"
    )
    for (model, who, seeds), row in medians.items():
        theirs = {case[1:]: other["frames_per_s"] for case, other in medians.items() if case[0] == model}
        against = {
            "JaxMARL": theirs.get(("jaxmarl", seeds)),
            "its best": max(
                (speed for (peer, _), speed in theirs.items() if peer == "jaxmarl"), default=None
            ),
            "BenchMARL": theirs.get(("benchmarl", 1)),
        }
        ratios = [f"{row['frames_per_s'] / speed:.2f}x {name}" for name, speed in against.items() if speed]
        cells = f"{row['frames_per_s']:,.0f} | {row['startup_s']:.0f} | {row['peak_mb']:,.0f}"
        print(f"| {model} | {who} | {seeds} | {cells} | {', '.join(ratios) if who == 'tom-bench' else ''} |")


if __name__ == "__main__":
    main()
