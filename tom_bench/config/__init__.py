"""Typed settings, and the sweep files, baseline files and overrides that fill them in."""
