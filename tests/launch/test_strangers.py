"""Training for play with strangers: where other-play applies, and the docs' recipe for fictitious co-play."""

import re
from pathlib import Path

import pytest

import tom_bench
from tom_bench import UsageError
from tom_bench.store.folder import Store

GAMES = Path(__file__).parents[2] / "docs/games.md"


def test_other_play_is_skipped_where_a_task_has_no_symmetries(expand):
    found = expand("tasks=[cat_or_dog,tiny_hanabi] baselines=other_play")
    assert [record.spec.task.name for record in found.records] == ["cat_or_dog"]
    assert "Skipping other_play on tiny_hanabi, which declares no symmetries." in found.notes
    with pytest.raises(UsageError, match=r"declares no symmetries\. That leaves nothing to run"):
        expand("tasks=tiny_hanabi baselines=other_play")


def test_the_recipe_for_fictitious_coplay_trains_beside_partners_of_every_skill(
    here, training_only, monkeypatch
):
    [recipe] = re.findall(r"## Fictitious co-play\n.*?```python\n(.*?)```", GAMES.read_text("utf-8"), re.S)
    run = tom_bench.run

    def smaller(sweep, **given):
        tiny = {"ppo.envs": 4, "evaluation.points": 0, "evaluation.final_episodes": 4, "trace": False}
        if "vary" in given:
            given |= {"seeds": given["seeds"][:2], "vary": {"frames": [8, 16]}}
        else:
            given |= {"seeds": 1, "frames": 16}
        return run(sweep, tiny, workers=0, **given)

    monkeypatch.setattr(tom_bench, "run", smaller)
    exec(recipe, {})
    population, [coplay] = (Store(here / "results" / name).runs() for name in ("population", "coplay"))
    assert (coplay.spec.baseline, coplay.record.status) == ("fictitious_coplay", "finished")
    partners = {Path(partner.source) for partner in coplay.spec.settings_of("good").partners}
    assert partners == {each.folder for each in population} and len(partners) == 4
