"""Where images come from, and how they are split."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path, PurePath

from steglight import imagefiles
from steglight.data.cache import ImageSet, load
from steglight.errors import BadData, BadSetting
from steglight.settings import check_range

# Each file under the name that results give it.
Files = dict[str, Path]
Folders = str | Path | Sequence[str | Path] | None
ONE_STRAY_IN = 50


@dataclass(frozen=True)
class Split:
    train: ImageSet
    validation: ImageSet
    test: ImageSet
    left_out: ImageSet  # Training files that repeat a test image.
    for_loss: ImageSet  # The validation images again, decoded as the training images are.

    def describe(self) -> dict[str, int | str]:
        """How many images each part has, and a digest of which they are."""
        parts = {name: getattr(self, name) for name in ("train", "validation", "test", "left_out")}
        counts: dict[str, int | str] = {name: len(images) for name, images in parts.items()}
        return counts | {"digest": digest_of(*parts.values()), "test_digest": digest_of(self.test)}


def digest_of(*sets: ImageSet) -> str:
    listed = [(images.names, images.digests) for images in sets]
    return hashlib.sha256(ascii(listed).encode()).hexdigest()[:16]


def shuffled(names: Iterable[str], seed: int | str) -> list[str]:
    """An order that depends on the seed and the names, and on no library's version."""
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed}/{name!a}".encode()).digest())


@dataclass(kw_only=True)
class Source:
    """Images in the folders `train` and `test`. Subclasses bring images of their own."""

    name: str = "folder"
    train: Folders = None
    test: Folders = None
    size: int | None = None
    quality: int | None = None  # For a task on JPEG files, which saves each cover at it.
    tile: int | None = None  # The side of the squares that each test image is cut into.
    split_seed: int = 0
    test_share: float = 0.2
    validation_share: float = 0.05
    validation_limit: int = 32

    def __post_init__(self) -> None:
        for name, side in (("size", self.size), ("tile", self.tile)):
            if side is not None and (type(side) is not int or side < 1):
                raise BadSetting(f"the {name} must be a number of pixels or null, not {side}")
        check_range(0, 1, test_share=self.test_share, validation_share=self.validation_share)
        check_range(0, math.inf, validation_limit=self.validation_limit)

    def own_files(self) -> tuple[Files, Files | None]:
        """Training and test files. With None for the second, they are cut from the first."""
        return {}, None

    def own_validation_files(self) -> Files:
        """With none, they are cut from the training files."""
        return {}

    def split(self, mode: str, test_mode: str) -> Split:
        """Decode to Pillow's `mode` for training, and to `test_mode` for round trips."""
        train_files, test_files = self._files()
        pool = load(train_files, mode, self.size).without_repeats()
        names = self.shuffled(pool.names)

        def hold_out(count: int) -> ImageSet:
            held = sorted(names[:count])
            del names[:count]
            if mode == test_mode:
                return pool.only(held)
            return load({name: train_files[name] for name in held}, test_mode, self.size)

        if test_files is None:
            test = hold_out(max(1, round(len(names) * self.test_share)))
        else:
            test = load(test_files, test_mode, self.size)
        strays = _strays(overlap(pool.only(names), test), test)
        for stray in set(strays):
            names.remove(stray)
        wanted = max(1, round(len(names) * self.validation_share))
        if apart := self.own_validation_files():
            validation, for_loss = (load(apart, each, self.size) for each in (test_mode, mode))
        else:
            validation = hold_out(min(wanted, self.validation_limit))
            for_loss = pool.only(validation.names)
        left_out = pool.only(dict.fromkeys(strays))
        test = test if self.tile is None else test.tiled(self.tile)
        return Split(pool.only(sorted(names)), validation, test, left_out, for_loss)

    def shuffled(self, names: Sequence[str]) -> list[str]:
        return shuffled(names, self.split_seed)

    def _files(self) -> tuple[Files, Files | None]:
        train, test = ({}, None) if self.train and self.test else self.own_files()
        if self.train:
            train = images_in(self.train)
        if self.test:
            test = images_in(self.test)
        if not train and not test:
            raise BadData(
                "no folder was given: set train=DIR, test=DIR or both, as in data.test=DIR"
            )
        return train, test


@dataclass(kw_only=True)
class Sample(Source):
    """The pictures that are installed with scikit-image.

    Training and tests take its lossless, freely licensed photographs. They are too few to spare
    any, so `validation` names others of its files.
    """

    name: str = "sample"
    validation: Sequence[str] = ()

    TRAIN = ("astronaut", "brick", "cell", "clock_motion", "coffee", "grass", "gravel", "ihc")
    TEST = ("camera", "chelsea", "coins")

    def own_files(self) -> tuple[Files, Files]:
        train, test = (
            _installed([f"{name}.png" for name in names]) for names in (self.TRAIN, self.TEST)
        )
        return train, test

    def own_validation_files(self) -> Files:
        return {} if self.train else _installed(self.validation[: self.validation_limit])


def _installed(names: Sequence[str]) -> Files:
    package = find_spec("skimage")
    assert package is not None and package.origin is not None
    return {name: Path(package.origin).parent / "data" / name for name in names}


def images_in(folders: str | Path | Sequence[str | Path]) -> Files:
    roots = [
        Path(folder).expanduser()
        for folder in ([folders] if isinstance(folders, str | Path) else folders)
    ]
    files: Files = {}
    for number, root in enumerate(roots, 1):
        if not root.is_dir():
            raise BadData(f"there is no folder {root}")
        found = imagefiles.find(root)
        if not found:
            raise BadData(f"there are no images in {root}")
        prefix = f"{number}-{root.name}/" if len(roots) > 1 else ""
        files |= {_printable(prefix + path.relative_to(root).as_posix()): path for path in found}
    return files


def _printable(name: str) -> str:
    """A file name need not be valid Unicode, but a table's cell must."""
    return name.encode(errors="backslashreplace").decode()


def overlap(train: ImageSet, test: ImageSet) -> list[tuple[str, str]]:
    """Compares pixels, so a copy under another name or in another format is found too."""
    trained_on = dict(zip(train.digests, train.names, strict=True))
    pairs = zip(test.digests, test.names, strict=True)
    return [(trained_on[digest], name) for digest, name in pairs if digest in trained_on]


def refuse_overlap(shared: list[tuple[str, str]]) -> None:
    if shared:
        more = f", and {len(shared) - 1} more" if len(shared) > 1 else ""
        raise BadData(f"the same image is in train and test: {' and '.join(shared[0])}{more}")


def _strays(shared: list[tuple[str, str]], test: ImageSet) -> list[str]:
    """Public sets such as RESISC45 hold the odd image twice, under two names. That is no mistake of
    the user's, so its training copy is left out. Anything more is refused.
    """
    renamed = all(PurePath(first).stem != PurePath(second).stem for first, second in shared)
    if not renamed or len(shared) * ONE_STRAY_IN > len(test):
        refuse_overlap(shared)
    return [name for name, _ in shared]
