"""Numba decorators for the inner loops, typed so that callers keep their signatures."""

from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np
from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """Compiled on first use, and kept beside the source or in the user's cache folder."""
    try:
        dispatcher = njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # Neither can be written, so each process compiles for itself.
        dispatcher = njit(nogil=True, error_model="numpy")(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    return cast(Function, njit(inline="always", error_model="numpy")(function))


# In compiled code `int(x)` keeps the width and sign of an array's element, and this does not.
int64 = cast(Callable[[object], int], np.int64)
