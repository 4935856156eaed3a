"""How many runs share a batch, how much memory they take, and whether compiling repays itself."""

import os
import shutil
from collections.abc import Sequence
from functools import lru_cache

import torch

from tom_bench import catalog
from tom_bench.config.settings import Plugin, RunSpec
from tom_bench.envs.simulator import Layout, Simulator
from tom_bench.training.modes import choose_mode

_CPU_BATCH_UNITS = 5 * 6_400 * 64
"""Frames in an iteration times width. Up to this, a CPU batch shares Python's cost and stays in the cache."""
_GRU_COST = 3
"""A GRU's time and activations, against an MLP's."""
_COMPILE_FRAMES, _COMPILE_ITERATIONS = 2_500_000, 400
"""From about here on, compiling with a cold cache saves more time than it takes."""
_GPU_SHARE = 0.2
"""Of a GPU's memory, for one batch; a few workers share the device."""


@lru_cache(maxsize=64)
def _probe(described: str) -> tuple[Layout, str | None]:
    task = Plugin.model_validate_json(described)
    simulator = Simulator(catalog.load_task(task.source)(**task.options), 1)
    return simulator.layout, simulator.untraceable


def _task(spec: RunSpec) -> tuple[Layout, str | None]:
    return _probe(spec.task.model_dump_json())  # As text, since an option may be a list or a dict.


def memory_bytes(spec: RunSpec) -> int:
    """A generous estimate for one run: an iteration's frames, and a minibatch's activations."""
    layout, ppo = _task(spec)[0], spec.ppo
    agents = sum(team.agents for team in layout.teams.values())
    observed = sum(team.agents * team.observation_size for team in layout.teams.values())
    stored = observed + 2 * layout.critic_size + agents * (32 + 2 * (agents + 1) * layout.beliefs.size)
    activations = agents * ppo.width * (60 if spec.model == "gru" else 16) / ppo.minibatches + 4 * ppo.width
    return int(4 * (spec.frames_per_iteration * (3 * stored + activations) + 150 * ppo.width**2))


def _cost(spec: RunSpec) -> int:
    return _GRU_COST if spec.model == "gru" else 1


def max_batch(spec: RunSpec, device: str) -> int:
    if device.startswith("cuda"):
        room = _GPU_SHARE * torch.cuda.get_device_properties(device).total_memory
        runs = int(room // memory_bytes(spec))
    else:
        runs = _CPU_BATCH_UNITS // (spec.frames_per_iteration * spec.ppo.width * _cost(spec))
    return runs if runs > 1 and choose_mode(spec).batched else 1


def has_compiler() -> bool:
    return bool(shutil.which(os.environ.get("CXX", "g++")))


def worth_compiling(specs: Sequence[RunSpec], device: str) -> bool:
    """For all the runs of one architecture. A GPU's time goes by iterations, and a CPU's by frames."""
    if device.startswith("cuda"):
        return specs[0].iterations * (1 + len(specs) / 20) >= _COMPILE_ITERATIONS and has_compiler()
    work = sum(spec.frames for spec in specs) * _cost(specs[0])
    return work >= _COMPILE_FRAMES and has_compiler()
