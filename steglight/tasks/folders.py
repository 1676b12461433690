"""Stegos that were made elsewhere. They are measured and detected, and nothing is extracted."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from steglight.arrays import Image
from steglight.evaluation.metrics import STEGO_METRICS, Metric
from steglight.tasks.base import Case, Task, Values
from steglight.tasks.payloads import Payload


class FoldersTask(Task):
    """`payload` is what the user says that the stegos hold. It places them in the plots."""

    name = "folders"
    title = "Stegos made elsewhere"
    metrics = (Metric("scr", "Payload as stated (bpp)", 4), *STEGO_METRICS)
    along = ("payload", "task.payload", "images")

    def __init__(self, payload: float | str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.payload = None if payload is None else Payload.parse(payload)

    def send(self, sender: Any, case: Case) -> Values:
        return {"stego": case.secret}

    def receive(self, receiver: Any, stego: Image) -> Values:
        return {}

    def score(self, values: Values, metrics: Iterable[Metric]) -> dict[str, float]:
        figures = super().score(values, metrics)
        if self.payload is None:
            return figures
        pixels = 1 if self.payload.per_pixel else math.prod(values["cover"].shape[:2])
        return {"scr": self.payload.amount / pixels} | figures

    @classmethod
    def condition(cls, settings: Mapping[str, Any]) -> str:
        payload = settings.get("payload")
        return "payload not stated" if payload is None else str(Payload.parse(payload))
