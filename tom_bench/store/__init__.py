"""The stored formats, their migrations and the results folder. Nothing here imports torch."""
