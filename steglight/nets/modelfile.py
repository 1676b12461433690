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
WEIGHTS = Path(__file__).parents[1] / "weights"
# The names that `--model` takes for the models in the package. A released file is never altered.
SHIPPED = {
    "alis": "alis-beta3-1",
    **{f"alis_beta{plane}": f"alis-beta{plane}-1" for plane in range(1, 5)},
    "tdhn": "tdhn-1",
    "transport": "transport-1",
    "transport_2": "transport-2",
    "transport_jpeg": "transport-jpeg-1",
}


def shipped(name: str) -> Path:
    if name not in SHIPPED:
        raise BadData(f"no model ships for {name}, only for {', '.join(SHIPPED)}")
    return WEIGHTS / f"{SHIPPED[name]}.safetensors"


def locate(path: Path) -> Path:
    """`path` is a model file, a run's folder or, failing those, the name of a shipped model."""
    file = path / FILE_NAME if path.is_dir() else path
    if not file.is_file() and str(path) in SHIPPED and not (path / "run.json").exists():
        file = shipped(str(path))
    if not file.is_file():
        raise BadData(f"there is no model at {file}")
    return file


@dataclass(frozen=True)
class ModelFile:
    architecture: str
    arguments: dict[str, Any]
    arrays: dict[str, Array]

    def write(self, path: Path) -> None:
        about = {"format": VERSION, "architecture": self.architecture, "arguments": self.arguments}
        about["sha256"] = self.digest().hex()
        arrays = {name: np.array(array, order="C") for name, array in self.arrays.items()}
        with replacing(path) as draft:
            draft.write_bytes(save(arrays, {"steglight": json.dumps(about)}))

    @classmethod
    def read(cls, path: Path) -> ModelFile:
        path = locate(path)
        try:
            with safe_open(path, "np") as file:
                about = json.loads(file.metadata()["steglight"])
                if about["format"] > VERSION:
                    raise NewerFormat(path, about["format"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            model = cls(str(about["architecture"]), dict(about["arguments"]), arrays)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise BadData(f"{path} is damaged, or is not a steglight model") from error
        # Files from 0.1.0 have no checksum.
        if not arrays or ("sha256" in about and about["sha256"] != model.digest().hex()):
            raise BadData(f"{path} is damaged: its weights are not those that were saved")
        return model

    def digest(self) -> bytes:
        content = hashlib.sha256()
        for name, array in sorted(self.arrays.items()):
            content.update(name.encode() + array.astype(array.dtype.newbyteorder("<")).tobytes())
        return content.digest()
