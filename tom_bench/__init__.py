"""A benchmark for theory of mind in multi-agent reinforcement learning."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `--help`, `list` and reports never wait for torch.
_HOMES = {
    "UsageError": "errors",
    "RunError": "errors",
    "run": "launch.runner",
    "load_results": "results.loading",
    "load_curves": "results.loading",
    "report": "results.report",
    "leaderboard": "results.leaderboard",
    "play": "evaluation.play",
    "score": "evaluation.score",
    "record": "evaluation.record",
    "load_policy": "evaluation.team_policy",
    "TeamPolicy": "evaluation.team_policy",
    "layout_of": "envs.adapters",
    "Settings": "config.settings",
    "Method": "methods.base",
    "FirstOrder": "methods.first_order",
    "SecondOrder": "methods.second_order",
    "Algorithm": "algorithms.base",
    "MAPPO": "algorithms.ppo",
    "IPPO": "algorithms.ppo",
    "PQN": "algorithms.pqn",
    "Model": "models.base",
    "Network": "models.heads",
    "Blueprint": "models.heads",
    "BeliefHead": "models.heads",
    "ResidualHead": "models.heads",
    "SecondOrderHead": "models.heads",
    "Critic": "models.heads",
    "Policy": "algorithms.policy",
    "TomLoss": "training.loss",
    "Task": "envs.task",
    "Rung": "envs.rung",
    "TurnGame": "envs.turns",
    "Symmetry": "envs.symmetries",
    "Score": "envs.task",
    "Controls": "envs.task",
    "script": "envs.task",
    "Binary": "envs.beliefs",
    "Categorical": "envs.beliefs",
    "Continuous": "envs.beliefs",
    "make_env": "envs.adapters",
    "make_scenario": "envs.adapters",
    "make_pettingzoo": "envs.adapters",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tom_bench' has no attribute {name!r}")
    return getattr(import_module(f"tom_bench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
