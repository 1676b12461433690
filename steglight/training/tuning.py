"""Speed on the device at hand. None of this changes what a network computes, beyond rounding."""

import ctypes
import platform
import sys
from collections.abc import Callable
from typing import Any

import torch
from omegaconf import DictConfig
from torch import nn

from steglight.data.modules import ImageData
from steglight.errors import BadSetting
from steglight.training.base import Learner

PRECISIONS = ("auto", 32, "32-true", "16-mixed", "bf16-mixed")
BATCHES_AHEAD = 4
Norm = nn.modules.batchnorm._BatchNorm
# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def precision_for(asked: str | int, on_gpu: bool) -> str | int:
    """`auto` is float16 on a GPU, not bfloat16, whose 8 bits are no finer than the pixels' own."""
    if asked not in PRECISIONS:
        raise BadSetting(f"trainer.precision is auto, 32-true, 16-mixed or bf16-mixed, not {asked}")
    if asked == "16-mixed" and not on_gpu:
        raise BadSetting("trainer.precision=16-mixed needs a GPU")
    return asked if asked != "auto" else "16-mixed" if on_gpu else "32-true"


def tune(
    learner: Learner, data: ImageData, options: DictConfig, on_gpu: bool, processes: int = 1
) -> dict[str, bool]:
    """Returns what is switched on, for the run's record. A failed compile changes it later."""
    chosen = {}
    for name, value in options.items():
        # The optimisers' configs read `fused` as it is.
        choices = (True, False) if name == "fused" else (True, False, "gpu", "cpu")
        if value not in choices:
            listed = ", ".join(map(str, choices)).lower()
            raise BadSetting(f"tuning.{name!s} is one of {listed}, not {value}")
        chosen[str(name)] = value in (True, "gpu" if on_gpu else "cpu")
    # Several GPUs share BatchNorm's statistics, which would cut a compiled graph at every layer.
    if on_gpu and processes > 1 and any(isinstance(part, Norm) for part in learner.modules()):
        chosen["compile"] = False
    _lay_out(learner, chosen["channels_last"])
    if chosen["compile"]:
        _compile(learner, chosen)
    if chosen["keep_memory"]:
        keep_freed_memory()
    data.ahead = BATCHES_AHEAD * chosen["workers"]
    return chosen


def _lay_out(learner: Learner, channels_last: bool) -> None:
    """Batches come channels-last, and a convolution follows its input or its weights."""
    if channels_last:
        learner.to(memory_format=torch.channels_last)
        return
    for layer in learner.modules():
        if isinstance(layer, nn.Conv2d):
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())


def _compile(learner: Learner, chosen: dict[str, bool]) -> None:
    """Where that fails, as it does without a C++ compiler, the run goes on and records it."""
    plain = {name: getattr(learner, name) for name in learner.compilable}

    def attempt(name: str, compiled: Callable[..., Any]) -> Callable[..., Any]:
        def method(*arguments: Any, **options: Any) -> Any:
            try:
                return compiled(*arguments, **options)
            except torch._dynamo.exc.TorchDynamoException as error:
                reason = str(error).strip().partition("\n")[0]
                print(f"torch.compile failed, so this run goes without: {reason}", file=sys.stderr)
            chosen["compile"] = False
            vars(learner).update(plain)
            return plain[name](*arguments, **options)

        return method

    for name, function in plain.items():
        compiled = torch.compile(function, dynamic=False, options={"deterministic": True})
        setattr(learner, name, attempt(name, compiled))


def keep_freed_memory() -> None:
    """glibc hands large tensors back to the system, and each step pays to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)
