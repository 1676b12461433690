"""The RS method's own metrics, and the table and figures of Chang (2020) from a report's runs."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from steglight.evaluation.exhibits import Cell, Exhibit, Mosaic, Panel, Plot, Series, Table, Value
from steglight.evaluation.groups import Group
from steglight.evaluation.metrics import Metric
from steglight.tasks.study import Study

# `RS.inspect` measures these.
RATES = (
    Metric("scr_gross", "SCR, gross (bpp)", 4, "max"),
    Metric("ber", "BER", 4, "min"),
    Metric("dcr", "DCR (%)", 2, "max"),
)
BLOCK_COUNTS = tuple(
    Metric(kind, f"{kind.capitalize()} blocks", 0) for kind in ("regular", "singular", "unusable")
)
ALIS_METHODS = ("alis", "alis_soft")
RS_METHODS = (*ALIS_METHODS, "locvar", "rs")

# Table 1, at 256², for planes 1 to 4. None of these was measured here.
TABLE_1_COLUMNS = ("ber", "scr_gross", "psnr")
TABLE_1 = {
    "Airplane": [
        (0.3976, 0.1681, 52.88),
        (0.3276, 0.1822, 46.51),
        (0.2341, 0.2011, 40.06),
        (0.1536, 0.2171, 33.70),
    ],
    "Mandrill": [
        (0.4796, 0.1559, 53.21),
        (0.4559, 0.1577, 47.14),
        (0.4161, 0.1648, 40.93),
        (0.3467, 0.1777, 34.58),
    ],
    "Peppers": [
        (0.4148, 0.1632, 53.01),
        (0.3337, 0.1794, 46.58),
        (0.2335, 0.2020, 40.04),
        (0.1338, 0.2229, 33.59),
    ],
}
# The names that those images go by, as files.
FILE_NAMES = {
    "airplane": "Airplane", "4.2.05": "Airplane",
    "mandrill": "Mandrill", "baboon": "Mandrill", "4.2.03": "Mandrill",
    "peppers": "Peppers", "4.2.07": "Peppers",
}  # fmt: skip


def exhibits(study: Study) -> Iterator[Exhibit]:
    rs = [group for group in study.groups if group["method"] in RS_METHODS]
    rs = sorted((group for group in rs if group.has_rows and _plane(group)), key=_plane)
    alis = [group for group in rs if group["method"] in ALIS_METHODS]
    yield _table_1(study, rs)
    if alis and len(study.tested) > 1:
        yield _ber_by_plane(study, alis)
    if alis:
        yield _accuracy_and_map(study, alis)
        pairs = ("ber", "scr"), ("ber", "scr_gross"), ("scr_gross", "psnr")
        note = "One point for each image. The paper plots the gross SCR (ALIS, Figure 4)."
        panels = [_scatter(study, alis, *pair) for pair in pairs]
        yield Plot("alis_figure4", "Accuracy, capacity and distortion", note, panels)
    yield from _rs_maps(study, rs)


def _plane(group: Group) -> int:
    return int(group["settings"].get("method.plane", 0))


def _table_1(study: Study, groups: list[Group]) -> Table:
    metrics = [study.metric(name) for name in (*TABLE_1_COLUMNS, "scr")]
    blocks: dict[tuple[str, int], list[list[Cell]]] = {}
    for group in groups:
        if (plane := _plane(group)) > 4:
            continue
        names = [FILE_NAMES.get(PurePosixPath(name).stem.lower()) for name in group.image_names]
        for image in filter(None, dict.fromkeys(names)):
            theirs = map(Value, metrics, [*TABLE_1[image][plane - 1], np.nan], strict=True)
            published: list[Cell] = [image, plane, "ALIS, published", "256²", "capacity", *theirs]
            at, protocol = names.index(image), study.protocol(group)
            ours = [study.image_values(group, metric.name)[at] for metric in metrics]
            payload = protocol.condition.partition(", β")[0]
            row: list[Cell] = [image, plane, group.label, protocol.size, payload, *ours]
            blocks.setdefault((image, plane), [published]).append(row)
    rows = [row for key in sorted(blocks) for row in blocks[key]]
    return Table(
        "alis_table1",
        "Standard images (ALIS, Table 1)",
        "The published SCR is gross: it does not pay for the RS map. Net SCR is what fits.",
        ["Image", "β", "Source", "Size", "Payload", *(metric.title for metric in metrics)],
        rows,
        [at for at, row in enumerate(rows) if at and row[2] == "ALIS, published"],
    )


def _ber_by_plane(study: Study, groups: list[Group]) -> Plot:
    boxes = [
        Series(group.label, group["method"], [place], study.figures(group, "ber").ravel(), "box")
        for place, group in enumerate(groups)
    ]
    planes = [str(_plane(group)) for group in groups]
    panel = Panel("Plane β", study.metric("ber").title, boxes, ticks=planes)
    note = "Quartiles and means over the test images (ALIS, Figure 2)."
    return Plot("alis_figure2", "BER of the synthetic planes", note, [panel])


def _scatter(study: Study, groups: list[Group], x: str, y: str) -> Panel:
    points = []
    for group in groups:
        xs, ys = (study.figures(group, name).ravel() for name in (x, y))
        both = ~np.isnan(xs + ys)
        if both.any():
            points.append(Series(group.label, group["method"], xs[both], ys[both], "points"))
    return Panel(study.metric(x).title, study.metric(y).title, points)


def _accuracy_and_map(study: Study, groups: list[Group]) -> Plot:
    panels = [_scatter(study, groups, "ber", name) for name in ("dcr", "unusable")]
    for panel in panels:
        x = [value for series in panel.series for value in series.x]
        y = [value for series in panel.series for value in series.y]
        if len(set(x)) > 2:
            ends = [min(x), max(x)]
            fitted = list(np.polyval(np.polyfit(x, y, 1), ends))
            panel.series.append(Series("Regression", "", ends, fitted, "guide"))
    note = "One point for each image (ALIS, Figure 3)."
    return Plot("alis_figure3", "Accuracy and the RS map", note, panels)


def _rs_maps(study: Study, groups: list[Group]) -> Iterator[Mosaic]:
    rows: dict[str, dict[str, Path]] = {}
    for label, family in study.families(groups).items():
        for group in family:
            if path := group.runs[0].pictures("test").get(0, {}).get("rs_map"):
                rows.setdefault(label, {})[f"β = {_plane(group)}"] = path
    if sum(map(len, rows.values())) > 1:
        note = "Regular blocks are black, singular white and unusable grey (ALIS, Figure 8)."
        yield Mosaic("alis_figure8", "RS maps", note, rows)
