from pathlib import Path

import pytest

from tom_bench import UsageError
from tom_bench.config import sweeps
from tom_bench.config.describing import differences, dotted
from tom_bench.config.expansion import without_unused
from tom_bench.config.settings import TeamSettings
from tom_bench.launch import batches
from tom_bench.launch.placement import Placement

PLUGINS = """
from tom_bench import Method
from tom_bench.algorithms import BUILT_IN as ALGORITHMS
from tom_bench.config.settings import Settings
from tom_bench.models import BUILT_IN as MODELS

class Idea(Method):
    name = "idea"

    class Options(Settings):
        bonus: float | str | None = None

class Mine(ALGORITHMS["ippo"]):
    name = "mine"

    class Options(Settings):
        pace: float = 1.0

class Net(MODELS["lstm"]):
    name = "net"

    class Options(Settings):
        depth: int = 1
"""
PQN = "pqn.minibatches=1"


@pytest.fixture
def specs(expand):
    Path("code.py").write_text(PLUGINS)
    return lambda *arguments: [record.spec for record in expand(*arguments).records]


def write(text, name="s.yaml"):
    Path(name).write_text(text)
    return name


def sweep(text):
    kept = Path("tiny.yaml").read_text()
    return write(text + (kept.replace("baselines: [no_belief]", "") if "baselines" in text else kept))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("ppo.clip=0.3", "good.ppo.clip=0.3 adversary.ppo.clip=0.3"),
        ("good.ppo.discount=0.3", "ppo.discount=0.3 adversary.ppo.discount=0.99"),
        ("model=gru", "good.model=GRU adversary.model=gru"),
        ("good.model=lstm", "model=lstm adversary.model=mlp"),
        ("", "algorithm=MAPPO share=true opponents=Latest model=mlp fixed=[] start=null"),
        ("good.algorithm=ippo good.ppo.clip=0.3", "good={'algorithm':'ippo','ppo':{'clip':0.3}}"),
        ("task.alone=true ppo.clip=0.3", "task.alone=true good.ppo.clip=0.3"),
    ],
)
def test_equal_runs_have_equal_settings(specs, first, second):
    (spec,) = specs(first)
    assert [spec] == specs(second)
    assert TeamSettings() not in spec.team_settings.values()


@pytest.mark.parametrize(
    "key",
    [
        "ppo.entropy=0.5",
        "ppo.width=12",
        "algorithm=ippo",
        "model=transformer",
        "share=false",
        "opponents=league",
        "method.belief_weight=3.0",
        "fixed=random",
    ],
)
@pytest.mark.parametrize(("team", "other"), [("good", "adversary"), ("adversary", "good")])
def test_one_teams_key_changes_nothing_of_the_other(expand, key, team, other):
    usual, changed = (expand(f"baselines=first_order {more}").records[0] for more in ("", f"{team}.{key}"))
    assert set(changed.off_standard) - set(usual.off_standard) >= {f"{team}.{key}"}
    assert list(differences(usual.spec, changed.spec)) == [f"{team}.{key.partition('=')[0]}"]
    for part in (usual.spec.ppo_of, usual.spec.model_of):
        assert part(other) == getattr(changed.spec, part.__name__)(other)
    assert usual.spec.teams[other] == changed.spec.teams[other]


def test_a_teams_key_keeps_its_prefix_where_there_is_no_other_team(expand):
    assert "good.ppo.clip=0.3" in expand("task.alone=true good.ppo.clip=0.3").records[0].off_standard


def test_files_bring_their_options_and_other_models_are_stored_with_the_team(specs):
    (spec,) = specs("good.algorithm=code.py algorithm.pace=2 model=code.py model.depth=3")
    assert spec.settings_of("good").algorithm.options == {"pace": 2}
    assert spec.settings_of("adversary").algorithm.name == "mappo"
    assert (spec.model, spec.settings_of("adversary").model.options) == ("net", {"depth": 3})
    assert dotted(spec)["good.algorithm"] == f"{Path('code.py').resolve()}:mine"
    assert dotted(spec, paths=False)["good.model"] == "net"


def test_later_sources_win_and_within_one_a_teams_key_does(specs):
    write(
        "good: {method: plain, algorithm: ippo, ppo: {clip: 0.11, entropy: 0.3}}\nadversary: plain", "b.yaml"
    )
    file = sweep(
        "baselines:\n- {base: b.yaml, adversary: {share: false}}\nadversary.ppo.clip: 0.12\nppo.clip: 0.13"
    )
    (spec,) = specs("", file)
    assert [spec.ppo_of(team).clip for team in spec.teams] == [0.13, 0.12]
    assert [spec.settings_of(team).share for team in spec.teams] == [True, False]
    assert (spec.settings_of("good").algorithm.name, spec.ppo_of("good").entropy) == ("ippo", 0.3)
    (spec,) = specs("ppo.clip=0.14 share=true algorithm=mappo ppo.entropy=0.2", file)
    assert (spec.ppo.clip, spec.team_settings) == (0.14, {})


def test_a_baseline_file_may_change_only_settings_with_paths_from_its_folder(specs, expand):
    Path("far").mkdir()
    write(PLUGINS, "far/other.py")
    write("description:\nbase: no_belief\nmodel: other.py\nmodel.depth: 2", "far/deep.yaml")
    (record,) = expand("baselines=far/deep.yaml").records
    assert (record.spec.teams["good"].name, record.spec.model_of("good").options) == ("plain", {"depth": 2})
    assert not any(each.startswith("model") for each in record.off_standard)
    write("model: other.py\nmodel.dept: 2", "far/deep.yaml")
    with pytest.raises(UsageError, match=r"deep.yaml, line 2: .*'model.depth'"):
        expand("baselines=far/deep.yaml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pqn.epochs=2", "no team has algorithm=pqn"),
        (f"algorithm=pqn {PQN} ppo.clip=0.1", "ppo.clip would have no effect"),
        (f"algorithm=pqn {PQN} ppo.learning_rate=0.1", "Did you mean pqn.learning_rate"),
        (f"good.algorithm=pqn {PQN} adversary.pqn.epochs=2", "no adversary team has algorithm=pqn"),
        (f"algorithm=pqn {PQN} algorithm.q_lambda=0.5", "Did you mean pqn.q_lambda"),
        ("algorithm=pqn pqn.epoch=2", "Did you mean 'pqn.epochs'"),
        ("algorithm=pqn pqn.minibatches=3", "multiple of pqn.minibatches=3"),
        ("good.ppo.minibatches=3", "multiple of ppo.minibatches=3"),
        ("algorithm=dqn", "Did you mean 'pqn'"),
        ("algorithm=code", "write code.py"),
        ("model.depth=2", "no team's model has that option"),
        ("league.size=2", "needs opponents=league"),
        ("task.alone=true opponents=league", "needs another team"),
        ("task.alone=true adversary.share=false", "no task in this sweep has an adversary"),
        ("adversary.fixed=random adversary.ppo.clip=0.1", "is fixed"),
        ("opponents=league league.latest=0 schedule=simultaneous", "no episode to learn from"),
        ("good.ppo.envs=8", "belongs to the whole run"),
        ("good.frames=8", "belongs to the whole run"),
        ("good.algoritm=ippo", "Did you mean 'good.algorithm'"),
        ("good.method.belief_weight=1", "no good team's method has that option"),
        ("good=plain", "group of settings"),
        ("fixed=random", "leaves no team to learn"),
        ("adversary.fixed=randm", "Did you mean 'random'"),
        ("start=nowhere", "There is no folder"),
        ("adversary.partners=random", "two or more agents"),
        ("baselines=second_order_good adversary.fixed=random", "the fixed adversary team, random, has none"),
    ],
)
def test_a_key_that_cannot_have_its_effect_is_refused(specs, arguments, message):
    with pytest.raises(UsageError, match=message):
        specs(arguments)


def test_a_files_keys_that_the_command_line_makes_idle_are_left_out(expand):
    assert "Leaving out the sweep's ppo.epochs" in expand(f"algorithm=pqn {PQN}").notes[0]
    with pytest.raises(UsageError, match=r"s.yaml, line 1: pqn.epochs would have no effect"):
        expand("", sweep("pqn.epochs: 2"))


def test_a_searched_key_drops_out_where_it_has_no_effect(expand):
    grid = "{good: {algorithm: [mappo, pqn], ppo.clip: [0.1, 0.2]}, pqn.q_lambda: [0.5]}"
    records = expand(PQN, sweep(f"search: {{grid: {grid}}}")).records
    assert [record.spec.variant for record in records] == [
        "good.algorithm=mappo,good.ppo.clip=0.1",
        "good.algorithm=mappo,good.ppo.clip=0.2",
        "good.algorithm=pqn,pqn.q_lambda=0.5",
    ]
    assert records[0].spec.architecture() == records[1].spec.architecture()
    assert all(record.tuning for record in records)
    trial = {"algorithm": "ippo", "pqn": {"epochs": 2}, "ppo.clip": 0.1}
    assert without_unused("tiny.yaml", trial) == {"algorithm": "ippo", "ppo.clip": 0.1}


def test_values_of_unlike_types_never_share_a_batch(specs, expand):
    expansion = expand("baselines=code.py:good vary.method.bonus=[null,0.5,float,2]")
    formed = batches.form(
        [each.spec for each in expansion.records], Placement.choose(expansion.sweep.keys, None)
    )
    bonuses = [[spec.teams["good"].options["bonus"] for spec in batch.specs] for batch in formed]
    assert bonuses == [[None], [0.5, 2], ["float"]]


def test_a_high_seed_does_not_make_a_varied_run_a_tuning_run(expand):
    assert [record.tuning for record in expand("seeds=[1234] vary.frames=[8,16]").records] == [False, False]


def test_a_baseline_is_skipped_where_its_team_is_fixed(expand):
    expansion = expand("baselines=[first_order,second_order_adversary] adversary.fixed=random")
    assert expansion.notes == ["Skipping second_order_adversary on guess, where the adversary team is fixed."]


@pytest.mark.parametrize(
    ("arguments", "note"),
    [
        ("baselines=no_belief", "does not run first_order"),
        ("baselines=[no_belief,first_order] task.alone=true", "no verdict for the adversary team"),
        ("baselines=[no_belief,first_order] adversary.fixed=random", "no verdict for the adversary team"),
    ],
)
def test_a_comparison_that_gets_no_verdict_is_noted(expand, arguments, note):
    file = sweep("comparisons:\n- {team: Adversary, baseline: first_order, against: no_belief, question: }")
    assert [note in line for line in expand(arguments, file).notes] == [True]
    assert not expand("baselines=[no_belief,first_order]", file).notes


def test_picking_baselines_that_can_be_compared_is_not_remarked_on(expand):
    assert not expand("tasks=guess.py baselines=[no_belief,first_order]", "paper").notes


def test_letter_case_and_empty_text_are_no_mistake(here):
    text = "description:\nschedule: Simultaneous\n"
    text += "comparisons:\n- {team: GOOD, baseline: no_belief, against: first_order}"
    loaded = sweeps.load(write(text), {})
    assert (loaded.keys.description, loaded.keys.schedule) == ("", "simultaneous")
    assert loaded.comparisons[0].team == "good"
