"""Results folders with made-up numbers, and offline runs read back."""

import json
import subprocess
import time
from collections import defaultdict
from types import SimpleNamespace

from PIL import Image
from wandb.util import get_core_path

from tom_bench.config.settings import PPO, Evaluation, Plugin, RunSpec
from tom_bench.store.folder import ANALYSIS, EPISODE, MANIFEST, RECORD, Store, write
from tom_bench.store.formats import Analysis, Manifest, Outcome, Record, Scaled

TINY = {
    "frames": 800,
    "ppo.envs": 16,
    "evaluation.points": 2,
    "evaluation.episodes": 8,
    "evaluation.final_episodes": 16,
    "compile": False,
    "workers": 0,
    "device": "cpu",
}


def plugin(name):
    return Plugin(
        name=name, source=f"/private/{name}.py", digest="d", bundled=False, version=1, options={"n": 2}
    )


def spec(seed=0, baseline="first_order", task="maze", **changes):
    teams = {"good": plugin("first_order"), "adversary": plugin("plain")}
    fields = {
        "frames": 400,
        "model": "mlp",
        "schedule": "alternating",
        "ppo": PPO(),
        "evaluation": Evaluation(),
    }
    return RunSpec(task=plugin(task), baseline=baseline, seed=seed, teams=teams, **fields | changes)


def curve(seed=0, points=4, shift=0.0):
    return [
        {"frames": 100.0 * (i + 1), "good/return": seed + i / 3 + shift, "adversary/return": -1.5 * i}
        for i in range(points)
    ]


def store(root, run=None, points=4, status="finished", shift=0.0):
    """Store the first `points` of a run, and return its folder."""
    run = run or spec()
    rows = [row | {"adversary/belief_accuracy": None} for row in curve(run.seed, points, shift)]
    outcome = Outcome(
        frames=100 * points,
        curve=rows,
        final=rows[-1] if status == "finished" else {},
        error="diverged" if status == "failed" else None,
    )
    write(root / MANIFEST, Manifest(sweeps=["paper"]))
    write(Store(root).folder(run) / RECORD, Record(spec=run, status=status, outcome=outcome))
    return Store(root).folder(run)


def analyse(folder, good=3.0, adversary=-1.0):
    scaled = {
        team: Scaled(opponent="script", mean_return=value, floor=-2, reference=8)
        for team, value in {"good": good, "adversary": adversary}.items()
    }
    write(folder / ANALYSIS, Analysis(panel={"good": 7.5}, scaled=scaled, probe={"good": {"leak": 0.25}}))


def write_report(root):
    (root / "report" / "figures").mkdir(parents=True, exist_ok=True)
    (root / "results.csv").write_text("task,seed,return,belief_accuracy\nmaze,0,1.5,\n")
    Image.new("RGB", (4, 4)).save(root / "report" / "figures" / "curves.png")
    Image.new("RGB", (4, 4)).save(next(root.glob("runs/*/*/*")) / EPISODE)
    (root / "report" / "verdicts.csv").write_text("baseline,verdict,low\nidea,same,-0.01\n")
    (root / "report" / "index.html").write_text("<p>Report</p>")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def logged(history):
    """A W&B history without W&B's own keys."""
    return [{key: value for key, value in row.items() if not key.startswith("_")} for row in history]


def read_offline(home):
    """The offline runs under `home`, by name, as wandb's own reader (`wandb leet inspect`) gives them."""
    runs, names = {}, {}
    for log in sorted(home.glob("wandb/offline-run-*/*.wandb"), key=lambda path: path.stat().st_mtime_ns):
        command = [
            get_core_path(),
            "leet",
            "inspect",
            "--no-observability",
            "--json",
            "--run-file",
            log,
            home,
        ]
        records = defaultdict(list)
        for record in map(json.loads, subprocess.check_output(command, text=True).splitlines()):
            records[record["type"]].append(record[record["type"]])
        (start,) = records["run"]
        run = runs.setdefault(
            # Only a run's first folder names it.
            names.setdefault(start["run_id"], start.get("display_name")),
            SimpleNamespace(start=start, records=records, folders=[], points=[], summary={}),
        )
        assert start["run_id"] == run.start["run_id"], "a run was logged under two ids"
        run.folders.append(log.parent)
        run.points += logged(row["item"] for row in records["history"])
        run.summary |= {key: value for part in records["summary"] for key, value in part["update"].items()}
    return runs
