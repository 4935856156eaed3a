"""Tasks as batched worlds."""
