"""The table that a run prints at its end."""

from rich.table import Table
from rich.text import Text

from steglight.evaluation.exhibits import Value
from steglight.evaluation.results import Run
from steglight.report import detection
from steglight.report.tables import robust_metrics
from steglight.report.typeset import MARKS
from steglight.tasks import Study, Task
from steglight.tasks.base import REFUSED


def closing(run: Run, task: type[Task]) -> list[Table | str]:
    """The means, beside the baseline's if there is one, and what they mean."""
    study = Study(task, [run])
    groups = [*study.tested, *study.baselines.values()]
    names = [name for name in study.measured if "@" not in name]
    titles = [group.label for group in groups] if study.baselines else ["Mean"]
    table = _table(f"Test images: {run['images']:,}", ["Metric", "Name"], titles)
    values: list[Value] = []
    for name in names:
        values += (row := [study.value(group, name) for group in groups])
        table.add_row(*(Text(str(cell)) for cell in (study.metric(name).title, name, *row)))
    shown: list[Table | str] = [table]
    if study.channels:
        names = list(dict.fromkeys([*robust_metrics(study), REFUSED.name]))
        shown.append(table := _table("Through channels", ["Channel"], names))
        for channel in study.channels:
            values += (row := [study.value(groups[0], f"{name}@{channel}") for name in names])
            table.add_row(*(Text(str(cell)) for cell in (channel, *row)))
    shown += [MARKS[mark] for mark in MARKS if any(value.mark[:1] == mark for value in values)]
    if count := run["images_without_room"]:
        shown.append(f"Images without room: {count:,} (fits = 0 in per_image.csv)")
    if run.results.get("detection"):
        shown += detection.sentences(run["detection"])
    return shown + study.conclusions()


def _table(title: str, labels: list[str], figures: list[str]) -> Table:
    table = Table(*labels, title=title)
    for name in figures:
        table.add_column(Text(name), justify="right", overflow="fold")
    return table
