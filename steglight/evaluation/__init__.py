"""Metrics, channels, the files that a run leaves, and the means to compare runs."""

RESULTS = "results.json"
