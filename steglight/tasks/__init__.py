"""A task is one module here: its round trip, metrics, tables and plots. docs/tasks.md has more."""

import pkgutil
from importlib import import_module

from steglight.errors import BadSetting
from steglight.tasks.base import Baseline, Case, Task, TradeOff, Trip, Values
from steglight.tasks.study import Study

__all__ = [
    "Baseline",
    "Case",
    "Study",
    "Task",
    "TradeOff",
    "Trip",
    "Values",
    "built_in",
    "imported",
]


def built_in() -> dict[str, type[Task]]:
    """The tasks of this package, by name. A results file can choose among these alone."""
    modules = [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    return {
        task.name: task
        for module in modules
        for task in vars(module).values()
        if isinstance(task, type) and issubclass(task, Task) and "name" in vars(task)
    }


def imported(path: str) -> type[Task]:
    """The class that a user has named on the command line."""
    try:
        task = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise BadSetting(f"the task {path} cannot be imported: {error}") from error
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise BadSetting(f"{path} is not a subclass of steglight.tasks.Task")
    return task
