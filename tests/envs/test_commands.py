"""`new-task`, `check`, and the tutorial, from an empty folder."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from tom_bench import cli, load_results

TUTORIAL = (Path(__file__).parents[2] / "docs/adding-a-task.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"```python\n# (\w+\.py)\n(.*?)```", TUTORIAL, re.DOTALL))
SMALL = (
    "seeds=1 ppo.envs=16 frames=800 evaluation.points=1 evaluation.episodes=16 evaluation.final_episodes=16"
)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["tom-bench", *shlex.split(line)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code or 0, "".join(capsys.readouterr())

    return run


def test_a_new_task_passes_check_trains_and_plays(command):
    status, said = command("new-task hide_and_seek")
    assert status == 0
    assert len(Path("hide_and_seek.py").read_text().splitlines()) <= 85
    check, play, run = re.findall("tom-bench (.*)", said)
    assert command(check) == (0, "hide_and_seek passed every check.\n")
    assert command(play)[0] == 0 and Path("hide_and_seek.gif").read_bytes().startswith(b"GIF")
    assert command(f"{run} {SMALL} baselines=[second_order_good]")[0] == 0
    assert load_results("results/hide_and_seek")["return"].between(-100, 0).tolist() == [True]


def test_a_new_game_with_turns_passes_check_trains_and_plays(command):
    status, said = command("new-task my_poker --turns")
    text = Path("my_poker.py").read_text()
    assert status == 0 and "kuhn" not in text.lower() and len(list(filter(None, text.splitlines()))) <= 50
    check, play, run = re.findall("tom-bench (.*)", said)
    assert command(check) == (0, "my_poker passed every check.\n")
    assert command(play)[0] == 0 and Path("my_poker.gif").read_bytes().startswith(b"GIF")
    Path("my_poker.py").write_text(re.sub(" *scores = .*", "", text))  # Scoring would train best responses.
    assert command(f"{run} {SMALL} baselines=[second_order_good] trace=false")[0] == 0
    assert load_results("results/my_poker")["return"].between(-2, 2).tolist() == [True, True]


@pytest.mark.parametrize("name", ["world", "none", "task", "torch", "a.py"])
def test_awkward_names_still_give_a_working_task(command, name):
    assert command(f"new-task {name}")[0] == 0
    assert command(f"check {name.removesuffix('.py')}.py task.max_steps=3")[0] == 0


@pytest.mark.parametrize("name", ["mine", "false_belief", "Two Words", "1st", 'x"y', "missing/folder"])
def test_new_task_refuses_and_leaves_files_alone(command, name):
    Path("mine.py").write_text("precious")
    assert command(f"new-task {shlex.quote(name)}")[0] == 2
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("mine.py", "precious")]


@pytest.mark.parametrize(
    ("old", "status"),
    [("version = 1", 2), ("world = World(batch_dim, device)", 1), ("here = agent.state.pos.unsqueeze(1)", 1)],
)
def test_a_task_that_raises_shows_its_own_line(command, old, status):
    command("new-task mine")
    text = Path("mine.py").read_text()
    Path("mine.py").write_text(text.replace(old, "oops = 1 / 0"))
    line = text[: text.index(old)].count("\n") + 1
    found, said = command("check mine.py")
    assert found == status and "oops = 1 / 0" in said and "Traceback" not in said
    assert re.search(rf"mine\.py(:|, line ){line}\b", said)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("false_beleif", "false_belief"),
        ("false_belief task.teling_cost=1", "task.telling_cost"),
        ("false_belief telling_cost=1", "task.telling_cost"),
        ("false_belief task.max_steps=3", "15"),
    ],
)
def test_check_refuses_bad_arguments(command, arguments, hint):
    status, said = command(f"check {arguments}")
    assert status == 2 and hint in said


def test_the_tutorial_has_no_code_that_goes_untested():
    assert list(FILES) == [
        "bluff.py",
        "take_turns.py",
        "marble.py",
        "chase.py",
        "turn_wheel.py",
        "keep_away.py",
    ]
    assert TUTORIAL.count("```python") == len(FILES)


def test_the_tutorials_tasks_pass_check_and_train(command):
    """Three of them wrap VMAS's scenarios, one with collisions and continuous actions."""
    for file, code in FILES.items():
        Path(file).write_text(code, encoding="utf-8")
        status, said = command(f"check {file}" + (" task.max_steps=5" if "max_steps: int" in code else ""))
        faults = re.findall(r"^(?:Warning|Error), ([\w ]+):", said, re.MULTILINE)
        assert (status, faults) == (
            (1, ["not compilable"]) if file in ("chase.py", "keep_away.py") else (0, [])
        )
    status, said = command(
        f"run quick tasks=[{','.join(FILES)}] {SMALL} baselines=[second_order_good] trace=false --out out"
    )
    assert status == 0, said
    assert said.count("simple_tag.py:") == 1
    results = load_results("out")
    teams = {"bluff": 2, "take_turns": 1, "marble": 1, "chase": 2, "turn_wheel": 1, "keep_away": 2}
    assert results["task"].value_counts().to_dict() == teams
    assert results["return"].notna().all() and (results["frames"] == 800).all()
