"""The images' figures as rows of one table, gathered from all ranks."""

import json
from collections.abc import Mapping

import pandas as pd
import torch
import torchmetrics
from torch import Tensor
from torchmetrics.utilities import dim_zero_cat


class PerImage(torchmetrics.Metric):
    """A row for each image. Means over padded batches, or of pooled errors, would be wrong."""

    # Rows travel as lines of JSON, since a method may add columns that only some images have.
    lines: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("lines", default=[], dist_reduce_fx="cat")

    def update(self, index: int, name: str, row: Mapping[str, float]) -> None:
        line = json.dumps([index, {"image": name} | {key: float(row[key]) for key in row}]) + "\n"
        self.lines.append(
            torch.frombuffer(bytearray(line.encode()), dtype=torch.uint8).to(self.device)
        )

    def compute(self) -> pd.DataFrame:
        """One row for each image, in order, however many ranks have seen it."""
        rows = dict(map(json.loads, dim_zero_cat(self.lines).cpu().numpy().tobytes().splitlines()))
        return pd.DataFrame([rows[index] for index in sorted(rows)])
