"""Statistics, tables and figures, made from stored results. Nothing here imports torch."""
