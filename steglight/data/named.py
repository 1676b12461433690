"""Public data sets, downloaded once or read from a copy."""

import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pooch
from filelock import FileLock

from steglight import imagefiles
from steglight.data.cache import cache_folder
from steglight.data.sources import Files, Source
from steglight.errors import BadData

pooch.get_logger().setLevel("WARNING")


@dataclass(kw_only=True)
class NamedSet(Source):
    root: str | None
    url: str
    # File names under `url`, each with its checksum where one is known.
    downloads: Mapping[str, str | None]
    # The last parts of each image's path, which are also its name.
    layout: str
    draw: int | None = None
    test_only: bool = False
    # Where the set's makers have split it, the layout of their test part. `draw` leaves it whole.
    test_layout: str | None = None

    def own_files(self) -> tuple[Files, Files | None]:
        root = Path(self.root).expanduser() if self.root else self._downloaded()
        if not root.is_dir():
            raise BadData(f"there is no folder {root}")
        depth = len(Path(self.layout).parts)
        found = [path for path in imagefiles.find(root.absolute()) if path.match(self.layout)]
        files = {"/".join(path.parts[-depth:]): path for path in found}
        if not files:
            raise BadData(f"{root} is not an unpacked copy of {self.name}: it has no {self.layout}")
        test = {name: files.pop(name) for name in sorted(files) if self._is_for_testing(name)}
        files = {name: files[name] for name in sorted(self._drawn(list(files)))}
        if test:
            return files, test
        return ({}, files) if self.test_only else (files, None)

    def _is_for_testing(self, name: str) -> bool:
        return self.test_layout is not None and Path(name).match(self.test_layout)

    def _drawn(self, names: list[str]) -> list[str]:
        # Not the order of the split, or the test images would come from one end of the draw.
        return [name[1:] for name in self.shuffled([f"/{name}" for name in names])[: self.draw]]

    def _downloaded(self) -> Path:
        by_hand = "unpack it, and pass the folder as data.root=DIR (or secrets.root=DIR)"
        if not self.downloads:
            raise BadData(
                f"{self.name} cannot be downloaded for you: get it from {self.url}, {by_hand}"
            )
        folder = cache_folder("sets") / self.name
        with FileLock(f"{folder}.lock"):
            if folder.exists():
                return folder
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                unpacked = Path(scratch, "unpacked")
                unpacked.mkdir()
                for name, checksum in self.downloads.items():
                    try:
                        _fetch(self.url + name, checksum, Path(scratch, name), unpacked)
                    except (
                        OSError,
                        ValueError,
                        EOFError,
                        zlib.error,
                        zipfile.BadZipFile,
                        tarfile.TarError,
                    ) as error:
                        raise BadData(
                            f"could not fetch {self.name}: {str(error).rstrip('.')}. "
                            f"Download {', '.join(self.downloads)} "
                            f"from {self.url} by hand, {by_hand}"
                        ) from error
                unpacked.rename(folder)
        return folder


def _fetch(url: str, checksum: str | None, file: Path, unpacked: Path) -> None:
    pooch.retrieve(url, checksum, file.name, file.parent, progressbar=True)
    if file.suffix == ".tar":
        shutil.unpack_archive(file, unpacked, filter="data")
    elif file.suffix == ".zip":
        shutil.unpack_archive(file, unpacked)
    else:
        file.rename(unpacked / file.name)
