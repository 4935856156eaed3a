"""The tutorials for a method, a model and an algorithm, and `check`, from an empty folder."""

import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tom_bench
from tests.engine.specs import spec, trained
from tests.engine.user_code import STOCK, head, write
from tests.envs.test_commands import command  # noqa: F401

DOCS = Path(__file__).parents[2] / "docs"
TINY = (
    " seeds=1 task.max_steps=3 ppo.envs=8 ppo.steps=3 ppo.width=8 frames=48 evaluation.points=1"
    " evaluation.episodes=8 evaluation.final_episodes=8 workers=0"
)


def follow(page):
    """Write a tutorial's files into the present folder, and return its commands."""
    text = (DOCS / f"adding-{page}.md").read_text(encoding="utf-8")
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", text, re.S):
        Path(name).write_text(code, encoding="utf-8")
    return re.findall(r"^tom-bench (.*)", text, re.M)


@pytest.mark.parametrize("page", ["a-method", "a-model", "an-algorithm"])
def test_a_tutorials_commands_check_and_train(command, page):  # noqa: F811
    for line in follow(page):
        smaller = TINY + ("" if "baselines" in line else " baselines=[first_order]")
        status, said = command(line + smaller * line.startswith("run"))
        assert status == 0, said
    results = tom_bench.load_results(line.split()[-1])
    assert results["return"].notna().all()
    assert results["scaled_score"].notna().all()


def test_the_tutorials_algorithm_learns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow("an-algorithm")
    settings = {"envs": 64, "steps": 25, "width": 32, "epochs": 1, "final": 256, "learning_rate": 1e-2}
    run = spec(task="informed_deception", algorithm=tmp_path / "a2c.py", iterations=40, **settings)
    assert trained([run]).outcomes()[0].final["adversary/return"] > -21  # Random moves earn about -29.


FAULTS = {
    "never trained: no loss reaches `self.net.weight`": {"build": "self.net = nn.Linear(size, 1)"},
    "not finite: 'intrinsic_reward'": {"reward": "(-ones).log()"},
    "replay differs": {"build": head("lambda x: x.cumsum(1) * (x.dim() == 5)", "size")},
    "Error: `intrinsic_reward` of the method idea": {"reward": "r.mean()"},
    "saved policy differs": {
        "base": "MAPPO",
        "body": "def logits(self, data):\n    return data[keys.LOGITS] * (1 + self.moments.abs().sum())",
    },
}


@pytest.mark.parametrize("fault", FAULTS)
def test_check_names_each_fault(command, fault):  # noqa: F811
    path = write(Path(), **FAULTS[fault])
    status, said = command(f"check {path} tasks=reference_game ppo.steps=3")
    assert status == 1
    assert fault in said


@pytest.mark.parametrize("name", ["first_order", "no_belief", "Idea", "taken"])
def test_new_method_refuses_and_leaves_files_alone(command, name):  # noqa: F811
    Path("taken.py").write_text("mine")
    assert command(f"new-method {name}")[0] == 2
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_stock_modules_with_state_survive_a_kill_and_then_play(command):  # noqa: F811
    build = STOCK["build"] + "self.calls = 0"
    write(Path(), **STOCK | {"build": build}, reward="self.calls += 1\nones * random.random() / self.calls")
    line = f"run quick tasks=reference_game baselines=[idea.py] {TINY.replace('=48', '=288')} ppo.epochs=1"
    arguments = [sys.executable, "-m", "tom_bench", *line.split(), "checkpoint_seconds=0", "--out", "killed"]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(Path("killed").glob("checkpoints/*/previous.pt")):
            time.sleep(0.005)
        process.kill()
    assert "resum" in command(f"{line} --out killed")[1].lower()
    assert command(f"{line} --out whole")[0] == 0
    killed, whole = (tom_bench.load_curves(folder) for folder in ("killed", "whole"))
    assert killed.equals(whole)

    rows = tom_bench.load_results("killed")
    folder = Path("killed", rows.folder[0])
    played = tom_bench.play("reference_game", folder, episodes=8)
    assert played["return"]["good"] == pytest.approx(rows["return"][0], abs=1e-4)
    env = tom_bench.make_env("reference_game", 2, max_steps=3)
    assert env.rollout(2, tom_bench.load_policy(folder))["good", "code"].shape == (2, 2, 2, 8)
