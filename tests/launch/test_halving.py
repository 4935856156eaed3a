from collections import Counter
from pathlib import Path

import pytest
import yaml

import tom_bench
from tom_bench import UsageError
from tom_bench.launch import halving
from tom_bench.results import search
from tom_bench.store.folder import ANALYSIS, RECORD, Store, write
from tom_bench.store.formats import Analysis, Scaled

SCORES = {
    0.1: [0.9, 0.1, 1, 1, 1],
    0.2: [0.8, 0.8, 0.1, 0.1, 1],
    0.3: [0.7, 0.7, 0.7, 0.7, 0.7],
    0.4: [0.2, 1, 1, 1, 1],
    0.5: [0.1, 1, 1, 1, 1],
}
"""By `ppo.clip`, then by seed."""


@pytest.fixture
def halved(expand):
    sweep = {"baselines": ["no_belief"], "search": {"halving": True, "grid": {"ppo.clip": [*SCORES]}}}
    Path("s.yaml").write_text(yaml.safe_dump(sweep))
    return lambda arguments: expand(arguments, "s.yaml")


def finish(store, record, status="finished"):
    spec = record.spec
    score = SCORES[spec.ppo.clip][spec.seed - 1000]
    scaled = Scaled(opponent=None, mean_return=score, floor=0, reference=1)
    write(store.folder(spec) / RECORD, record.model_copy(update={"status": status}))
    write(store.folder(spec) / ANALYSIS, Analysis(scaled={"good": scaled}, inputs={"scaled": "any"}))


def seeds_by_round(expansion, fails=()):
    """Play the search through with made-up scores. Gives each setting's count of seeds after each round."""
    store, rounds, done = Store(Path("out").resolve()), [], []
    while (due := halving.due(store, expansion.sweep, expansion.records)) != done:
        for record in (done := due):
            finish(
                store, record, "failed" if (record.spec.ppo.clip, record.spec.seed) in fails else "finished"
            )
        rounds.append(list(Counter(record.spec.ppo.clip for record in due).values()))
    return rounds


def test_each_round_doubles_the_seeds_of_the_better_half_by_the_mean_so_far(halved):
    assert seeds_by_round(halved("seeds=5")) == [
        [1, 1, 1, 1, 1],
        [2, 2, 2, 1, 1],
        [2, 4, 4, 1, 1],
        [2, 4, 5, 1, 1],
    ]


def test_a_setting_that_diverges_gives_up_its_place(halved):
    assert seeds_by_round(halved("seeds=2"), fails=[(0.1, 1000)])[-1] == [1, 2, 2, 2, 1]


@pytest.mark.parametrize("fault", [Path.unlink, lambda path: path.write_text("{")])
def test_a_round_with_an_unscored_run_is_still_open(halved, fault):
    expansion, store = halved("seeds=2"), Store(Path("out").resolve())
    seeds_by_round(expansion)
    fault(store.folder(expansion.records[0].spec) / ANALYSIS)
    assert {record.spec.seed for record in halving.due(store, expansion.sweep, expansion.records)} == {1000}


@pytest.mark.parametrize(
    ("arguments", "message"), [("seeds=1", "2 or more"), ("tasks=guess.py", "guess has no `scores`")]
)
def test_a_search_that_cannot_be_halved_is_refused(halved, arguments, message):
    with pytest.raises(UsageError, match=message):
        halved(arguments)


def test_one_command_trains_every_round_and_names_the_survivor(here, capsys):
    keys = {
        "tasks": "tiny_hanabi",
        "seeds": 2,
        "frames": 8,
        "search": {"halving": True, "grid": {"ppo.learning_rate": [0.001, 0.9]}},
    }
    tom_bench.run("tiny.yaml", keys, "out", dry_run=True)
    assert "Training 2 runs" in capsys.readouterr().out

    tom_bench.run("tiny.yaml", keys, "out")
    first, second, survivor = sorted(Store(Path("out")).runs(), key=lambda run: run.spec.seed)
    scores = {run.spec.variant: search.objective(run) for run in (first, second)}
    assert scores[survivor.spec.variant] > min(scores.values())
    best = yaml.safe_load(Path("out/report/best.yaml").read_text())
    assert best["baselines"][0]["ppo.learning_rate"] == survivor.spec.ppo.learning_rate

    tom_bench.run("tiny.yaml", keys, "out", dry_run=True)
    assert "Skipping 3 runs already done. Nothing to train." in capsys.readouterr().out
