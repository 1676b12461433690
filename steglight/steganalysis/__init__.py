"""Detectors that learn to tell a method's stegos from covers. docs/steganalysis.md has more."""
