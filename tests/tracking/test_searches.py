import json
import os
import subprocess
import sys
import sysconfig
from statistics import fmean

import pytest
import yaml

from tests.tracking.folders import TINY, analyse, spec, store
from tom_bench.errors import RunError, UsageError
from tom_bench.store.folder import Store
from tom_bench.tracking import search_files, trial, upload

CLEAN = "method: random\nparameters:\n  ppo.learning_rate:\n    min: 0.001\n    max: 0.01\n"


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def offer(server, parameters):
    arguments = {key: {"value": value} for key, value in parameters.items()}
    server.trials.append({"type": "run", "run_id": "trial1", "program": "tom-bench", "args": arguments})


def test_a_plain_wandb_agent_runs_a_trial_whose_parameters_reach_training(tmp_path, server, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    command("wandb", "sweep", "--project", "project", search_files.bundled()["loss_weights"])
    spaces = yaml.safe_load(server.sweep)["parameters"]
    parameters = {key: space.get("value", space.get("max")) for key, space in spaces.items()}
    offer(server, parameters | TINY | {"seeds": 2, "baselines": ["second_order_good"], "ppo.entropy": 1e-05})

    done = command("wandb", "agent", "--count", "1", "team/project/search1")

    root = tmp_path / "results" / "searches" / "search1" / "trial1"
    stored = Store(root).runs()
    assert [run.record.spec.seed for run in stored] == [1000, 1001], done.stderr
    for run in stored:
        options = run.record.spec.teams["good"].options
        assert (options["intrinsic_weight"], options["belief_weight"], options["residual_weight"]) == (
            4,
            10,
            0.1,
        )
        assert (run.record.spec.ppo.entropy, run.record.status) == (1e-05, "finished")
    assert list(server.runs) == ["trial1"]
    logged = server.runs["trial1"]
    assert (logged.fields["sweep"], logged.fields["project"], logged.exit_code) == ("search1", "project", 0)
    assert logged.config["method.intrinsic_weight"] == 4
    matches = [run.analysis.scaled["good"] for run in stored]
    score = fmean((each.mean_return - each.floor) / (each.reference - each.floor) for each in matches)
    assert logged.summary["score"] == logged.history[-1]["score"] == pytest.approx(score)
    curves = [[point["good/return"] for point in run.record.outcome.curve] for run in stored]
    means = [fmean(values) for values in zip(*curves, strict=True)]
    assert [row["good/return"] for row in logged.history[:-1]] == pytest.approx(means)

    server.runs.clear()
    assert upload(root)
    assert list(server.runs) == ["trial1"]
    assert server.runs["trial1"].summary["score"] == pytest.approx(score)


def test_the_sweep_command_creates_a_search_and_runs_it(tmp_path, server):
    offer(server, TINY | {"seeds": 1, "baselines": ["no_belief"], "ppo.clip": 0.3})

    done = command(
        "tom_bench", "sweep", "ppo", "frames=800", "--wandb", "mine", "--count", "1", "--out", "out"
    )

    created = yaml.safe_load(server.sweep)
    assert created["parameters"]["frames"] == {"value": 800}
    assert created["metric"] == {"name": "score", "goal": "maximize"}
    assert "wandb agent team/mine/search1" in done.stdout
    assert "ppo.clip=0.3" in done.stdout.splitlines()[-1]
    assert "wandb" not in done.stderr
    assert Store(tmp_path / "out" / "search1" / "trial1").runs()[0].record.spec.ppo.clip == 0.3
    assert (server.runs["trial1"].fields["project"], server.runs["trial1"].exit_code) == ("mine", 0)


def test_a_score_is_the_changed_teams_and_needs_every_seed(tmp_path):
    # The made-up runs change the adversary alone, and its floor and reference are -2 and 8.
    for seed, adversary in {1000: 0.0, 1001: 3.0}.items():
        analyse(store(tmp_path, spec(seed)), good=100, adversary=adversary)
    assert trial.scores(tmp_path) == [0.2, 0.5]
    store(tmp_path, spec(1002), status="failed")
    with pytest.raises(RunError, match="no score"):
        trial.scores(tmp_path)


def test_trials_use_tuning_seeds():
    assert trial.request({}) == ("paper", {"seeds": [1000, 1001, 1002, 1003]})
    assert trial.request({"sweep": "quick", "seeds": [1007]}) == ("quick", {"seeds": [1007]})
    with pytest.raises(UsageError, match="from 1000 up"):
        trial.request({"seeds": [999, 1000]})


@pytest.mark.parametrize("name", search_files.bundled())
def test_wandb_reads_a_bundled_file_as_we_do(name):
    assert search_files.load(name, {}) == yaml.safe_load(
        search_files.bundled()[name].read_text(encoding="utf-8")
    )


def test_a_file_as_people_save_it_is_read_like_a_clean_one(tmp_path):
    nested = (
        "method: random\nparameters:\n  ppo:\n    parameters:\n      learning_rate: {min: 1e-3, max: 1E-2}\n"
    )
    (tmp_path / "clean.yaml").write_text(CLEAN)
    (tmp_path / "saved.YML").write_text(nested, encoding="utf-8-sig", newline="\r\n")
    assert json.dumps(search_files.load("saved.YML", {})) == json.dumps(search_files.load("clean.yaml", {}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("learning_rate", "learning_rat"), "line 3: .*Did you mean 'ppo.learning_rate'"),
        (CLEAN.replace("0.001", "-1"), "line 3: ppo.learning_rate=-1"),
        (CLEAN.replace("0.001", "1"), "line 3: .*`min` below a `max`"),
        (CLEAN + "  model: {values: [mlp, lstn]}", "line 6: Unknown model"),
        (CLEAN + "  seeds: 3", "line 6: seeds needs `value`"),
        (CLEAN + "metric: {name: score}", "line 6: .*goal: maximize"),
        (CLEAN + "run_cap: '3'", "line 6: run_cap='3'"),
        (CLEAN + "runcap: 3", "line 6: .*Did you mean 'run_cap'"),
        (CLEAN.replace("random", "best"), "line 1: `method` is one of"),
        ("seeds: 3", "not a W&B sweep"),
    ],
)
def test_a_mistake_is_named_before_the_search_is_created(tmp_path, text, message):
    (tmp_path / "search.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        search_files.load("search.yaml", {})
