"""How strong a stamp must be on one picture, found by reading it back through channels."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from steglight.arrays import Array, Image
from steglight.errors import NoRoom
from steglight.evaluation.channels import Channel
from steglight.methods.stamp import lattice, luma, reader, tile
from steglight.methods.stamp.surface import ROUNDING, Proof, Surface

# A picture whose stamp does not survive these is refused.
REQUIRED = ("none", "posted")
# A stamp is made stronger for these too, but only while it stays faint.
HARSH = ("jpeg20", "resize50+jpeg75", "crop25", "noise10")
FAINT = 45.0  # dB
FAINT_AMPLITUDE = 1.2  # The deviation in levels, where the mask is 1.
FAINTEST = 54.0  # dB. Rounding to 8 bits would take most of a weaker stamp.
# For each size, the ratio of a stamp's energy to the noise at which nine in ten are read, in dB.
THRESHOLDS = {8: 24.5, 16: 26.0, 32: 28.7, 64: 31.7}
MARGIN = 2.0
ENOUGH = (-0.25, 1.0)  # How far a stamp may be from the strength that it needs, in dB.
ATTEMPTS = 6


class Stamped[Stego](NamedTuple):
    stego: Stego
    psnr: float
    survived: list[str]  # The channels through which the reader got the exact message.
    not_survived: list[str]
    checked_at: tuple[int, int]  # The width and height that went into those channels.


def error_at(psnr: float) -> float:
    return float(255**2 / 10 ** (psnr / 10))


class Sender:
    """Sends one stamp's carrier `values` on one cover, which is given as it is shown."""

    def __init__(self, cover: Image, values: Array, size: int) -> None:
        self.cover = luma.of(cover)
        self.values = values
        self.threshold = THRESHOLDS[size]
        self.side = round(luma.span(cover.shape) / reader.tiles_in(cover.shape))
        if not 2 * tile.HIGHEST < self.side <= min(self.cover.shape):
            raise NoRoom("the picture is too small or too narrow to hold a stamp")
        self.mask = luma.mask(self.cover)
        # Limits hold for the part that takes the stamp, however little of the picture that is.
        self.share = float(np.mean(self.mask > 0))
        if not self.share:
            raise NoRoom("the picture is blank, so a stamp would show")
        hidden = FAINT_AMPLITUDE**2 * float(np.mean(self.mask**2))
        self.faint = min(hidden, (error_at(FAINT) - ROUNDING) * self.share)

    def send[Stego](
        self, surface: Surface[Stego], floor: float, reads: Callable[[Image], bool]
    ) -> Stamped[Stego]:
        """`reads` says whether the reader gets the exact message from a picture."""
        most = 0.995 * (error_at(floor) - surface.overhead) * self.share
        # Margins do not show whether the reader finds the tile. If not, all strength goes in.
        for least in (error_at(FAINTEST) * self.share, most):
            proof, margins = self._settled(surface, floor, self._masked(), least, most)
            at_the_floor = margins["posted"] < MARGIN + ENOUGH[0]
            if at_the_floor:
                other = self._settled(surface, floor, self._steered(), least, most)
                proof, margins = max((proof, margins), other, key=lambda pair: pair[1]["posted"])
            survived = [
                name
                for name in (*REQUIRED, *HARSH)
                # Finding nothing takes the reader the longest, so it is spared the hopeless ones.
                if margins.get(name, 0) > -MARGIN and reads(Channel(name)(proof.shown, _random()))
            ]
            if set(REQUIRED) <= set(survived):
                failed = [name for name in HARSH if name not in survived]
                height, width = self.cover.shape
                return Stamped(proof.stego, proof.psnr, survived, failed, (width, height))
            if at_the_floor:
                break
        raise NoRoom(
            f"at {floor:g} dB the stamp would not survive being posted: the picture is too small, "
            "busy, blank or coarsely compressed. Try a shorter message or a lower psnr"
        )

    def _settled[Stego](
        self, surface: Surface[Stego], floor: float, pattern: Array, least: float, most: float
    ) -> tuple[Proof[Stego], dict[str, float]]:
        """The weakest stamp, with an error from `least` to `most`, that has its margin, or else
        the strongest.
        """
        settled = None
        too_lossy = NoRoom(f"saving the picture alone takes it under {floor:g} dB: lower the psnr")
        if most <= 0:
            raise too_lossy
        error, stamp = self._first_guess(pattern, least, most), surface.stamper(pattern)
        for _ in range(ATTEMPTS):
            proof = stamp(error)
            if proof.psnr < floor:
                error = most = 0.99 * error - 1.1 * (error_at(proof.psnr) - error_at(floor))
                if most <= 0:
                    break
                continue
            settled = proof, self._margins(luma.of(proof.shown))
            wanted = self._wanted(error, settled[1], least, most)
            if ENOUGH[0] < 10 * math.log10(error / wanted) < ENOUGH[1]:
                break
            # Once a stamp has been too weak, the search only goes up.
            error, least = wanted, wanted if wanted > error else least
        if settled is None:
            raise too_lossy
        return settled

    def _first_guess(self, pattern: Array, least: float, most: float) -> float:
        """From a trial on the reduced luma, which is quicker than any surface."""
        error = min(self.faint, most)
        trial = (self.cover + error**0.5 * pattern).round().clip(0, 255).astype(np.uint8)
        return self._wanted(error, self._margins(trial), least, most)

    def _wanted(self, error: float, margins: dict[str, float], least: float, most: float) -> float:
        """The error at which a stamp that has these `margins` at `error` would have `MARGIN`."""
        needs = {name: error * 10 ** ((MARGIN - margin) / 10) for name, margin in margins.items()}
        harsh = min(max(needs[name] for name in HARSH), self.faint)
        return min(max(needs["posted"], harsh, least), most)

    def _masked(self) -> Array:
        """The pattern that hides best."""
        return _normalised(self._tiled(self.values) * self.mask)

    def _steered(self) -> Array:
        """The pattern that reads best, for a busy picture. Texture gets no more than the rest."""
        # Steering takes second differences, which would favour the high frequencies.
        tiles = self._tiled(self.values * np.hypot(*tile.FREQUENCIES.T) ** -1.5)
        return _normalised(luma.steered(_normalised(tiles), self.cover) * np.minimum(self.mask, 1))

    def _tiled(self, values: Array) -> Array:
        height, width = self.cover.shape
        copies = -(-height // self.side), -(-width // self.side)
        return np.tile(tile.drawn(values, self.side), copies)[:height, :width]

    def _margins(self, stego: Image) -> dict[str, float]:
        return {name: self._margin(stego, Channel(name)) for name in ("posted", *HARSH)}

    def _margin(self, stego: Image, channel: Channel) -> float:
        """In dB above the threshold. A crop is taken at the corner where it does the most harm."""
        kept = 1.0
        for kind, strength in channel.steps:
            if kind == "crop" and strength:
                kept = math.sqrt(strength / 100)
            else:
                stego = channel.step(kind, strength, stego, _random())
        sides = np.diag(np.divide(stego.shape, self.cover.shape) * self.side)
        residual, sides = reader.rescaled(stego, sides, lattice.USUAL)
        spans = [(round(kept * side), side) for side in residual.shape]
        ends = [sorted({(0, part), (side - part, side)}) for part, side in spans]
        score = min(
            reader.aligned(residual[slice(*rows), slice(*columns)], sides, self.values).score
            for rows, columns in product(*ends)
        )
        # The score counts the stamp itself as noise, and so never passes √(2 × carriers).
        ratio = score**2 / max(1 - score**2 / (2 * tile.COUNT), 1e-3)
        return 10 * math.log10(max(ratio, 1)) - self.threshold


def _normalised(pattern: Array) -> Array:
    return pattern / np.float32(np.sqrt(np.mean(pattern**2)))


def _random() -> np.random.Generator:
    return np.random.default_rng(0)
