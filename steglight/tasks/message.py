"""Hiding bytes that come back exactly, while the cover does not.

The contract is `steglight.methods.Message`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from steglight.arrays import Image
from steglight.evaluation.metrics import STEGO_METRICS, Metric
from steglight.methods import Message
from steglight.tasks.base import Case, Task, TradeOff, Values
from steglight.tasks.payloads import Payload, scr, wrong_payload


def exact(payload: bytes, extracted: bytes) -> bool:
    return extracted == payload


class MessageTask(Task):
    """`payload` is bits (128), or bits for each pixel (0.4 or 0.4bpp)."""

    name = "message"
    title = "Messages"
    contract = Message
    metrics: ClassVar[Sequence[Metric]] = (
        Metric("scr", "SCR, net (bpp)", 4, "max", scr),
        *STEGO_METRICS,
        Metric("exact", "Exact messages", 3, "max", exact),
        Metric("wrong_payload", "Wrong payloads", 3, "min", wrong_payload),
    )
    headline = ("psnr", "exact")
    robustness = ("exact", "wrong_payload")
    trade_offs = (TradeOff("capacity_distortion", "Capacity against distortion", "scr", "psnr"),)
    along = ("payload", "task.payload")
    zero_if_refused = ("exact", "wrong_payload")
    zero_without_room = ("scr",)
    promise = "exact"

    def __init__(self, payload: float | str = 128, **options: Any) -> None:
        super().__init__(**options)
        self.payload = Payload.parse(payload)

    def payload_for(self, sender: Message, case: Case, cover: Image) -> bytes:
        return self.random(case).bytes(self.payload.size(cover))

    def send(self, sender: Message, case: Case) -> Values:
        return {"stego": sender.embed(case.cover, case.payload)}

    def receive(self, receiver: Message, stego: Image) -> Values:
        return {"extracted": receiver.extract(stego)}

    @classmethod
    def condition(cls, settings: Mapping[str, Any]) -> str:
        return str(Payload.parse(settings["payload"]))

    @classmethod
    def is_ranked(cls, metric: str, settings: Mapping[str, Any]) -> bool:
        return metric != "scr"
