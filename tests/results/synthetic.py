"""Made-up results folders with known means, for testing and timing the report without training."""

import zlib

import numpy as np

from tom_bench.config.settings import PPO, Evaluation, Plugin, RunSpec
from tom_bench.store import folder as store
from tom_bench.store.formats import (
    Analysis,
    BeliefCurves,
    Comparison,
    Manifest,
    Match,
    Outcome,
    Record,
    Scaled,
)

PAPER = ["no_belief", "first_order", "second_order_good", "second_order_adversary"]
COOPERATIVE = {"reference_game", "false_belief", "symmetric_tom"}
LEVEL = {"good": 7.0, "adversary": -14.0}
COMPARISONS = [
    Comparison(team="good", baseline="first_order", against="no_belief", question="Do beliefs help?"),
    Comparison(team="adversary", baseline="first_order", against="no_belief"),
    Comparison(team="good", baseline="second_order_good", against="first_order"),
    Comparison(team="adversary", baseline="second_order_adversary", against="first_order"),
]


def plugin(name, **options):
    return Plugin(name=name, source=name, digest="", bundled=True, version=1, options=options)


def methods(task, baseline):
    teams = ["good"] if task in COOPERATIVE else ["good", "adversary"]
    name, _, changed = baseline.rpartition("_")
    if changed not in LEVEL:
        return dict.fromkeys(teams, plugin("plain" if baseline == "no_belief" else baseline))
    return {
        team: plugin(name, intrinsic_weight=0.5) if team == changed else plugin("first_order")
        for team in teams
    }


def make_run(baseline="first_order", seed=0, task="physical_deception", effect=0.0, rivals=(), **spec):
    """A finished run whose returns are `LEVEL + effect`, with noise of deviation 0.3 over seeds."""
    fields = {"frames": 2_000_000, "model": "mlp", "schedule": "alternating", "ppo": PPO()}
    fields |= {"teams": methods(task, baseline), "evaluation": Evaluation()} | spec
    spec = RunSpec(task=plugin(task, max_steps=25), baseline=baseline, seed=seed, **fields)
    noise = np.random.default_rng(zlib.crc32(f"{task}{baseline}{seed}{spec.variant}".encode())).normal
    level = {team: LEVEL[team] + effect + noise(0, 0.3) for team in spec.teams}
    curve = [
        {"frames": spec.frames * point / 20, "episode_length": 24.0}
        | {f"{team}/return": level[team] - 9 * 0.7**point + noise(0, 0.2) for team in level}
        for point in range(21)
    ]
    final = {"episode_length": 24.0} | {f"{team}/return": value for team, value in level.items()}
    believers = [team for team, method in spec.teams.items() if method.name != "plain"]
    final |= {f"{team}/belief_accuracy": 0.6 + noise(0, 0.02) for team in believers}
    curve[-1] |= final
    record = Record(
        spec=spec,
        status="finished",
        provenance={"tom-bench": "0.1.0", "hardware": "made up"},
        outcome=Outcome(frames=spec.frames, curve=curve, final=final),
    )

    def rising(start, gain):
        return (start + gain * (1 - 0.85 ** np.arange(25)) + noise(0, 0.02, 25)).tolist()

    def beliefs():
        target = {
            "accuracy": rising(0.5, 0.2),
            "log_loss": rising(0.7, -0.2),
            "calibration_error": rising(0.1, 0),
        }
        return {
            "target": BeliefCurves(kind="categorical", by_step=target),
            "weights": BeliefCurves(kind="continuous", by_step={"squared_error": rising(0.3, -0.1)}),
        }

    errors = {
        "error": 0.5,
        "egocentric_error": 0.7,
        "error_false_belief": 0.8,
        "egocentric_error_false_belief": 1,
    }
    changes = {
        "action_change_true": 0.1,
        "action_change_false": 0.2,
        "return_change_true": 1,
        "return_change_false": -2,
    }
    opponent = "midpoint" if len(level) > 1 else None
    analysis = Analysis(
        inputs={"panel_members": "one panel"},
        panel={team: value + (len(level) - 1) * noise(0.5, 0.1) for team, value in level.items()},
        panel_name="the first_order opponents of other seeds",
        crossplay=[
            Match(team=team, opponent=rival, seed=other, mean_return=value + noise(len(rival) / 20, 0.3))
            for team, value in level.items()
            for rival, other in rivals
            if other != seed
        ],
        scaled={
            team: Scaled(
                opponent=opponent, mean_return=value, floor=LEVEL[team] - 6, reference=LEVEL[team] + 4
            )
            for team, value in level.items()
        },
        exploitability={team: value - 2 for team, value in level.items() if opponent},
        behaviour={"covered": 0.7 + noise(0, 0.05), "time_to_commit": 12 + noise()},
        beliefs={team: beliefs() for team in believers},
        second_order={team: errors for team in believers if spec.teams[team].name != "first_order"},
        probe={team: {"leak": 0.3 + noise(0, 0.02)} for team in believers},
        interventions=dict.fromkeys(believers, changes),
    )
    return record, analysis


def save(root, runs, comparisons=COMPARISONS, diagnostics=(), controls=None):
    """`controls` maps a task's name to the good team's `Controls`."""
    manifest = Manifest(sweeps=["made_up"], comparisons=comparisons, diagnostics=list(diagnostics))
    manifest.controls = {task: {"good": each} for task, each in (controls or {}).items()}
    files = {root / store.MANIFEST: manifest}
    for record, analysis in runs:
        folder = store.Store(root).folder(record.spec)
        files |= {folder / store.RECORD: record, folder / store.ANALYSIS: analysis}
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content.model_dump_json(), encoding="utf-8")
    return root


def sweep(baselines=PAPER, seeds=range(5), task="physical_deception", effects=None, crossplay=False, **spec):
    baselines = [name for name in baselines if task not in COOPERATIVE or not name.endswith("_adversary")]
    rivals = [(name, seed) for name in baselines for seed in seeds] + [("random", None), ("midpoint", None)]
    return [
        make_run(name, seed, task, (effects or {}).get(name, 0.0), rivals if crossplay else (), **spec)
        for name in baselines
        for seed in seeds
    ]
