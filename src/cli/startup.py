"""Sparing a short command the slowest parts of starting and ending."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from typer import Context

_STATS = "scipy.stats"


@contextmanager
def infrequent_garbage_collection() -> Iterator[None]:
    """Imports make a great many objects and no garbage, yet Python keeps searching them for some,
    and again on the way out. That was a quarter of a short command's time."""
    gc.set_threshold(200_000)
    yield
    gc.freeze()


def import_sklearn_without_stats(part: str = "base") -> None:
    """scikit-learn imports scipy.stats, which is slow to load, for things that qevo never uses.
    This leaves it to be imported by whatever first uses it."""
    stand_in = _StandIn(_STATS)
    sys.modules.setdefault(_STATS, stand_in)
    try:
        with suppress(ImportError):  # a version that needs more is imported later, as usual
            import_module(f"sklearn.{part}")
    finally:
        if sys.modules.get(_STATS) is stand_in:
            del sys.modules[_STATS]


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # as the import system asks for `__path__`
            raise AttributeError(name)
        return _Postponed(name) if sys.modules.get(_STATS) is self else _from_stats(name)


class _Postponed:
    """A function or a distribution that scikit-learn imports by name."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _from_stats(self._name)(*args, **kwargs)

    def __getattr__(self, attribute: str) -> Any:
        return getattr(_from_stats(self._name), attribute)


def _from_stats(name: str) -> Any:
    if isinstance(sys.modules.get(_STATS), _StandIn):
        del sys.modules[_STATS]
    return getattr(import_module(_STATS), name)


def prepare_for_fits(context: Context, workers: int, sklearn_part: str = "base") -> None:
    """Have a worker import the models while this process does, so that it can share the first fits.
    It uses a core that would be idle, and the command never waits for it to start."""
    from ..processes import count_workers, starting_early

    if "sklearn" not in sys.modules and count_workers(workers) > 1:
        import_module("joblib")  # or two threads would import it at once
        context.with_resource(starting_early(partial(_prepare_worker, sklearn_part)))
    import_sklearn_without_stats(sklearn_part)


def _prepare_worker(sklearn_part: str) -> None:
    with infrequent_garbage_collection():
        import_sklearn_without_stats(sklearn_part)
        import_module("..workflows.fitting", __package__)
