"""A checkpoint: the seed, and each evaluation as it finishes. It holds no algorithm's state.

To resume, the search starts again and is given the recorded answers. If it proposes other points,
as it may after an upgrade or with another budget, it goes on from the record as from `known=`.
"""

import logging
import math
import os
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from ...checks import check_count
from ...files import Appender, PathLike, owning, read_archive, write_whole
from ...numerics.arrays import Floats, Ints
from .contents import KNOWN, SPENT, VERSION, Contents, Leg, evaluation_frames, value_frame
from .evaluations import Evaluations, Past, keys_of
from .frames import SIGNATURE, note_frame
from .old_formats import converted

MOST_BYTES_WITH_POINTS = 100_000_000  # past this, most evaluations leave only their outputs
MOST_BYTES_WITH_VALUES = 500_000_000  # and past this, nothing
_UNSAVED_SECONDS = 0.002  # of evaluating, which a kill may cost
_ADVICE = "It is left as it is; to start afresh, delete it or name another file"

_log = logging.getLogger("qevo")


class Resumable(Protocol):
    """A `PhasedSearch`, as a checkpoint sees it."""

    space: Any
    past: Past
    first_seed: int
    n_objectives: int
    errors: dict[bytes, str]

    @property
    def limits(self) -> dict[str, Any]: ...

    @property
    def nit(self) -> int: ...

    def start_from(self, past: Past) -> None: ...

    def replay(self, leg: Leg) -> bool: ...

    def standings(self, outputs: Floats) -> tuple[Floats, Floats]: ...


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
        self._search, self._settings, self._objectives = search, settings, [identify()]
        self._nfev, self._best = 0, (math.inf, math.inf)
        self._unsaved: list[tuple[Ints, Evaluations]] = []
        self._unsaved_seconds, self._synced_at = 0.0, time.perf_counter()
        with ExitStack() as held:
            held.enter_context(owning(path))
            if self._path.exists() and self._resume():
                _log.warning("qevo: resuming from %s after %d evaluations", path, self._nfev)
            else:
                write_whole(self._beginning(), self._path)
            self._file = held.enter_context(Appender(self._path))
            self._size = self._path.stat().st_size
            self._release = weakref.finalize(self, held.pop_all().close)

    def _beginning(self) -> bytes:
        search = self._search
        note = {"version": VERSION, "settings": self._settings, "objectives": self._objectives}
        note |= {"seed": search.first_seed, "columns": len(search.space.low)}
        return SIGNATURE + note_frame(note, 0, 0) + self._new_leg(search.past.known)

    def _new_leg(self, known: Evaluations) -> bytes:
        counts = self._search.past.nfev, self._search.past.nit
        note = note_frame({"limits": self._search.limits}, *counts)
        return note + evaluation_frames(KNOWN, np.zeros(len(known), np.int64), known, *counts)

    def append(self, numbers: Ints, finished: Evaluations) -> None:
        """Quick evaluations wait until they add up to more than saving costs."""
        self._nfev += len(numbers)
        self._unsaved.append((numbers, finished))
        self._unsaved_seconds += finished.seconds.sum()
        patience = 1.0 if self._keeps_less_than(MOST_BYTES_WITH_VALUES) else _UNSAVED_SECONDS
        is_late = time.perf_counter() - self._synced_at > 1.0
        if is_late or not self._unsaved_seconds < patience:  # NaN if they were not timed
            self._save(is_late)

    def _keeps_less_than(self, limit: int) -> bool:
        """A front cannot be rebuilt from a few points, so several objectives keep them all."""
        return self._size > limit and self._search.n_objectives == 1

    def _save(self, sync: bool) -> None:
        if self._unsaved:
            numbers = np.concatenate([numbers for numbers, _ in self._unsaved])
            found = Evaluations.joined(found for _, found in self._unsaved)
            self._unsaved, self._unsaved_seconds = [], 0.0
            content = self._frames(numbers, found, sync)
            self._file.append(content)
            self._size += len(content)
        if sync:
            self._file.sync()
            self._synced_at = time.perf_counter()

    def _frames(self, numbers: Ints, found: Evaluations, with_last: bool) -> bytes:
        """A large file gets the points of each new best, and one a second to check a replay by."""
        counts = self._nfev, self._search.nit
        if not self._keeps_less_than(MOST_BYTES_WITH_POINTS):
            return evaluation_frames(SPENT, numbers, found, *counts)
        violations, values = self._search.standings(found.outputs)
        best, whole = np.lexsort([numbers, values, violations])[0], np.zeros(len(found), np.bool_)
        keeps_values = not self._keeps_less_than(MOST_BYTES_WITH_VALUES)
        whole[-1] = with_last or not keeps_values
        if (violations[best], values[best]) < self._best:
            self._best, whole[best] = (violations[best], values[best]), True
        kept = Evaluations(found.rows[whole], found.outputs[whole], found.seconds[whole])
        content = evaluation_frames(SPENT, numbers[whole], kept, *counts)
        if keeps_values:
            content += value_frame(numbers[~whole], found.outputs[~whole], *counts)
        return content

    def _resume(self) -> bool:
        """False if no evaluation in the file has worked, so that there is nothing to lose."""
        file = self._path.read_bytes()
        if is_old := not file.startswith(SIGNATURE):
            header, arrays = read_archive(self._path, "checkpoint", VERSION - 1)
            if header.get("empty") is True:
                return False
            with self._as_damage():
                file = converted(header, arrays["search"])
        with self._as_damage():
            contents = Contents.of(file)
            is_newer = contents.notes["version"] > VERSION
            if not (is_newer or contents.has_values):
                return False
        if is_newer:
            raise ValueError(f"{self._path} is of a newer format; upgrade qevo to read it")
        self._check(contents)
        self._nfev, addition = contents.counts[0], self._take_up(contents)
        if is_old:
            write_whole(file + addition, self._path)
        else:
            os.truncate(self._path, contents.length)
            with Appender(self._path) as end:
                end.append(addition)
        return True

    def _check(self, contents: Contents) -> None:
        match contents.notes:
            case {"settings": dict(settings), "objectives": [str(first), *others]}:
                pass
            case _:
                raise self._damaged()
        for name, ours in self._settings.items():
            if (theirs := settings.get(name)) != ours:
                detail = "" if name in ("space", "x0") else f" ({theirs}, not {ours})"
                raise ValueError(f"{self._path} was saved with another {name}{detail}. {_ADVICE}")
        accepted = [first, *others]
        if self._objectives[0] not in accepted and self._identify(by_pickle=True) not in accepted:
            raise ValueError(
                f"{self._path} was saved with another objective, or its code or data has changed. "
                f"{_ADVICE}. If its values are the same, pass checkpoint_key={first!r}"
            )
        self._objectives = list(dict.fromkeys([first, *self._objectives]))
        if (spent := contents.counts[0]) > (budget := self._search.limits["max_evals"]):
            raise ValueError(
                f"{self._path} has spent {spent} evaluations, which is more than max_evals "
                f"({budget}). {_ADVICE}"
            )

    def _take_up(self, contents: Contents) -> bytes:
        """Bring the search to where the file ends. Returns what the file must then be told."""
        search, given = self._search, self._search.past.known
        width = given.outputs.shape[1]
        with self._as_damage():
            search.first_seed = check_count("seed", contents.notes["seed"], 0)
            past = contents.past(width, with_last_leg=True)
            _check_past(past, search.space)
            earlier, leg = contents.past(width, with_last_leg=False), contents.last_leg(width)
        search.errors |= contents.errors
        new = given[_are_absent(given.rows, past)]
        addition = note_frame({"objectives": self._objectives}, *contents.counts)
        is_whole = len(leg.numbers) == past.nfev - earlier.nfev
        if is_whole and not len(new):
            search.start_from(earlier)
            if search.replay(leg):
                return addition
        search.start_from(past._replace(known=Evaluations.joined([past.known, new])))
        return addition + self._new_leg(new)

    def _damaged(self) -> ValueError:
        return ValueError(f"{self._path} is a damaged qevo checkpoint. {_ADVICE}")

    @contextmanager
    def _as_damage(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            raise self._damaged() from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let other processes have the file. That also happens when this object is dropped."""
        try:
            self._save(sync=True)
            objectives = list(dict.fromkeys([*self._objectives, self._identify()]))
            self._file.append(note_frame({"objectives": objectives}, self._nfev, self._search.nit))
        finally:
            self._release()


def _check_past(past: Past, space: Any) -> None:
    """Kernels check no bounds, so they must be given only points of the space, and sound counts."""
    space.check_rows(past.known.rows)
    space.check_rows(past.spent.rows)
    counts = [len(past.spent)]
    if (inheritance := past.inheritance) is not None:
        space.check_rows(np.array([inheritance.best]))
        counts += [*(count - 1 for count, _ in inheritance.gains), len(inheritance.visited)]
    if not all(0 <= count <= past.nfev for count in counts):
        raise ValueError("the counts are not sound")


def _are_absent(rows: Floats, past: Past) -> np.ndarray:
    present = {*keys_of(past.known.rows), *keys_of(past.spent.rows)} if len(rows) else set()
    return np.array([key not in present for key in keys_of(rows)], np.bool_)
