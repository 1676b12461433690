"""Covers and stegos that were made elsewhere, in two folders."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from steglight.arrays import Image
from steglight.data.cache import AS_STORED, ImageSet, load
from steglight.data.modules import ImageData
from steglight.data.sources import Files, Source, Split, digest_of, images_in
from steglight.errors import BadData, BadSetting
from steglight.tasks import Case


@dataclass(kw_only=True)
class TwoFolders(Source):
    """The covers are in `test`. Each has its stego under the same name, with any suffix."""

    stegos: str | Path | None = None

    def pairs(self) -> tuple[ImageSet, ImageSet]:
        """In the same order, and with their samples as they are."""
        if not isinstance(self.test, str | Path) or not isinstance(self.stegos, str | Path):
            raise BadData("give one folder of each: data.test=COVERS data.stegos=STEGOS")
        if self.size is not None:
            raise BadSetting("resizing would wipe out what the stegos hold: leave data.size null")
        if self.train:
            raise BadSetting("the detector splits the pairs itself: leave data.train null")
        cover_files = images_in(self.test)
        stego_files = _matched(cover_files, images_in(self.stegos))
        covers, stegos = (load(files, AS_STORED, None) for files in (cover_files, stego_files))
        for cover, stego in zip(covers.entries, stegos.entries, strict=True):
            if cover.shape[:2] != stego.shape[:2]:
                sizes = (f"{each.shape[1]}×{each.shape[0]}" for each in (cover, stego))
                raise BadData(f"the cover {cover.name} is {', and its stego '.join(sizes)}")
        if self.tile is None:
            return covers, stegos
        return covers.tiled(self.tile), stegos.tiled(self.tile)


def _matched(covers: Files, stegos: Files) -> Files:
    """The stegos in the order of their covers."""

    def stem(name: str) -> str:
        return name.removesuffix(PurePath(name).suffix)

    renamed = defaultdict(list)
    for name in sorted(stegos.keys() - covers.keys()):
        renamed[stem(name)].append(name)
    matched = {}
    for cover in covers:
        found = [cover] if cover in stegos else renamed.pop(stem(cover), [])
        if len(found) != 1:
            raise BadData(
                f"the cover {cover} needs one stego of its name, with any suffix, and has "
                + (" and ".join(found) or "none")
            )
        matched[found[0]] = stegos[found[0]]
    if left := sorted(stegos.keys() - matched.keys()):
        raise BadData(f"the stego {left[0]} has no cover of its name")
    return matched


class GivenPairs(ImageData):
    """A case has the stego as its second image, `secret`. If any image is in colour, all are."""

    def __init__(self, source: TwoFolders, **options: Any) -> None:
        covers, self.stegos = source.pairs()
        nothing = covers.only([])
        super().__init__(Split(nothing, nothing, covers, nothing, nothing), **options)
        self.colour = any(len(entry.shape) == 3 for entry in covers.entries + self.stegos.entries)

    def batch(self, epoch: int, step: int, share: slice) -> Any:
        raise BadSetting("folders of covers and stegos train no method")

    def case(self, stage: str, index: int) -> Case:
        covers = self.covers.test
        cover, stego = (self._alike(images[index]) for images in (covers, self.stegos))
        return Case(index, covers.entries[index].name, cover, stego)

    def describe(self) -> dict[str, dict[str, int | str]]:
        """The test's own digest stays that of the covers, so that methods compare on them."""
        described = super().describe()
        described["covers"]["digest"] = digest_of(self.covers.test, self.stegos)
        return described

    def _alike(self, image: Image) -> Image:
        return np.dstack([image] * 3) if self.colour and image.ndim == 2 else image
