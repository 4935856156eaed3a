"""Measurements of trained and scripted teams."""
