"""Numba decorators for the inner loops, typed so that callers keep their signatures."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, cast

import numpy as np
from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys


class _LightCache(FunctionCache):
    """Numba's own cache loads the whole compiler and SciPy first, which takes half a second.

    Code that is compiled already needs only Numba's runtime. A compilation loads the rest itself.
    A loop that calls NumPy's reductions or searches (`sum`, `flatnonzero`) still brings SciPy in.
    """

    def load_overload(self, signature: object, context: object) -> object:
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)  # type: ignore[no-untyped-call]
        return None


def compiled[Function: Callable[..., object]](function: Function) -> Function:
    """Compiled on first use, and kept beside the source or in the user's cache folder."""
    dispatcher: Any = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # Neither can be written, so each process compiles for itself.
        dispatcher._cache = _LightCache(function)  # type: ignore[no-untyped-call]
    return cast(Function, dispatcher)


class _FirstCompilation(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self.pending = [announce]

    def on_start(self, _: object) -> None:
        if self.pending:
            self.pending.pop()()

    def on_end(self, _: object) -> None:
        pass


def announcing(announce: Callable[[], None]) -> AbstractContextManager[object]:
    """Within it, `announce` is called when the first function that is in no cache is compiled."""
    listening: AbstractContextManager[object] = event.install_listener(
        "numba:compile", _FirstCompilation(announce)
    )
    return listening


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    return cast(Function, njit(inline="always", error_model="numpy")(function))


# In compiled code `int(x)` keeps the width and sign of an array's element, and this does not.
int64 = cast(Callable[[object], int], np.int64)
int16 = cast(Callable[[object], int], np.int16)
uint64 = cast(Callable[[object], int], np.uint64)
