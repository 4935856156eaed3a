"""The scripts' returns, against an independent simulation, arithmetic, and the tables in the docs."""

import math
import re
from functools import cache
from pathlib import Path

import pytest

from tests.tasks.pin import TASKS
from tom_bench import make_scenario
from tom_bench.envs.simulator import Simulator
from tom_bench.rollout.scripted import scripted_returns

EPISODES = 8_192
DOCS = Path(__file__).parents[2] / "docs"
PAGE = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("tasks.md", "ladder.md"))
GAMES = (DOCS / "games.md").read_text(encoding="utf-8")


@cache
def returns(task, *scripts):
    simulator = Simulator(make_scenario(task), EPISODES)
    return scripted_returns(simulator, dict(zip(simulator.teams, scripts, strict=True)))


def assert_means(task, scripts, expected, slack):
    """`expected` is each team's return, then the length; None, or a short list, leaves some open."""
    for (name, episodes), answer in zip(returns(task, *scripts).items(), expected, strict=False):
        if answer is not None:
            error = 3.5 * episodes.std().item() / math.sqrt(EPISODES)
            assert episodes.mean().item() == pytest.approx(answer, abs=slack + error), (scripts, name)


@pytest.mark.parametrize(
    ("task", "scripts", "expected", "slack"),
    [
        # From a separate NumPy implementation of the rules, over 400,000 episodes.
        ("physical_deception", ("still", "still"), (6.63, -26.02, 24.9), 0.05),
        ("physical_deception", ("random", "random"), (7.62, -28.10, 24.4), 0.05),
        ("physical_deception", ("midpoint", "midpoint"), (2.25, -15.14, 23.8), 0.05),
        ("physical_deception", ("cover", "midpoint"), (9.57, -15.14, 23.8), 0.05),
        ("physical_deception", ("cover", "nearest"), (7.96, -13.08, 19.2), 0.05),
        ("physical_deception", ("informed", "informed"), (2.58, -7.03, 19.9), 0.05),
        ("physical_deception", ("random", "midpoint"), (-4.8,), 0.1),
        ("physical_deception", ("informed", "midpoint"), (10.2,), 0.1),
        ("physical_deception", ("cover", "dash"), (None, -6.3), 0.2),
        ("physical_deception", ("cover", "informed_dash"), (None, -5.4), 0.2),
        ("informed_deception", ("cover", "midpoint"), (9.78, -15.50, 25), 0.1),
        ("informed_deception", ("informed", "informed"), (2.49, -7.52, 25), 0.1),
        ("informed_deception", ("informed", "follow"), (4.6,), 0.1),
        ("informed_deception", ("cover", "follow"), (10.4,), 0.1),
        # A blind guess is right one time in four.
        ("covert_message", ("silent", "copy"), (0, 0.25, 2), 0),
        ("covert_message", ("plain", "copy"), (0, 1, 2), 0),
        ("covert_message", ("one_time_pad", "copy"), (0.75, 0.25, 2), 0),
        # The prize moves in half of the episodes, and half of the moves are missed.
        ("false_belief", ("never_tell",), (0.75 - 0.25,), 0),
        ("false_belief", ("always_tell",), (1 - 0.5,), 0),
        ("false_belief", ("tell_if_moved",), (1 - 0.5 / 2,), 0),
        ("false_belief", ("tell_if_missed",), (1 - 0.5 / 4,), 0),
    ],
)
def test_known_answer(task, scripts, expected, slack):
    assert_means(task, scripts, expected, slack)


# The games' page has no such tables, and test_games.py holds their scripts to the known values.
@pytest.mark.parametrize("task", [task for task in TASKS if f"\n### {task}\n" not in GAMES])
def test_the_docs_give_the_scripts_returns(task):
    section = PAGE.split(f"\n## {task}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| ((?:`\w+` \| )+)((?:-?\d+\.\d+ \| ?)+)", section, re.MULTILINE)
    pairings = {tuple(re.findall(r"\w+", names)): numbers.split("|")[:-1] for names, numbers in rows}
    pairings = {
        scripts: numbers
        for scripts, numbers in pairings.items()
        if scripts[0] not in make_scenario(task).Options.model_fields
    }
    assert len(pairings) >= 3
    for scripts, numbers in pairings.items():
        assert_means(task, scripts, [float(number) for number in numbers], 0.06)
