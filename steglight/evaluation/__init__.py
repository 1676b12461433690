"""Real round trips, their metrics, and the files that a run leaves."""

RESULTS = "results.json"
