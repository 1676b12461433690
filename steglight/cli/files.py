"""Each verb on one file: read it, call the API, and write what cannot be lost."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from steglight import api, imagefiles, quality
from steglight.arrays import Image
from steglight.atomic import replacing
from steglight.cli.passphrase import Passphrase
from steglight.errors import (
    BadImage,
    BadOutput,
    NoPayload,
    PassphraseRequired,
)
from steglight.imagefiles import Picture
from steglight.methods.peaks import Secret, peak_of
from steglight.methods.samples import Rules

# `capacity` measures the quality at these shares of what fits.
SHARES = (1 / 256, 1 / 32, 1 / 4, 1)
MOST_MEASURED = 1 << 21
STRIP = 48


@dataclass(frozen=True)
class Files:
    """The options that hold for every file of one command."""

    model: Path | None = None
    force: bool = False

    def check_output(self, path: Path) -> None:
        if path.is_dir():
            raise BadOutput(f"{path} is a folder")
        if path.exists() and not path.is_file():
            raise BadOutput(f"{path} is not an ordinary file")
        if path.exists() and not self.force:
            raise BadOutput(f"{path} exists: give --force to replace it")
        if not path.parent.is_dir():
            raise BadOutput(f"there is no folder {path.parent}")

    def embed(
        self, source: Path, target: Path, payload: bytes, passphrase: str | None, nest: bool
    ) -> dict[str, Any]:
        cover = self._cover(source, target)
        if not nest and _holds(cover.samples) == "payload":
            raise BadImage(
                f"{source} already carries a payload: give --nest to add another over it"
            )
        stego = api.embed(cover.samples, payload, passphrase=passphrase, **self._rules(cover))
        imagefiles.write(target, replace(cover, samples=stego))
        return {
            "bytes": len(payload),
            "psnr": _psnr(cover, stego),
            "sealed": passphrase is not None,
            "restores": _restores(cover, target),
        }

    def open(self, source: Path, passphrase: Passphrase) -> tuple[bytes, Picture]:
        """The payload and the restored picture."""
        stego = imagefiles.read(source)
        payload, cover = passphrase.reading(
            lambda given: api.extract(stego.samples, passphrase=given, model=self.model),
            PassphraseRequired,
        )
        return payload, replace(stego, samples=cover)

    def save(
        self, payload: bytes, cover: Picture, output: Path | None, restore: Path | None
    ) -> dict[str, Any]:
        outcome: dict[str, Any] = {"bytes": len(payload)}
        if restore is not None:
            imagefiles.output_format(restore, cover.format)
        # The payload first: the restored image may replace the stego, its only other copy.
        if output is not None:
            with replacing(output) as draft:
                draft.write_bytes(payload)
        if restore is not None:
            imagefiles.write(restore, cover)
            # The stego does not say whether its original was decoded on the way in.
            outcome["restores"] = _restores(cover, restore).replace(
                "bytes", "bytes, unless decoded"
            )
        return outcome

    def capacity(self, source: Path) -> dict[str, Any]:
        cover = imagefiles.read(source)
        size = api.capacity(cover.samples, **self._rules(cover))
        part = _part_of(cover.samples)
        sample = replace(cover, samples=part)
        room = size if part.size == cover.samples.size else api.capacity(part, **self._rules(cover))
        qualities = []
        for length in sorted({math.ceil(room * share) for share in SHARES} - {0}):
            stego = api.embed(part, bytes(length), passphrase=None, **self._rules(cover))
            qualities.append({"bytes": length * size // room, "psnr": _psnr(sample, stego)})
        return {"bytes": size, "qualities": qualities, "estimated": part.size < cover.samples.size}

    def hide(
        self, source: Path, secret_file: Path, target: Path, passphrase: str | None, **floors: Any
    ) -> dict[str, Any]:
        cover = self._cover(source, target)
        if _holds(cover.samples) == "payload":
            raise BadImage(f"{source} already carries a payload: extract it first")
        if _holds(cover.samples) == "image":
            raise BadImage(f"{source} already hides an image, which another would destroy")
        secret = _bare(imagefiles.read(secret_file), rgb=self.model is not None)
        stego = api.hide(
            cover.samples, secret, passphrase=passphrase, **floors, **self._rules(cover)
        )
        revealed = api.reveal(stego, passphrase=passphrase, model=self.model)
        imagefiles.write(target, replace(cover, samples=stego))
        return {"psnr": _psnr(cover, stego), "secret_psnr": Secret(secret).psnr(revealed)}

    def reveal(self, source: Path, target: Path, passphrase: Passphrase) -> dict[str, Any]:
        self.check_output(target)
        imagefiles.output_format(target)
        stego = imagefiles.read(source).samples
        # No passphrase would help with a stego of `embed`, or with a trained model.
        sign = PassphraseRequired if self.model or _holds(stego) == "payload" else NoPayload
        secret = passphrase.reading(
            lambda given: api.reveal(stego, passphrase=given, model=self.model), sign
        )
        picture = imagefiles.plain(secret)
        imagefiles.write(target, picture)
        return dict(zip(("height", "width", "bands"), picture.samples.shape[1:], strict=True))

    def _cover(self, source: Path, target: Path) -> Picture:
        cover = imagefiles.read(source)
        imagefiles.output_format(target, cover.format)
        self.check_output(target)
        return cover

    def _rules(self, picture: Picture) -> dict[str, Any]:
        return {
            "value_range": picture.value_range,
            "nodata": picture.nodata,
            "keep": picture.alpha,
            "model": self.model,
        }


def _holds(samples: Image) -> str | None:
    mark = api.info(samples)
    return mark and mark.holds


def _part_of(samples: Image) -> Image:
    """Evenly spaced frames, or strips of rows, that stand for a large image."""
    frames = samples[:: math.ceil(samples.size / MOST_MEASURED)]
    kept = np.arange(samples.shape[1]) // STRIP % math.ceil(frames.size / MOST_MEASURED) == 0
    return frames[:, kept]


def _psnr(cover: Picture, stego: Image) -> float:
    rules = Rules.of(cover.samples, cover.value_range, cover.nodata, cover.alpha)
    return quality.psnr(cover.samples, stego, peak_of(cover.samples, rules))


def _restores(picture: Picture, output: Path) -> str:
    if imagefiles.output_format(output, picture.format).name != picture.format:
        return "samples"
    return "bytes" if picture.byte_exact else "samples and tags"


def _bare(secret: Picture, rgb: bool) -> Image:
    """Upright samples, which mean the same without the file's tags."""
    if len(secret.samples) > 1:
        raise BadImage(f"a secret is one picture, and this file has {len(secret.samples)} frames")
    if rgb and (secret.alpha or secret.value_range != (0, 255)):
        raise BadImage("a trained model hides 8-bit secrets without alpha; go without --model")
    if rgb or secret.colour in ("CMYK", "YCbCr"):
        return np.asarray(secret.to_pillow().convert("RGB"))
    samples = secret.upright().copy()
    if secret.colour == "inverted grey":
        samples[..., 0] = sum(secret.value_range) - samples[..., 0]
    return samples
