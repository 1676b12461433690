"""Puts a report together."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from steglight.atomic import replacing
from steglight.evaluation.results import Run
from steglight.report import tables
from steglight.report.groups import Group, grouped
from steglight.report.names import CURVES, PICTURES
from steglight.report.plots import STYLE, Plot, plots

PAGE = "report.html"
FILES = "report_files"
PICTURED_EPOCHS = 4
PICTURED_GROUPS = 12


def write_report(runs: list[Run], folder: Path) -> Path:
    files = folder / FILES
    files.mkdir(parents=True, exist_ok=True)
    groups = grouped(runs)
    by_task = {task: [group for group in groups if group["task"] == task] for task in CURVES}
    by_task = {task: found for task, found in by_task.items() if found}

    made = [tables.summary(found, task) for task, found in by_task.items()]
    made += [tables.standard_images(groups)] + [tables.per_image(groups[0])] * (len(runs) == 1)
    made = [table for table in made if table.rows]
    for table in made:
        table.write(files)
    with matplotlib.rc_context(STYLE):
        drawn = [
            _draw(plot, files) for task, found in by_task.items() for plot in plots(found, task)
        ]

    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    page = environment.get_template("page.html").render(
        title=groups[0].label if len(groups) == 1 else f"{len(groups)} experiments",
        groups=groups,
        tables=made,
        plots=drawn,
        files=FILES,
        galleries={
            group.label: gallery
            for group in groups[:PICTURED_GROUPS]
            if (gallery := _gallery(group, whole=len(groups) == 1))
        },
    )
    with replacing(folder / PAGE) as draft:
        draft.write_text(page, "utf-8", "backslashreplace")
    return folder / PAGE


def _inline(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _draw(plot: Plot, files: Path) -> dict[str, Any]:
    png = io.BytesIO()
    plot.figure.savefig(png, format="png", dpi=160)
    plot.figure.set_layout_engine("none")  # It is laid out now, and once is slow enough.
    plot.figure.savefig(files / f"{plot.name}.pdf")
    return vars(plot) | {
        "source": _inline(png.getvalue()),
        "width": int(plot.figure.get_figwidth() * 110),
    }


def _gallery(group: Group, whole: bool) -> list[tuple[str, dict[str, str]]]:
    """Rows of pictures under their captions. A page over several groups shows one for each."""
    run = group.runs[0]
    rows = [(run.rows["image"][index], found) for index, found in run.pictures("test").items()]
    epochs = run.pictures("val")
    # Most of the change comes early.
    shown = {
        round(max(epochs, default=1) ** (n / (PICTURED_EPOCHS - 1))) for n in range(PICTURED_EPOCHS)
    }
    rows += [
        (f"One validation case after epoch {n}", epochs[n]) for n in sorted(shown & set(epochs))
    ]
    return [
        (
            caption,
            {
                PICTURES.get(name, name): _inline(found[name].read_bytes())
                for name in sorted(found, key=[*PICTURES, *found].index)
            },
        )
        for caption, found in (rows if whole else rows[:1])
    ]
