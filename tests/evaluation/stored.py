"""Results folders without training: random networks, made decisive, stored as finished runs."""

import torch

from tests.engine import specs
from tom_bench import catalog, layout_of
from tom_bench.algorithms.policy import Policy
from tom_bench.rollout.saved import Trained
from tom_bench.store.folder import MANIFEST, POLICY, RECORD, Store, write
from tom_bench.store.formats import FORMAT, Manifest, Outcome, Record

SHORT = {"max_steps": 4, "final": 64}


def spec(method="first_order", *, baseline=None, variant="", task="physical_deception", **settings):
    made = specs.spec(method, task=task, **settings)
    described = catalog.describe(catalog.load_task(task)).model_copy(update={"options": made.task.options})
    return made.model_copy(update={"baseline": baseline or method, "variant": variant, "task": described})


def teams(run):
    layout = layout_of(run.task.source, **run.task.options)
    found = {}
    for team in run.teams:
        weights = Policy.for_runs([run], team, layout).weights(0)
        last = [name for name in weights if name.startswith("actor") and name.endswith("weight")][-1]
        weights[last] *= 300
        found[team] = Trained(run, team, weights)
    return found


def store(root, run, final=None):
    """Returns the run's folder."""
    folder = Store(root).folder(run)
    write(root / MANIFEST, Manifest())
    outcome = Outcome(frames=run.frames, final=final or {f"{team}/return": 0.0 for team in run.teams})
    write(folder / RECORD, Record(spec=run, status="finished", outcome=outcome))
    weights = {team: trained.weights for team, trained in teams(run).items()}
    torch.save({"format": FORMAT, "teams": weights}, folder / POLICY)
    return folder


def analyses(root):
    return {(run.record.spec.baseline, run.record.spec.seed): run.analysis for run in Store(root).runs()}
