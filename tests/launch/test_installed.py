"""The built wheel, outside the checkout, called from a script with no `__main__` guard."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
SCRIPT = """
import sys
import tom_bench
from tom_bench.launch import workers

print("script ran from", tom_bench.__file__)
workers.can_fork = lambda: False  # as on macOS, or beside a GPU
tiny = {"ppo": {"envs": 4, "steps": 2}, "task.max_steps": 2, "evaluation.final_episodes": 8}
rows = tom_bench.run("quick", tiny, baselines=["no_belief"], seeds=1, frames=16, device="cpu")
assert sorted(rows["team"]) == ["adversary", "good"] and rows["return"].notna().all()
assert "wandb" not in sys.modules
tom_bench.run("controls", dry_run=True)
"""


def test_the_wheel_holds_only_the_package_and_runs_anywhere(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        tops = {name.partition("/")[0] for name in wheel.namelist()}
        assert {top for top in tops if not top.endswith(".dist-info")} == {"tom_bench"}
        wheel.extractall(tmp_path / "site")
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count(f"script ran from {tmp_path / 'site'}") == 1
    assert (tmp_path / "results/quick/report/index.html").exists()
