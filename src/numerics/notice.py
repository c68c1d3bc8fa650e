"""Explaining the one long pause, the first time that an optimiser or a model runs on a machine."""

import logging
import multiprocessing
import time
from typing import Any

from numba.core import event

from .cache import KernelCache

_QUIET_SECONDS = 1.0  # a kernel or two, as for a new type of argument, needs no explaining


class CompilationNotice(event.Listener):
    """Says so once, when kernels that will be kept have been compiling for a while.

    numba compiles under one lock, so no other thread is here.
    """

    def __init__(self) -> None:
        self._depth, self._seconds, self._since, self._given = 0, 0.0, 0.0, False

    def on_start(self, compilation: Any) -> None:
        self._count(compilation, +1)

    def on_end(self, compilation: Any) -> None:
        self._count(compilation, -1)

    def _count(self, compilation: Any, change: int) -> None:
        now = time.perf_counter()
        if self._depth:
            self._seconds += now - self._since
        self._since = now
        if isinstance(getattr(compilation.data["dispatcher"], "_cache", None), KernelCache):
            self._depth += change
        if self._depth and self._seconds > _QUIET_SECONDS and not self._given:
            self._given = True
            if multiprocessing.parent_process() is None:  # or every worker would say it
                reuse = "" if KernelCache.warned else "; later runs will reuse it"
                logging.getLogger("qevo.compiling").warning(
                    "qevo: compiling for 5 to 15 s%s", reuse
                )
