from collections import Counter
from pathlib import Path

import pytest

from tom_bench import UsageError
from tom_bench.catalog import files
from tom_bench.config import sweeps
from tom_bench.launch import batches
from tom_bench.launch.placement import Placement

METHOD = """
from tom_bench.methods import BUILT_IN

class Mine(BUILT_IN["first_order"]):
    name = "mine"
"""


def specs(expansion):
    return [record.spec for record in expansion.records]


def methods(spec):
    return [method.name for method in spec.teams.values()]


def add(text):
    """Write s.yaml: the tiny sweep with these lines in place of its own."""
    keys = tuple(line.partition(":")[0] + ":" for line in text.splitlines() if line[:1].isalpha())
    kept = [line for line in Path("tiny.yaml").read_text().splitlines() if not line.startswith(keys)]
    Path("s.yaml").write_text("\n".join([text, *kept]))
    return "s.yaml"


@pytest.mark.parametrize("name", files.bundled_yaml("sweep"))
def test_every_bundled_sweep_expands_and_compares_what_it_runs(expand, name):
    expansion = expand("", name)
    present = {spec.baseline for spec in specs(expansion)}
    assert all({each.baseline, each.against} <= present for each in expansion.sweep.comparisons)


def test_the_paper_sweep_is_table_1(expand):
    expansion = expand("", "paper")
    assert {spec.baseline: methods(spec) for spec in specs(expansion)} == {
        "no_belief": ["plain", "plain"],
        "first_order": ["first_order", "first_order"],
        "second_order_good": ["second_order", "first_order"],
        "second_order_adversary": ["first_order", "second_order"],
    }
    assert Counter((spec.seed, spec.frames) for spec in specs(expansion)) == {(s, 2e6): 4 for s in range(10)}
    assert not any(record.off_standard for record in expansion.records)


def test_only_real_changes_are_off_standard(expand):
    records = expand("seeds=1 frames=2e6 task.n_landmarks=3 method.intrinsic_weight=7", "paper").records
    assert records[0].off_standard == ["task.n_landmarks=3"]
    assert records[2].off_standard == ["task.n_landmarks=3", "method.intrinsic_weight=7.0"]


def test_a_tasks_own_ppo_settings_are_standard_and_the_lowest_layer(expand):
    own = '    ppo = {"entropy": 0.3, "discount": 0.5, "final_rate": 0.7}\n    frames = 64'
    Path("guess.py").write_text(Path("guess.py").read_text().replace("    frames = 64", own))
    Path("b.yaml").write_text("good: plain\nppo: {entropy: 0.4}")
    (record,) = expand("tasks=guess.py baselines=b.yaml seeds=1 ppo.discount=0.6", "paper").records
    assert (record.spec.ppo.entropy, record.spec.ppo.discount, record.spec.ppo.final_rate) == (0.4, 0.6, 0.7)
    assert record.off_standard == ["ppo.discount=0.6"]


def test_a_method_file_gives_a_baseline_per_team_with_paths_relative_to_its_yaml(expand):
    Path("far").mkdir()
    Path("far/code.py").write_text(METHOD)
    Path("far/idea.yaml").write_text("method: code.py\noptions: {belief_weight: 3}\nppo: {clip: 0.3}")
    good, adversary = specs(expand("baselines=far/idea.yaml"))
    assert (good.baseline, methods(good)) == ("idea_good", ["mine", "first_order"])
    assert (adversary.baseline, methods(adversary)) == ("idea_adversary", ["first_order", "mine"])
    assert (
        good.teams["good"].options["belief_weight"] == 3 != good.teams["adversary"].options["belief_weight"]
    )
    assert good.ppo.clip == 0.3
    assert specs(expand("baselines=far/idea.yaml:adversary")) == [adversary]
    assert [spec.baseline for spec in specs(expand("baselines=far/code.py"))] == [
        "code_good",
        "code_adversary",
    ]


def test_a_control_inherits_from_the_file_that_it_controls(expand):
    Path("tuned.yaml").write_text(
        "good: {method: second_order, options: {intrinsic_weight: 9}}\nppo: {clip: 0.3}"
    )
    Path("control.yaml").write_text("method: constant_reward\nbase: tuned.yaml")
    (spec,) = specs(expand("baselines=control.yaml:good"))
    assert methods(spec) == ["constant_reward", "first_order"]
    assert (spec.ppo.clip, spec.teams["good"].options["intrinsic_weight"]) == (0.3, 9)


def test_a_control_inherits_what_the_sweep_gives_its_base_and_the_command_line_wins(expand):
    sweep = add(
        "baselines:\n- {base: second_order_good, ppo.clip: 0.31, ppo: {entropy: 0.5}}\n- constant_reward"
    )
    tuned, control, other = specs(expand("ppo.entropy=0.7", sweep))
    assert tuned.ppo.clip == control.ppo.clip == 0.31 != other.ppo.clip
    assert tuned.ppo.entropy == control.ppo.entropy == 0.7


def test_a_baseline_that_needs_an_adversary_is_skipped_without_one(expand):
    expansion = expand("task.alone=true baselines=[no_belief,second_order_adversary,bottleneck]")
    assert [spec.baseline for spec in specs(expansion)] == ["no_belief", "bottleneck_good"]
    assert expansion.notes[0] == "Skipping second_order_adversary on guess, which has no adversary."


@pytest.mark.parametrize(
    ("arguments", "note"),
    [
        ("baselines=[no_belief,positive_signalling]", "where the good team's agents have no teammate"),
        (
            "baselines=[no_belief,league] task.alone=true",
            "league on guess, which has no opponent that learns",
        ),
    ],
)
def test_a_baseline_that_cannot_apply_to_a_task_is_skipped(expand, arguments, note):
    expansion = expand(arguments)
    assert [spec.baseline for spec in specs(expansion)] == ["no_belief"]
    assert note in expansion.notes[0]


def test_a_tasks_own_schedule_is_standard_and_can_be_overridden(expand):
    own = '    schedule = "simultaneous"\n    frames = 64'
    Path("guess.py").write_text(Path("guess.py").read_text().replace("    frames = 64", own))
    keys = "tasks=guess.py baselines=no_belief seeds=1"
    (usual,), (other,) = (expand(keys + more, "paper").records for more in ("", " schedule=alternating"))
    assert (usual.spec.schedule, usual.off_standard) == ("simultaneous", [])
    assert (other.spec.schedule, other.off_standard) == ("alternating", ["schedule=alternating"])


def test_a_baseline_runs_on_its_own_tasks_and_drops_out_quietly_when_others_are_picked(expand):
    sweep = add("baselines: [first_order, {base: no_belief, tasks: [tiny_hanabi]}]")
    both = expand("tasks=[guess.py,tiny_hanabi]", sweep)
    assert [spec.task.name for spec in specs(both) if spec.baseline == "no_belief"] == ["tiny_hanabi"]
    assert expand("tasks=guess.py", sweep).notes == []
    assert "tiny_hanabi, which is not in `tasks`" in expand("", sweep).notes[0]


def test_a_task_key_reaches_the_tasks_that_have_it(expand):
    guess, deception = specs(expand("tasks=[guess.py,physical_deception] task.prize=2 task.max_steps=4"))
    assert guess.task.options == {"max_steps": 4, "prize": 2, "alone": False}
    assert deception.task.options["max_steps"] == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("papr", "Did you mean 'paper'"),
        ("seed=3", "Did you mean 'seeds'"),
        ("learning_rate=1", "Did you mean 'ppo.learning_rate'"),
        ("ppo.learnig_rate=1", "Did you mean 'ppo.learning_rate'"),
        ("tasks=physical_decepton", "Did you mean 'physical_deception'"),
        ("baselines=[First_Order]", "Did you mean 'first_order'"),
        ("task.n_landmark=3", "Did you mean 'task.n_landmarks'"),
        ("baselines=no_belief method.intrinsic_weight=1", "No method in this sweep has that option"),
        ("measures=crosplay", "Did you mean 'crossplay'"),
        ("ppo.clip=2", "ppo.clip=2: Input should be less than 1"),
        ("ppo.epochs=true", "ppo.epochs=true: Input should be a number"),
        ("task.n_landmarks=1", "task.n_landmarks=1"),
        ("frames=0", "frames=0"),
        ("frames.x=1", "Unknown key 'frames.x'"),
        ("seeds=0", "seeds=0"),
        ("seeds=[0, 1]", "no closing bracket"),
        ("ppo=3", "group of settings"),
        ("paper frames", "KEY=VALUE"),
        ("device=cuda:99", "asks for a GPU"),
        ("device=tpu", "give cpu, cuda"),
        ("tasks=missing.py", "There is no file"),
        ("slurm.partition='a;b'", "slurm.partition"),
    ],
)
def test_a_mistake_exits_with_2_before_anything_is_written(command, arguments, message):
    status, printed = command(f"run {arguments}")
    assert (status, printed.count("\n")) == (2, 1)
    assert message in printed
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("b", "good: second_order\nadversary: plain", "second_order, learns from .* plain, has none"),
        (
            "b",
            "method: first_order\noptions:\n  belief_weight: high",
            r"b.yaml, line 3: method.belief_weight",
        ),
        ("b", "method: plain\noptions:\n  belief_weight: 1", r"b.yaml, line 3: Unknown key"),
        ("b", "good: plain\nadversery: plain", r"b.yaml, line 2: .*Did you mean 'adversary'"),
        ("b", "\ngood: [plain]", r"b.yaml, line 2: "),
        ("b", "method: plain\nbase: b.yaml", "its own `base`"),
        ("b", "description: nothing", "needs either"),
        ("first_order", "good: plain", "would replace the built-in"),
    ],
)
def test_a_bad_baseline_file_is_refused(expand, name, text, message):
    Path(f"{name}.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        expand(f"baselines={name}.yaml")


TEN = list(range(1, 11))
BILLION = "".join(f"\n    method.key{index}: {TEN}" for index in range(9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ppo:\n  envs: many", r"s.yaml, line 2: ppo.envs='many'"),
        ("ppo: {envs: 4}\nppo.envs: 8", r"s.yaml, line 2: duplicate key 'ppo.envs'"),
        ("seeds: 2\nframes: [1]", r"s.yaml, line 2: frames"),
        ("comparisons:\n- {team: good, baseline: no_belif, against: first_order}", "line 2: .*'no_belief'"),
        ("baselines: [no_belief, {base: no_belief, ppo.clip: 0.1}]", "Two baselines are called"),
        (f"search:\n  grid:{BILLION}", "1,000,000,000 runs"),
        ("search: {random: {ppo.clip: [0.1]}, samples: 1e9}", "1,000,000,000 runs"),
        ("search: {grid: {ppo.clip: [0.1]}}\nseeds: [0]", "seeds from 1000 up"),
        ("search: {grid: {task.prize: [1]}}", "use `vary`"),
        ("search:\n  grid:\n    ppo.clip: [0.1, 5]", "line 3: ppo.clip=5"),
        ("search: {random: {ppo.clip: {log_uniform: [0, 1]}}}", "above 0"),
    ],
)
def test_a_bad_sweep_file_is_refused(expand, text, message):
    with pytest.raises(UsageError, match=message):
        expand("", add(text))


def test_a_grid_uses_tuning_seeds_and_its_floats_share_a_batch(expand):
    grid = "{ppo.clip: [0.1, 0.2], method.intrinsic_weight: [1, 2, 2.0, 3]}"
    expansion = expand("seeds=2 baselines=[no_belief,second_order_good]", add(f"search: {{grid: {grid}}}"))
    assert {spec.seed for spec in specs(expansion)} == {1000, 1001}
    assert specs(expansion)[-1].variant == "method.intrinsic_weight=3.0,ppo.clip=0.2"
    formed = batches.form(specs(expansion), Placement.choose(expansion.sweep.keys, None))
    assert [len(batch.specs) for batch in formed] == [4, 12]


def test_a_search_leaves_controls_out(expand):
    expansion = expand(
        "baselines=[second_order_good,constant_reward_good]", add("search: {grid: {ppo.clip: [0.1]}}")
    )
    assert [spec.baseline for spec in specs(expansion)] == ["second_order_good"]
    assert "Skipping constant_reward_good in this search" in expansion.notes[0]


def test_a_random_search_is_repeatable_and_grows_at_its_end(expand):
    sweep = add("search: {random: {ppo.learning_rate: {log_uniform: [1e-5, 1e-1]}, model: [mlp, gru]}}")
    few, many = specs(expand("search.samples=5", sweep)), specs(expand("search.samples=200", sweep))
    assert many[:5] == few
    rates = sorted(spec.ppo.learning_rate for spec in many)
    assert 1e-5 <= rates[0] < 3e-4 < rates[100] < 3e-3 < rates[-1] <= 1e-1
    assert {spec.model for spec in many} == {"mlp", "gru"}


def test_vary_keeps_the_reporting_seeds(expand):
    found = specs(expand("", add("vary:\n  task: {prize: [1, 2]}\n  frames: [8, 16]")))
    assert {(spec.seed, spec.task.options["prize"], spec.frames) for spec in found} == {
        (0, prize, frames) for prize in (1, 2) for frames in (8, 16)
    }
    assert len({spec.variant for spec in found}) == 4


def test_python_values_are_taken(here):
    sweep = sweeps.load("paper", {"seeds": range(2, 4), "tasks": Path("guess.py"), "ppo": {"envs": 8}})
    assert (sweep.seeds, sweep.tasks[0].value) == ([2, 3], str(here / "guess.py"))
    assert sweep.overrides["ppo.envs"].value == 8
