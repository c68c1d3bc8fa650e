"""Saving a search's arrays, and resuming from them."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..files import PathLike, read_archive, write_archive
from .fingerprint import fingerprint

if TYPE_CHECKING:
    from .search import Search

VERSION = 1


class Checkpoint:
    """Resumes `search` from `path` if that exists, and otherwise starts the file.

    `identify` names the objective. It is asked again at the end, because an objective that counts
    its own calls looks different by then, and either look may come back to resume.
    """

    def __init__(self, path: PathLike, search: "Search", identify: Callable[[], str]) -> None:
        if search.state is None:
            name = type(search.optimizer).__name__
            raise ValueError(f"checkpoint needs one of qevo's compiled optimisers, not {name}")
        self._path, self._identify = Path(path).resolve(), identify
        self._search = search
        parts = {"state": search.state, "run": search.run, "rescue": search.rescue}
        self._arrays = dict(item for name in parts for item in _arrays_in(parts[name], name))
        self._settings, self._objectives = _settings_of(search), [identify()]
        # One record holds every array: that is far quicker to write than a file each.
        layout = [(name, array.dtype, array.shape) for name, array in self._arrays.items()]
        self._record = np.zeros((), layout)
        self._saved_at, self._quickest_save = time.perf_counter(), math.inf
        if self._path.exists() and self._restore():
            logging.getLogger("qevo").warning(
                "qevo: resuming from %s after %d evaluations", path, search.result().nfev
            )
        self.save()

    def save(self) -> None:
        started = time.perf_counter()
        for name, array in self._arrays.items():
            self._record[name] = array
        empty = math.isnan(self._search.result().fun)
        header = {"settings": self._settings, "objectives": self._objectives, "empty": empty}
        write_archive(self._path, "checkpoint", VERSION, header, {"search": self._record})
        self._saved_at = time.perf_counter()
        self._quickest_save = min(self._quickest_save, self._saved_at - started)

    def save_if_due(self, evaluation_seconds: float) -> None:
        """Save an evaluation that cost more than saving does; save cheaper ones once a second."""
        overdue = time.perf_counter() - self._saved_at > max(1.0, 20 * self._quickest_save)
        if overdue or evaluation_seconds > self._quickest_save:
            self.save()

    def _restore(self) -> bool:
        """False if no evaluation in the file has worked, so that there is nothing to lose."""
        header, arrays = read_archive(self._path, "checkpoint", VERSION)
        if header.get("empty"):
            return False
        advice = "It is left as it is; to start afresh, delete it or name another file"
        for name, ours in self._settings.items():
            if (theirs := header.get("settings", {}).get(name)) != ours:
                detail = "" if name in ("space", "x0") else f" ({theirs}, not {ours})"
                raise ValueError(f"{self._path} was saved with another {name}{detail}. {advice}")
        known = header.get("objectives") or [None]
        if self._objectives[0] not in known:
            raise ValueError(
                f"{self._path} was saved with another objective, or its code or data has changed. "
                f"{advice}. If its values are the same, pass checkpoint_key={known[0]!r}"
            )
        saved = arrays.get("search")
        if saved is None or (saved.dtype, saved.shape) != (self._record.dtype, ()):
            raise ValueError(f"{self._path} does not hold this optimiser's arrays. {advice}")
        self._objectives = list(dict.fromkeys([*known[:1], *self._objectives]))
        for name, array in self._arrays.items():
            array[...] = saved[name]
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._objectives = list(dict.fromkeys([*self._objectives, self._identify()]))
        self.save()


def _settings_of(search: "Search") -> dict[str, Any]:
    now = search.run.ledger.now[0]
    return {
        "space": fingerprint(search.space.description),
        "optimiser": repr(search.optimizer),
        "max_evals": search.max_evals,
        "seed": search.seed,
        "x0": search.run.x0_rows.tolist(),
        "direction": "minimize" if now["sign"] > 0 else "maximize",
        "target": None if math.isnan(now["target"]) else float(now["sign"] * now["target"]),
        "number of constraints": search.n_constraints,
    }


def _arrays_in(value: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray):
        yield name, value
    elif value is not None:
        for field, item in value._asdict().items():
            yield from _arrays_in(item, f"{name}.{field}")
