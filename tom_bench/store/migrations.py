"""Bringing the content of an older format's files up to date, as they are read. No file is rewritten.

A field that an older file lacks takes its default, so the default of an added field must always mean
what happened before the field existed.
"""

import hashlib
from collections.abc import Callable
from typing import Any

from pydantic_core import to_json

from tom_bench.store.identity import digest

Content = dict[str, Any]

FORMAT_1_PPO = [
    {"learning_rate": 0.008806, "entropy": 0.02374, "clip": 0.2038, "gae_lambda": 0.8432},
    {"learning_rate": 0.009244, "entropy": 0.03304, "clip": 0.2822, "gae_lambda": 0.9516},
    {"learning_rate": 0.006279, "entropy": 0.03462, "clip": 0.1837, "gae_lambda": 0.8033},
]
"""The settings that format 1's bundled baselines had of their own, and passed to those built on them."""
FORMAT_1_BASELINES = {
    "controls": ("zero_reward_good", "zero_reward_adversary"),
    "tuning": ("first_order", "second_order_good", "second_order_adversary"),
}
"""By bundled sweep, the baselines that it trained in format 1 and no longer lists."""

_RUN = "task baseline variant seed teams frames model schedule ppo evaluation"
_PLUGIN = "name digest bundled version options"
_PPO = (
    "envs steps epochs minibatches width swap_frames learning_rate final_rate clip entropy discount "
    "gae_lambda gradient_clip"
)
_EVALUATION = "points episodes final_episodes"


def _only(fields: str, content: Content) -> Content:
    return {name: content[name] for name in fields.split()}


def format_1_settings(spec: Content) -> Content:
    """The fields of a dumped `RunSpec` that format 1 hashed, in its order."""
    return _only(_RUN, spec) | {
        "task": _only(_PLUGIN, spec["task"]),
        "teams": {team: _only(_PLUGIN, method) for team, method in dict(spec["teams"]).items()},
        "ppo": _only(_PPO, spec["ppo"]),
        "evaluation": _only(_EVALUATION, spec["evaluation"]),
    }


def _store_the_key(record: Content) -> Content:
    """Format 1 computed it afresh, to find the run in `wandb.json`."""
    return record | {"key": digest(format_1_settings(record["spec"]))}


def _store_the_names(pending: Content) -> Content:
    """Format 1 computed them afresh, to find each batch's checkpoints."""

    def named(batch: Content) -> Content:
        specs = [format_1_settings(spec) for spec in batch["specs"]]
        hashed = to_json({"specs": specs, "device": batch["device"], "compiled": batch["compiled"]})
        return batch | {"name": hashlib.sha256(hashed).hexdigest()[:16]}

    return pending | {"batches": list(map(named, pending["batches"]))}


STEPS: dict[int, dict[str, Callable[[Content], Content]]] = {
    1: {"run.json": _store_the_key, "batches.json": _store_the_names},
}
"""For each older format, what turns a file into the next format's. The other files only gained fields."""


def migrate(file_name: str, content: Content) -> Content:
    while (version := content["format"]) in STEPS:
        content = STEPS[version].get(file_name, dict)(content) | {"format": version + 1}
    return content
