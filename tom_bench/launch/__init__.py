"""From a sweep to running batches."""
