"""Stored results, and what is made from them. Nothing here imports torch."""
