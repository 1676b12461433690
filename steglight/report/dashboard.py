"""The W&B workspace, as code. Nothing touches the network before `save`."""

import os

os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # It is read as W&B is imported.

import wandb
from wandb_workspaces import workspaces
from wandb_workspaces.reports import v2 as panels

from steglight.errors import BadSetting
from steglight.report.names import CURVES, PICTURES, title_of

TRADE_OFFS = {
    "Capacity against distortion": ("test/scr", "test/psnr"),
    "Cover against secret": ("test/psnr", "test/secret_psnr"),
}


def sections() -> list[workspaces.Section]:
    curves = {
        f"Validation: {task}": [_curve(f"val/{name}", title_of(name)) for name in names]
        for task, names in CURVES.items()
    }
    trade_offs = [
        panels.ScatterPlot(title=title, x=panels.SummaryMetric(x), y=panels.SummaryMetric(y))
        for title, (x, y) in TRADE_OFFS.items()
    ]
    pictures = {
        f"Pictures: {stage}": [
            panels.MediaBrowser(title=title, media_keys=[f"{stage}/pictures/{name}"])
            for name, title in PICTURES.items()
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
