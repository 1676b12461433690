"""Decoded, resized images, cached once and mapped into every rank and job that wants them."""

import hashlib
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
import pooch
from filelock import FileLock
from tqdm import tqdm

from steglight import imagefiles
from steglight.arrays import Array, Image
from steglight.atomic import replacing
from steglight.errors import BadData

# Change this when decoding gives other pixels, so that old caches are passed over.
DECODING = 1
AT_ONCE = 64
# In place of a Pillow mode: grey or RGB as each file is, and never scaled down to 8 bits.
AS_STORED = "as stored"


class Entry(NamedTuple):
    name: str
    offset: int
    shape: list[int]
    digest: str
    window: tuple[int, int, int, int] | None = None  # A tile's top, left, height and width.


@dataclass(frozen=True)
class ImageSet:
    """Read-only 8-bit images, `(height, width)` or `(height, width, 3)`."""

    pixels: Array
    entries: list[Entry]

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Image:
        _, offset, shape, _, window = self.entries[index]
        image = self.pixels[offset : offset + math.prod(shape)].reshape(shape)
        if window is None:
            return image
        top, left, height, width = window
        return image[top : top + height, left : left + width].copy()

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    @property
    def digests(self) -> list[str]:
        return [entry.digest for entry in self.entries]

    def only(self, names: Iterable[str]) -> ImageSet:
        by_name = {entry.name: entry for entry in self.entries}
        return ImageSet(self.pixels, [by_name[name] for name in names])

    def tiled(self, side: int) -> ImageSet:
        """Squares named `NAME#1` and on, by rows. Each keeps its picture's digest.

        What is left over at the right and the bottom is dropped, and a shorter side stays whole.
        """
        entries = []
        for entry in self.entries:
            height, width = (min(side, length) for length in entry.shape[:2])
            corners = product(
                range(0, entry.shape[0] - height + 1, height),
                range(0, entry.shape[1] - width + 1, width),
            )
            entries += [
                entry._replace(name=f"{entry.name}#{number}", window=(top, left, height, width))
                for number, (top, left) in enumerate(corners, 1)
            ]
        return ImageSet(self.pixels, entries)

    def without_repeats(self) -> ImageSet:
        """Copies of one image would otherwise land on both sides of a split."""
        return ImageSet(self.pixels, list({entry.digest: entry for entry in self.entries}.values()))


def cache_folder(kind: str) -> Path:
    folder = Path(os.environ.get("STEGLIGHT_CACHE") or pooch.os_cache("steglight")) / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def load(files: Mapping[str, Path], mode: str, size: int | None) -> ImageSet:
    """The files in Pillow's `mode`, resized to `size`² by Lanczos."""
    if not files:
        return ImageSet(np.empty(0, np.uint8), [])
    key = hashlib.sha256(repr((DECODING, PIL.__version__, mode, size)).encode())
    for name, path in files.items():
        status = path.stat()
        key.update(
            ascii(
                (name, str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            ).encode()
        )
    pixels = cache_folder("decoded") / key.hexdigest()[:32]
    index = pixels.with_suffix(".json")
    with FileLock(pixels.with_suffix(".lock")):
        if not (index.exists() and pixels.exists()):
            entries = []
            with replacing(pixels) as draft, draft.open("wb") as file:
                images = _decoded(list(files.values()), mode, size)
                for name, (image, digest) in zip(files, images, strict=True):
                    entries.append((name, file.tell(), image.shape, digest))
                    file.write(image.data)
            with replacing(index) as draft:
                draft.write_text(json.dumps(entries))
    listed = [Entry(*entry) for entry in json.loads(index.read_text())]
    return ImageSet(np.asarray(np.memmap(pixels, mode="r")), listed)


def _decoded(paths: list[Path], mode: str, size: int | None) -> Iterator[tuple[Image, str]]:
    progress = tqdm(total=len(paths), desc="Decoding", unit="image", delay=2, leave=False)
    with progress, ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        for start in range(0, len(paths), AT_ONCE):
            for decoded in pool.map(partial(_decode, mode, size), paths[start : start + AT_ONCE]):
                progress.update()
                yield decoded


def _decode(mode: str, size: int | None, path: Path) -> tuple[Image, str]:
    picture = imagefiles.read(path)
    original = picture.to_pillow()
    if mode == AS_STORED:
        if np.ptp(picture.value_range) > 255:
            raise BadData(f"{path} has more than 8 bits, and scaling it would wipe out its changes")
        mode = "L" if original.mode == "L" else "RGB"
    # Of the grey original, so that one image has one digest in any mode and at any size.
    grey = original.convert("L")
    digest = hashlib.sha256(repr(grey.size).encode() + grey.tobytes()).hexdigest()[:24]
    image = grey if mode == "L" else original.convert(mode)
    if size is not None:
        image = image.resize((size, size), PIL.Image.Resampling.LANCZOS)
    return np.asarray(image), digest
