"""Hiding bytes so that they and the cover come back exactly.

The contract is `steglight.methods.Reversible`.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from steglight.arrays import Image
from steglight.errors import NoRoom
from steglight.evaluation.exhibits import Exhibit
from steglight.evaluation.groups import Group
from steglight.evaluation.metrics import STEGO_METRICS, Metric
from steglight.methods import Reversible
from steglight.tasks.base import Case, Task, TradeOff, Values
from steglight.tasks.payloads import Payload, bounded, scr, wrong_payload
from steglight.tasks.reversible import alis_paper
from steglight.tasks.study import Study


def recovered(payload: bytes, extracted: bytes, cover_file: Any, restored: Any) -> bool:
    # NumPy would compare bytes as text, without their trailing zeros.
    same = (
        restored == cover_file
        if type(cover_file) is bytes
        else np.array_equal(restored, cover_file)
    )
    return bool(extracted == payload and same)


class ReversibleTask(Task):
    """`payload` is bits (10000), bits for each pixel (0.5 or 0.5bpp), or None for the capacity."""

    name = "reversible"
    title = "Reversible embedding"
    contract = Reversible
    metrics: ClassVar[Sequence[Metric]] = (
        Metric("scr", "SCR, net (bpp)", 4, "max", scr),
        *alis_paper.RATES,
        *STEGO_METRICS,
        Metric("recovered", "Recovered", 3, "max", recovered),
        Metric("wrong_payload", "Wrong payloads", 3, "min", wrong_payload),
        *alis_paper.BLOCK_COUNTS,
    )
    headline: ClassVar[Sequence[str]] = ("ber", "scr", "psnr")
    curves: ClassVar[Sequence[str]] = ("ber", "dcr", "scr", "psnr", "ssim")
    robustness = ("recovered", "wrong_payload")
    trade_offs: ClassVar[Sequence[TradeOff]] = (
        TradeOff("capacity_distortion", "Capacity against distortion", "scr", "psnr"),
    )
    along: ClassVar[tuple[str, ...]] = ("payload", "task.payload", "method.plane")
    picture_titles = {
        "cover": "Cover",
        "reference": "Reference",
        "stego": "Stego",
        "real_plane": "Real plane",
        "synthetic_plane": "Synthetic plane",
        "rs_map": "RS map",
    }
    zero_if_refused = ("recovered", "wrong_payload")
    zero_without_room = ("scr",)
    promise = "recovered"

    def __init__(self, payload: float | str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.payload = None if payload is None else Payload.parse(payload)

    def payload_for(self, sender: Reversible, case: Case, cover: Image) -> bytes:
        if self.payload is not None:
            return self.random(case).bytes(self.payload.size(cover))
        if not (size := self.capacity(sender, case.cover)):
            raise NoRoom("the cover has no capacity")
        return self.random(case).bytes(bounded(size, cover))

    def capacity(self, sender: Reversible, cover: Image) -> int:
        return sender.capacity(cover)

    def send(self, sender: Reversible, case: Case) -> Values:
        return {"stego": sender.embed(case.cover, case.payload)}

    def receive(self, receiver: Reversible, stego: Image) -> Values:
        extracted, restored = receiver.extract(stego)
        return {"extracted": extracted, "restored": restored}

    @classmethod
    def condition(cls, settings: Mapping[str, Any]) -> str:
        if settings.get("payload") is not None:
            return str(Payload.parse(settings["payload"]))
        plane = settings.get("method.plane")
        return "capacity" if plane is None else f"capacity, β = {plane}"

    @classmethod
    def counts_without_room(cls, metric: str, settings: Mapping[str, Any]) -> bool:
        """A capacity of 0 is a measurement. A given payload that does not fit is none."""
        return settings.get("payload") is None

    @classmethod
    def is_ranked(cls, metric: str, settings: Mapping[str, Any]) -> bool:
        """At capacity each method carries another payload, so less distortion proves nothing."""
        if settings.get("payload") is None:
            return metric not in (each.name for each in STEGO_METRICS)
        return metric != "scr"

    @classmethod
    def exhibits(cls, study: Study) -> Iterator[Exhibit]:
        return alis_paper.exhibits(study)

    @classmethod
    def conclusion(cls, study: Study, ours: Group, baseline: Group) -> str:
        (rate, other_rate), (psnr, other_psnr) = (
            [study.value(group, name) for group in (ours, baseline)] for name in ("scr", "psnr")
        )
        start = f"On the same {ours['images']:,} image{'s' * (ours['images'] != 1)},"
        payload = ours["settings"].get("payload")
        if not (psnr.exists and other_psnr.exists):
            if psnr.exists:
                return f"{start} {ours.label} carries {rate} bpp, and {baseline.label} nothing."
            theirs = f"{other_rate} bpp" if other_psnr.exists else "nothing either"
            return f"{start} {ours.label} carries nothing, and {baseline.label} {theirs}."
        if payload is None:
            return (
                f"{start} {ours.label} carries {rate.mean / other_rate.mean:.2f} times as much as "
                f"{baseline.label}: {rate} against {other_rate} bpp, at {psnr} and {other_psnr} dB."
            )
        if not (psnr.comparable and other_psnr.comparable):
            return super().conclusion(study, ours, baseline)
        lead = psnr.mean - other_psnr.mean
        return (
            f"{start} at {Payload.parse(payload)}, the stegos of {ours.label} are {abs(lead):.2f} "
            f"dB {'closer to' if lead >= 0 else 'further from'} their covers than those of "
            f"{baseline.label}: {psnr} against {other_psnr} dB."
        )
