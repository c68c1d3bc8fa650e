"""Saving a search's arrays, and resuming from them."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from ...files import PathLike, owning, read_archive, write_archive
from ..invariants import is_constant
from ..result import Result

VERSION = 2
_FAILED_SAVE_SECONDS = 1.0  # it waits for a locked file

_log = logging.getLogger("qevo")


class Resumable(Protocol):
    """A `PhasedSearch`, as a checkpoint sees it."""

    phase: Any

    @property
    def parts(self) -> dict[str, Any]: ...

    def result(self) -> Result: ...

    def enter_phase(self, outset: dict[str, Any], saved: np.ndarray) -> bool: ...

    def go_on_from(self, saved: np.ndarray) -> None: ...

    def is_sound(self) -> bool: ...


class Checkpoint:
    """Resumes `search` from `path` if that exists, and otherwise starts the file.

    The file's `settings` must equal these.
    `identify` names the objective. It is asked again at the end, because an objective that counts
    its own calls looks different by then, and either look may come back to resume.
    """

    def __init__(
        self,
        path: PathLike,
        search: Resumable,
        settings: dict[str, Any],
        identify: Callable[..., str],
    ) -> None:
        self._path, self._identify = Path(path).resolve(), identify
        self._search = search
        self._settings, self._objectives = settings, [identify()]
        self._saved_at, self._quickest_save = time.perf_counter(), math.inf
        self._failure: OSError | None = None
        with ExitStack() as lock:
            lock.enter_context(owning(path))
            if self._path.exists() and self._restore():
                nfev = search.result().nfev
                _log.warning("qevo: resuming from %s after %d evaluations", path, nfev)
            self._write()
            self._lock = lock.pop_all()

    def _arrays(self) -> tuple[dict[str, np.ndarray], np.dtype]:
        """With the type of one record that holds them all, which is far quicker to write."""
        parts = self._search.parts.items()
        arrays = dict(item for name, part in parts for item in _arrays_in(part, name))
        return arrays, np.dtype([(name, one.dtype, one.shape) for name, one in arrays.items()])

    def release(self) -> None:
        """Let other processes have the file. That also happens when this object is dropped."""
        self._lock.close()

    def save(self) -> None:
        """Once a run has begun, a full disk or a locked file is no reason to lose it."""
        earlier, self._failure = self._failure, None
        try:
            self._write()
        except OSError as error:
            self._failure, self._saved_at = error, time.perf_counter()
            if earlier is None:
                _log.warning("qevo: the run goes on, and will try again, but %s", error)
        if spare := getattr(earlier, "spare", None):
            with suppress(OSError):
                spare.unlink()

    def _write(self) -> None:
        started = time.perf_counter()
        arrays, layout = self._arrays()
        record = np.zeros((), layout)
        for name, array in arrays.items():
            record[name] = array
        empty = math.isnan(self._search.result().fun)
        header = {"settings": self._settings, "objectives": self._objectives, "empty": empty}
        header["phase"] = self._search.phase.outset._asdict()
        write_archive(self._path, "checkpoint", VERSION, header, {"search": record})
        self._saved_at = time.perf_counter()
        # It may creep up, since the record of an algorithm in Python grows.
        self._quickest_save = min(1.5 * self._quickest_save, self._saved_at - started)

    def save_if_due(self, evaluation_seconds: float) -> None:
        """Save an evaluation that cost more than saving does; save cheaper ones once a second."""
        cost = _FAILED_SAVE_SECONDS if self._failure else self._quickest_save
        if time.perf_counter() - self._saved_at > max(1.0, 20 * cost) or evaluation_seconds > cost:
            self.save()

    def _restore(self) -> bool:
        """False if no evaluation in the file has worked, so that there is nothing to lose."""
        header, arrays = read_archive(self._path, "checkpoint", VERSION)
        advice = "It is left as it is; to start afresh, delete it or name another file"
        damaged = ValueError(f"{self._path} is a damaged qevo checkpoint. {advice}")
        match header:
            case {"empty": True}:
                return False
            case {"settings": dict(settings), "objectives": [str(first), *others]}:
                pass
            case _:
                raise damaged
        for name, ours in self._settings.items():
            if (theirs := settings.get(name)) != ours:
                detail = "" if name in ("space", "x0") else f" ({theirs}, not {ours})"
                raise ValueError(f"{self._path} was saved with another {name}{detail}. {advice}")
        known = [first, *others]
        if self._objectives[0] not in known and self._identify(by_pickle=True) not in known:
            raise ValueError(
                f"{self._path} was saved with another objective, or its code or data has changed. "
                f"{advice}. If its values are the same, pass checkpoint_key={first!r}"
            )
        self._objectives = list(dict.fromkeys([first, *self._objectives]))
        try:
            self._load(header, arrays["search"])
        except (ValueError, TypeError, LookupError) as error:
            raise damaged from error
        if not self._search.is_sound():
            raise damaged
        return True

    def _load(self, header: dict[str, Any], saved: np.ndarray) -> None:
        """If the algorithm's arrays are another release's, it starts again from the best point."""
        if header["version"] == VERSION and self._search.enter_phase(header["phase"], saved):
            arrays, layout = self._arrays()
            if (saved.dtype, saved.shape) == (layout, ()):
                for name, array in arrays.items():
                    array[...] = saved[name]
                return
        self._search.go_on_from(saved)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            try:
                self._objectives = list(dict.fromkeys([*self._objectives, self._identify()]))
            finally:
                self.save()
        if self._failure:
            _log.warning("qevo: the checkpoint is out of date: %s", self._failure)


def _arrays_in(value: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    """Each array that is not in a `Constant` field, with its path."""
    if isinstance(value, np.ndarray):
        yield name, value
    elif value is not None:
        for field, item in value._asdict().items():
            if not is_constant(value, field):
                yield from _arrays_in(item, f"{name}.{field}")
