"""Reversible embedding in a JPEG: the stego is a JPEG, and the cover's file comes back.

The contract is `steglight.methods.dct.ReversibleInJpeg`. The task reads and writes the files, so
every method's growth is counted alike: with the standard Huffman tables, as in the papers.
"""

import io
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import PIL.Image

from steglight.arrays import Image
from steglight.errors import BadSetting
from steglight.evaluation.exhibits import Exhibit
from steglight.evaluation.metrics import STEGO_METRICS, Metric
from steglight.imagefiles.jpeg import Jpeg, Style
from steglight.methods.dct import ReversibleInJpeg
from steglight.tasks import payloads, reversible
from steglight.tasks.base import Case, TradeOff, Values
from steglight.tasks.reversible import ReversibleTask
from steglight.tasks.study import Study


def file_growth(cover_file: bytes, stego_file: bytes) -> float:
    return 8.0 * (len(stego_file) - len(cover_file))


class JpegTask(ReversibleTask):
    """Each cover is first saved by Pillow at `quality`, and PSNR is against that file, decoded."""

    name = "jpeg"
    title = "Reversible embedding in JPEG files"
    suffix = ".jpg"
    metrics = (
        Metric("scr", "SCR, net (bpp)", 4, "max", payloads.scr),
        *STEGO_METRICS,
        Metric("file_growth", "File growth (bits)", 0, "min", file_growth),
        Metric("recovered", "Recovered", 3, "max", reversible.recovered),
        Metric("wrong_payload", "Wrong payloads", 3, "min", payloads.wrong_payload),
    )
    headline = ("psnr", "file_growth")
    curves = ("psnr", "file_growth")
    trade_offs = (
        *ReversibleTask.trade_offs,
        TradeOff("capacity_growth", "Capacity against file growth", "scr", "file_growth"),
    )
    along = ("payload", "task.payload")

    def __init__(self, quality: int = 80, **options: Any) -> None:
        super().__init__(**options)
        if type(quality) is not int or not 1 <= quality <= 100:
            raise BadSetting(f"data.quality must be a whole number from 1 to 100, not {quality}")
        self.quality = quality

    def saved(self, pixels: Image) -> bytes:
        file = io.BytesIO()
        PIL.Image.fromarray(pixels).save(file, "JPEG", quality=self.quality)
        return file.getvalue()

    def pixels(self, saved: bytes) -> Image:
        return np.asarray(PIL.Image.open(io.BytesIO(saved)))

    def capacity(self, sender: Any, cover: Any) -> int:
        method: ReversibleInJpeg = sender
        return method.capacity(Jpeg.read(cover).components)

    def send(self, sender: Any, case: Case) -> Values:
        method: ReversibleInJpeg = sender
        cover = Jpeg.read(bytes(case.cover))
        stego = method.embed(cover.components, case.payload)
        return {"stego": cover.with_components(stego).write(Style())}

    def receive(self, receiver: Any, stego: Any) -> Values:
        method: ReversibleInJpeg = receiver
        file = Jpeg.read(stego)
        extracted, cover = method.extract(file.components)
        return {"extracted": extracted, "restored": file.with_components(cover).write(Style())}

    @classmethod
    def condition(cls, settings: Mapping[str, Any]) -> str:
        return f"{super().condition(settings)}, quality {settings.get('task.quality')}"

    @classmethod
    def is_ranked(cls, metric: str, settings: Mapping[str, Any]) -> bool:
        return super().is_ranked("psnr" if metric == "file_growth" else metric, settings)

    @classmethod
    def exhibits(cls, study: Study) -> Iterator[Exhibit]:
        yield from ()
