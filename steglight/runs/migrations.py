"""What brings a stored run's record up to today's format. Each migration has a golden run."""

from typing import Any

from steglight.evaluation.results import settings_from_format_1

MOVED_SINCE_FORMAT_1 = {
    "steglight.nets.generators.Compact": "steglight.methods.alis.generators.Compact",
    "steglight.nets.generators.UNet": "steglight.methods.alis.generators.UNet",
    "steglight.methods.rs.alis": "steglight.methods.alis.reference.alis",
    "steglight.nets.baluja.Baluja": "steglight.methods.baluja.Baluja",
    "steglight.nets.tdhn.TDHN": "steglight.methods.tdhn.TDHN",
    "steglight.nets.predictor.Predictor": "steglight.methods.transport.predictor.Predictor",
    "steglight.training.predictor.PredictorLearner": (
        "steglight.training.transport.learner.PredictorLearner"
    ),
    "steglight.data.contexts.Contexts": "steglight.training.transport.contexts.Contexts",
}
# Format 1 stored any key that was added with `+`, and read none of these.
UNREAD_IN_FORMAT_1 = (
    "callbacks", "logger", "metrics", "channels", "baseline", "init", "best", "save_stegos",
)  # fmt: skip
# It took any text in these as true, and noise of either sign.
SWITCHES = ("module.rounding", "network.cover_skips", "datamodule.jitter", "datamodule.colour")


def record_from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """The run.json of 0.1.0, with the settings as that release understood them."""
    settings: dict[str, Any] = {
        key: MOVED_SINCE_FORMAT_1.get(value, value) if key.endswith("_target_") else value
        for key, value in settings_from_format_1(record["settings"]).items()
        if not _was_unread(key)
    }
    settings |= {key: bool(settings[key]) for key in SWITCHES if key in settings}
    if "module.noise" in settings:
        settings["module.noise"] = abs(settings["module.noise"])
    overrides = [override for override in record["overrides"] if not _was_unread(override)]
    return record | {"format": 2, "settings": settings, "overrides": overrides}


def _was_unread(key: str) -> bool:
    return key.lstrip("+").partition("=")[0].partition(".")[0] in UNREAD_IN_FORMAT_1
