"""Sparing a short command the slowest parts of starting and ending."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any


@contextmanager
def infrequent_garbage_collection() -> Iterator[None]:
    """Imports make a great many objects and no garbage, yet Python keeps searching them for some,
    and again on the way out. That was a quarter of a short command's time."""
    gc.set_threshold(200_000)
    yield
    gc.freeze()


def import_sklearn_without_stats() -> None:
    """scikit-learn imports scipy.stats, which is slow to load, for a function that qevo never
    calls. This leaves it to be imported by whatever first uses it."""
    name = "scipy.stats"

    def from_the_real_one(attribute: str) -> Any:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
        return getattr(import_module(name), attribute)

    stand_in = ModuleType(name)
    vars(stand_in)["__getattr__"] = from_the_real_one
    sys.modules.setdefault(name, stand_in)
    try:
        import_module("sklearn.base")
    finally:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
