"""A metric, a channel and a task of one's own. The docs on each explain them."""

import numpy as np

from steglight.errors import NoPayload, NoRoom
from steglight.evaluation.metrics import STEGO_METRICS, Metric
from steglight.tasks import Task, TradeOff


def largest_change(cover, stego):
    return np.abs(stego.astype(int) - cover).max()


def posterise(image, strength):
    """Keeps the highest `strength` bits."""
    return image & (0xFF00 >> int(strength) & 0xFF)


def right_bits(payload, guess):
    return 1 - np.unpackbits(np.frombuffer(payload, np.uint8) ^ guess).mean()


class Tagging(Task):
    """Marks a cover with a tag of `length` bytes, of which the receiver gets most bits right."""

    name = "tagging"
    title = "Tagging"
    metrics = (Metric("right_bits", "Right bits", 3, "max", right_bits), *STEGO_METRICS)
    headline = ("right_bits", "psnr")
    robustness = ("right_bits",)
    trade_offs = (TradeOff("bits_psnr", "Right bits against PSNR", "psnr", "right_bits"),)
    along = ("method.step",)

    def __init__(self, length, **options):
        super().__init__(**options)
        self.length = length

    def payload_for(self, sender, case, cover):
        return self.random(case).bytes(self.length)

    def send(self, sender, case):
        return {"stego": sender.tag(case.cover, case.payload)}

    def receive(self, receiver, stego):
        return {"guess": receiver.read(stego, self.length)}


class Rows:
    """Row i of the image carries bit i, in the level that each of its pixels has modulo `step`."""

    def __init__(self, step):
        self.step = step

    def tag(self, cover, tag):
        bits = np.unpackbits(np.frombuffer(tag, np.uint8))
        if len(bits) > len(cover):
            raise NoRoom("the cover has too few rows")
        stego = cover.copy()
        rows = stego[: len(bits)]
        rows[:] = rows // self.step * self.step + (1 + 2 * bits[:, None]) * self.step // 4
        return stego

    def read(self, stego, length):
        if 8 * length > len(stego):
            raise NoPayload("the image has too few rows")
        votes = stego[: 8 * length] % self.step >= self.step / 2
        return np.packbits(votes.mean(axis=1) > 0.5)
