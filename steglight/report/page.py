"""Puts a report together: a chapter for each task, with its tables, plots and pictures."""

import base64
import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import matplotlib
import numpy as np

from steglight.atomic import replacing
from steglight.errors import BadSetting
from steglight.evaluation.exhibits import Exhibit, Mosaic, Plot, Table
from steglight.evaluation.groups import Group, seed_of
from steglight.evaluation.results import Run
from steglight.report import detection, drawing, plots, tables, typeset
from steglight.tasks import Study, Task, built_in

PAGE = "report.html"
FILES = "report_files"
MOST_ROWS = 50
MOST_COLUMNS = 9

Section = Callable[[Study], Iterable[Exhibit]]
SECTIONS: list[Section] = [
    tables.summary,
    tables.channels,
    tables.paired_tests,
    tables.costs,
    detection.exhibits,
    plots.trade_offs,
    plots.training,
    plots.steps,
    plots.trade_offs_by_image,
    plots.against_strength,
    lambda study: study.task.exhibits(study),
    plots.pictures,
]
# These have a row for each image, so they come last.
APPENDIX: list[Callable[[Study], Iterable[Table]]] = [tables.image_by_method, tables.per_image]


@dataclass
class Chapter:
    title: str
    groups: list[Group]
    conclusions: list[str]
    appendix: list[Table]
    tables: list[Table] = field(default_factory=list)
    # Each with its picture, inline, and that picture's width on the page.
    plots: list[tuple[Plot, str, int]] = field(default_factory=list)
    mosaics: list[Mosaic] = field(default_factory=list)


def write_report(
    runs: Iterable[Run],
    folder: Path,
    tasks: Iterable[type[Task]] = (),
    columns: Sequence[str] = (),
    pairs: Sequence[tuple[str, str]] = (),
) -> Path:
    """`tasks` are the user's own; without its class, a task is shown as its results describe it.

    `columns` choose and order the metrics, and `pairs` name the rows for paired tests.
    """
    studies = _studies(runs, tasks, columns, pairs)
    exhibits = {
        study: [exhibit for section in SECTIONS for exhibit in section(study)] for study in studies
    }
    files = _Files(folder / FILES)
    palette = drawing.Palette(group["method"] for study in studies for group in study.groups)
    with matplotlib.rc_context(drawing.STYLE):
        chapters = [_chapter(study, exhibits[study], files, palette) for study in studies]

    groups = [group for study in studies for group in study.tested]
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    environment.filters["seed_of"] = seed_of
    page = environment.get_template("page.html").render(
        title=groups[0].label if len(groups) == 1 else f"{len(groups)} experiments",
        chapters=chapters,
        files=FILES,
        most_rows=MOST_ROWS,
        stem=lambda exhibit: files.stem(exhibit).name,
        full_note=typeset.full_note,
        is_text=typeset.is_text,
        parts=_parts,
        inline=_inline,
    )
    with replacing(folder / PAGE) as draft:
        draft.write_text(page, "utf-8", "backslashreplace")
    return folder / PAGE


def _studies(
    runs: Iterable[Run],
    tasks: Iterable[type[Task]],
    columns: Sequence[str],
    pairs: Sequence[tuple[str, str]],
) -> list[Study]:
    known = built_in() | {task.name: task for task in tasks}
    by_task = defaultdict(list)
    for run in runs:
        by_task[run["task"]].append(run)
    studies = [
        Study(known.get(name) or Task.described(name, own[0]["description"]), own, columns, pairs)
        for name, own in by_task.items()
    ]
    for name in columns:
        if not any(name in study.chosen for study in studies):
            measured = dict.fromkeys(name for study in studies for name in study.measured)
            raise BadSetting(f"no run has the metric {name}; they have {', '.join(measured)}")
    blocks = [(study, block) for study in studies for block in study.blocks.values()]
    if pairs and not any(list(tables.named_pairs(*each)) for each in blocks):
        rows = "".join(
            f"\n  {study.protocol(block[0])}: "
            + "; ".join(study.short_labels[group] for group in block)
            for study, block in blocks
        )
        raise BadSetting(
            "a paired test needs two rows with the same images, size and payload, each with its "
            f"run's per_image.csv. The rows are:{rows}"
        )
    return studies


class _Files:
    """Names each exhibit's files. A name may come from a results file, so it is made harmless."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.stems: dict[int, str] = {}

    def stem(self, exhibit: Exhibit) -> Path:
        if id(exhibit) not in self.stems:
            stem = re.sub(r"[^\w@+]", "_", exhibit.name)[:100]
            taken = stem in self.stems.values()
            self.stems[id(exhibit)] = f"{stem}_{len(self.stems)}" if taken else stem
        return self.folder / self.stems[id(exhibit)]


def _chapter(
    study: Study, exhibits: list[Exhibit], files: _Files, palette: drawing.Palette
) -> Chapter:
    conclusions = study.conclusions()
    described = study.groups[0]["description"]
    if described.get("has_exhibits") and not study.task.has_exhibits():
        conclusions.append("This task has tables or plots of its own: name its class with --task.")
    appendix = [table for section in APPENDIX for table in section(study)]
    chapter = Chapter(study.task.title, study.tested, conclusions, appendix)
    for exhibit in exhibits:
        if isinstance(exhibit, Table) and exhibit.rows:
            chapter.tables.append(exhibit)
        elif isinstance(exhibit, Plot) and any(panel.series for panel in exhibit.panels):
            figure, png = drawing.draw_plot(exhibit, palette), io.BytesIO()
            figure.savefig(png, format="png", dpi=160)
            figure.set_layout_engine("none")  # It is laid out now, and once is slow enough.
            figure.savefig(f"{files.stem(exhibit)}.pdf")
            width = int(figure.get_figwidth() * 110)
            chapter.plots.append((exhibit, _inline(png.getvalue()), width))
        elif isinstance(exhibit, Mosaic) and any(exhibit.rows.values()):
            drawing.draw_mosaic(exhibit).savefig(f"{files.stem(exhibit)}.pdf")
            chapter.mosaics.append(exhibit)
    for table in chapter.tables + appendix:
        typeset.write(table, files.stem(table))
    return chapter


def _parts(table: Table) -> Iterator[tuple[list[int], list[int]]]:
    """A wide table is shown in parts: their columns, with the labels again, and their rows."""
    text = typeset.is_text(table)
    labels = list(range(text.index(False) if False in text else len(text)))
    figures = np.arange(len(labels), len(text))
    first, *others = np.array_split(figures, max(1, math.ceil(len(figures) / MOST_COLUMNS)))
    yield [*labels, *first], list(range(len(table.rows)))
    for part in others:
        cells = ([str(row[at]) for at in part] for row in table.rows)
        yield [*labels, *part], [number for number, row in enumerate(cells) if set(row) != {"–"}]


def _inline(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
