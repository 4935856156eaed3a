"""Folders that release 0.1.0 wrote, in format 1. Never edit them.

`LINE` was interrupted in second_order_good's sixth iteration of eight, after first_order had finished and
before second_order_adversary began. Repeating it with the same release gave the finished folder.
"""

import shutil
from pathlib import Path

LINE = (
    "run quick baselines=[first_order,second_order_good,second_order_adversary] frames=64 "
    "schedule=alternating task.max_steps=4 ppo.envs=4 ppo.steps=2 ppo.epochs=1 ppo.minibatches=1 ppo.width=4 "
    "ppo.swap_frames=16 evaluation.points=2 evaluation.episodes=4 evaluation.final_episodes=16 workers=0 "
    "device=cpu checkpoint_seconds=0"
)


def folder(name):
    return Path(__file__).with_name(f"format_1_{name}")


def copy(name, parent):
    """`name` is `interrupted`, `finished` or `recurrent`."""
    return shutil.copytree(folder(name), parent / name)


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}
