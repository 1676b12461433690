"""Launching runs: one job, its folder, and resuming it."""

from pathlib import Path

# A wheel carries the configs inside the package. A checkout has them beside it.
_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
