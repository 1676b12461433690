"""One method for each contract, and a learner. docs/adding-a-method.md explains them."""

import numpy as np
import torch
from torch import nn

from steglight.errors import NoRoom
from steglight.nets.pair import HidingPair
from steglight.training.base import Learner


class Shift:
    """Histogram shifting of the differences within pairs of pixels: an equal pair takes a bit.

    To stay short, it has no location map, and refuses a cover in which a pixel would overflow.
    """

    def capacity(self, cover):
        left, right = pairs(cover)
        if (right[right >= left] == 255).any():
            return 0
        return max(min(np.count_nonzero(left == right) // 8 - 1, 255), 0)

    def embed(self, cover, payload):
        if len(payload) > self.capacity(cover) or not self.capacity(cover):
            raise NoRoom("the payload does not fit")
        stego = cover.copy()
        left, right = pairs(stego)
        bits = np.unpackbits(np.frombuffer(bytes([len(payload)]) + payload, np.uint8))
        equal = np.flatnonzero(left == right)[: len(bits)]
        right[right > left] += 1
        right[equal] += bits
        return stego

    def extract(self, stego):
        cover = stego.copy()
        left, right = pairs(cover)
        steps = right.astype(int) - left
        message = np.packbits(steps[(steps == 0) | (steps == 1)]).tobytes()
        right[steps > 0] -= 1
        return message[1 : 1 + message[0]], cover


def pairs(image):
    """Two views of a contiguous image."""
    pixels = image.reshape(-1)[: image.size // 2 * 2]
    return pixels[::2], pixels[1::2]


class Small(HidingPair):
    halo = 2

    def __init__(self, width):
        super().__init__()
        self.hider, self.revealer = (
            nn.Sequential(
                nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, 3, 3, padding=1)
            )
            for inputs in (6, 3)
        )

    def hide(self, cover, secret):
        return cover + self.hider(torch.cat([cover, secret], dim=1))

    def reveal(self, stego):
        return self.revealer(stego)


class AbsoluteLearner(Learner):
    """Trains a pair on absolute errors."""

    def __init__(self, secret_weight, **options):
        super().__init__(**options)
        self.secret_weight = secret_weight

    def losses(self, batch):
        cover, secret = batch[0] / 255, batch[1] / 255
        stego = self.network.hide(cover, secret)
        errors = (stego - cover).abs().mean(), (self.network.reveal(stego) - secret).abs().mean()
        return {"loss": errors[0] + self.secret_weight * errors[1], "secret_loss": errors[1]}
