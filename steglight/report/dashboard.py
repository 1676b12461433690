"""The W&B workspace, as code. Nothing touches the network before `save`."""

import os
from collections.abc import Iterable

os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # It is read as W&B is imported.

import wandb
from wandb_workspaces import workspaces
from wandb_workspaces.reports import v2 as panels

from steglight.errors import BadSetting
from steglight.tasks import Task, built_in


def sections(tasks: Iterable[type[Task]] = ()) -> list[workspaces.Section]:
    """For `tasks`, or else for all of steglight's own."""
    tasks = list(tasks or built_in().values())
    titles = {metric.name: metric.title for task in tasks for metric in task.metrics}
    curves = {
        f"Validation: {task.name}": [_curve(f"val/{name}", titles[name]) for name in task.curves]
        for task in tasks
    }
    trade_offs = [
        panels.ScatterPlot(
            title=each.title,
            x=panels.SummaryMetric(f"test/{each.x}"),
            y=panels.SummaryMetric(f"test/{each.y}"),
        )
        for each in dict.fromkeys(each for task in tasks for each in task.trade_offs)
    ]
    shown = {name: title for task in tasks for name, title in task.picture_titles.items()}
    pictures = {
        f"Pictures: {stage}": [
            panels.MediaBrowser(title=title, media_keys=[f"{stage}/pictures/{name}"])
            for name, title in shown.items()
        ]
        for stage in ("val", "test")
    }
    training = [_curve("train/loss", "Loss"), _curve("train/lr", "Learning rate")]
    return [
        workspaces.Section(name=name, panels=found, is_open=True)
        for name, found in (
            {"Test": trade_offs} | curves | {"Training": training} | pictures
        ).items()
    ]


def keys_of(section: workspaces.Section) -> list[str]:
    """The logged keys that a section plots."""
    keys = []
    for panel in section.panels:
        if isinstance(panel, panels.MediaBrowser):
            keys += panel.media_keys
        elif isinstance(panel, panels.LinePlot):
            keys += [panel.x, *panel.y]
        else:
            keys += [panel.x, panel.y]
    return list(dict.fromkeys(str(getattr(key, "name", key)) for key in keys))


def save(entity: str, project: str) -> str:
    workspace = workspaces.Workspace(
        entity=entity, project=project, name="steglight", sections=sections()
    )
    try:
        return str(workspace.save().url)
    except wandb.Error as error:
        raise BadSetting(
            f"W&B did not take the dashboard (have you run wandb login?): {error}"
        ) from error


def _curve(key: str, title: str) -> panels.LinePlot:
    return panels.LinePlot(title=title, x="epoch", y=[key])
