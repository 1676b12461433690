"""Model files: an architecture's name, its plain arguments and its arrays, in safetensors."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from steglight.arrays import Array
from steglight.atomic import replacing
from steglight.errors import BadData, NewerFormat

FILE_NAME = "model.safetensors"
VERSION = 1


def locate(path: Path) -> Path:
    """`path` is a model file, or a run's folder."""
    path = path / FILE_NAME if path.is_dir() else path
    if not path.is_file():
        raise BadData(f"there is no model at {path}")
    return path


@dataclass(frozen=True)
class ModelFile:
    architecture: str
    arguments: dict[str, Any]
    arrays: dict[str, Array]

    def write(self, path: Path) -> None:
        about = {"format": VERSION, "architecture": self.architecture, "arguments": self.arguments}
        arrays = {name: np.array(array, order="C") for name, array in self.arrays.items()}
        with replacing(path) as draft:
            draft.write_bytes(save(arrays, {"steglight": json.dumps(about)}))

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        path = locate(path)
        try:
            with safe_open(path, "np") as file:
                about = json.loads(file.metadata()["steglight"])
                if about["format"] > VERSION:
                    raise NewerFormat(path, about["format"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return cls(about["architecture"], about["arguments"], arrays)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise BadData(f"{path} is not a steglight model") from error

    def digest(self) -> bytes:
        content = hashlib.sha256()
        for name, array in sorted(self.arrays.items()):
            content.update(name.encode() + array.astype(array.dtype.newbyteorder("<")).tobytes())
        return content.digest()
