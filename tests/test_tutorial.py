"""The tutorial's files and commands, in an empty folder and on a tiny budget."""

import re
from pathlib import Path

from tests.envs.test_commands import command  # noqa: F401

TUTORIAL = (Path(__file__).parents[1] / "docs/tutorial.md").read_text(encoding="utf-8")
TINY = " seeds=1 ppo.envs=8 frames=64 evaluation.points=1 evaluation.final_episodes=16 workers=0 trace=false"


def test_the_tutorials_commands_write_the_files_that_it_names(command):  # noqa: F811
    for name, text in re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", TUTORIAL, re.DOTALL):
        Path(name).write_text(text, encoding="utf-8")
    for line in re.findall(r"^tom-bench (.*)", TUTORIAL, re.MULTILINE):
        smaller = re.sub(r" seeds=\d+", "", line) + TINY if line.startswith("run") else line
        status, said = command(smaller)
        assert status == 0, said
    named = re.findall(r"`((?:results|figures|tables)/[^`]+)`", TUTORIAL)
    assert len(named) >= 5
    for path in named:
        assert Path(path).exists() or Path("results/mind_reader/report-with-reference", path).exists(), path
