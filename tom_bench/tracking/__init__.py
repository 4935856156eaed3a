"""Weights & Biases. Importing this package does not import wandb."""

from tom_bench.tracking.logger import follow, upload

__all__ = ["follow", "upload"]
