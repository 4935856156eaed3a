"""Training settings that several built-in tasks share."""

TUNED_PPO = {"learning_rate": 0.008806, "entropy": 0.02374, "clip": 0.2038, "gae_lambda": 0.8432}
"""The settings that won the sweep `tuning` for plain MAPPO on `physical_deception`.

A task keeps them unless a challenger in its own search gains more than 0.05 of scaled score.
"""

SMALL_GAME_PPO = {"envs": 256, "steps": 2, "epochs": 2, "minibatches": 1, "width": 32, "discount": 1.0}
"""For games of two moves, which need many small iterations."""
