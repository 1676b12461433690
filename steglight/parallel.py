"""One image's work on several cores. Compiled loops and NumPy release the interpreter's lock."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from numba import config
from threadpoolctl import ThreadpoolController

# Numba counts the cores that this process may use, unless NUMBA_NUM_THREADS says otherwise.
CORES: int = min(config.NUMBA_NUM_THREADS, 8)  # type: ignore[attr-defined]


def each[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], fewest: int = 2
) -> list[Result]:
    """In order. Under `fewest` items, or where the caller has threads already, one at a time."""
    with _blas.on_one_thread():
        if len(items) < fewest or CORES == 1 or threading.current_thread() is not _MAIN:
            return [work(item) for item in items]
        with ThreadPoolExecutor(CORES) as pool:
            return list(pool.map(work, items))


class _Blas:
    """Its own threads gain little on small products, and spin while another program has a core.

    The limit is the whole process's, so it is lifted only when the last caller has finished.
    """

    def __init__(self) -> None:
        self._callers = 0
        self._limit = ExitStack()
        self._counting = threading.Lock()

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        with self._counting:
            if not self._callers:
                self._limit.enter_context(_libraries().limit(limits=1))
            self._callers += 1
        try:
            yield
        finally:
            with self._counting:
                self._callers -= 1
                if not self._callers:
                    self._limit.close()


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


_MAIN = threading.main_thread()
_blas = _Blas()
