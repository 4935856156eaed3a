"""How many runs share a batch, how much memory they take, and whether compiling repays itself."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from tom_bench.config.settings import RunSpec
from tom_bench.envs.simulator import Layout
from tom_bench.training.modes import choose_mode, task_facts


class _Model(NamedTuple):
    time: int
    """Against an MLP's."""
    activations: int
    """Numbers kept for the backward pass, for each agent, frame and unit of width."""
    weights: int
    """In the hidden layers of all of a team's networks, as a multiple of the width squared."""


_MODELS = {
    "mlp": _Model(time=1, activations=16, weights=8),
    "gru": _Model(time=3, activations=60, weights=24),
    "lstm": _Model(time=4, activations=80, weights=32),
}
_OTHER_MODEL = _Model(time=6, activations=240, weights=48)
"""A user's model, of which nothing is known."""
_COPIES_IN_TRAINING = 9
"""Of each weight: its gradient, Adam's moments, and their next values during an update."""
_CPU_BATCH_UNITS = 5 * 6_400 * 64
"""Frames in an iteration times width. Up to this, a CPU batch shares Python's cost and stays in the cache."""
_COMPILE_FRAMES, _COMPILE_ITERATIONS = 2_500_000, 400
"""From about here on, compiling with a cold cache saves more time than it takes."""
_GPU_SHARE = 0.2
"""Of a GPU's memory, for one batch; a few workers share the device."""


def _model(spec: RunSpec, team: str) -> _Model:
    model = spec.model_of(team)
    if model.bundled and model.name == "transformer":
        layers = model.options["layers"]
        tokens = model.options["window"] * layers
        return _Model(time=tokens, activations=120 * tokens, weights=32 * layers)
    return _MODELS.get(model.name, _OTHER_MODEL)


def memory_bytes(spec: RunSpec) -> int:
    """A generous estimate for one run: an iteration's frames, a minibatch's activations, and the weights."""
    layout = task_facts(spec)[0]
    agents = sum(team.agents for team in layout.teams.values())
    observed = sum(team.agents * team.observation_size for team in layout.teams.values())
    stored = observed + 2 * layout.critic_size + agents * (32 + 2 * (agents + 1) * layout.beliefs.size)
    numbers: float = 3 * stored * spec.frames_per_iteration
    weights = {team: _weights(spec, team, layout) for team in layout.teams}
    for team, own in layout.teams.items():
        settings, ppo = spec.settings_of(team), spec.ppo_of(team)
        if settings.fixed:
            numbers += len(settings.fixed) * weights[team]
            continue
        minibatches = settings.algorithm.options.get("minibatches", ppo.minibatches)
        activations = own.agents * _model(spec, team).activations / minibatches + 4 / len(layout.teams)
        numbers += spec.frames_per_iteration * ppo.width * activations
        numbers += (_COPIES_IN_TRAINING + len(settings.partners)) * weights[team]
        if settings.opponents == "league":
            copies = settings.league.size + 1  # The pool, and the opponent that is playing.
            numbers += copies * (sum(weights.values()) - weights[team])
    return int(4 * numbers)


def _weights(spec: RunSpec, team: str, layout: Layout) -> int:
    own, width = layout.teams[team], spec.ppo_of(team).width
    inputs = 4 * own.observation_size + layout.critic_size
    sets = 1 if spec.settings_of(team).share else own.agents
    return sets * width * (_model(spec, team).weights * width + inputs)


def gpu_bytes(device: str) -> int:
    return torch.cuda.get_device_properties(device).total_memory


def max_batch(spec: RunSpec, device: str) -> int:
    if device.startswith("cuda"):
        runs = int(_GPU_SHARE * gpu_bytes(device) // memory_bytes(spec))
    else:
        units = max(spec.ppo_of(team).width * _model(spec, team).time for team in spec.teams)
        runs = _CPU_BATCH_UNITS // (spec.frames_per_iteration * units)
    return runs if runs > 1 and choose_mode(spec).batched else 1


def worth_compiling(specs: Sequence[RunSpec], device: str) -> bool:
    """For all the runs of one architecture. A GPU's time goes by iterations, and a CPU's by frames."""
    if device.startswith("cuda"):
        return specs[0].iterations * (1 + len(specs) / 20) >= _COMPILE_ITERATIONS
    time = max(_model(specs[0], team).time for team in specs[0].teams)
    return sum(spec.frames for spec in specs) * time >= _COMPILE_FRAMES
