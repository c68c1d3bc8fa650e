"""A search that its user drives, by `ask` and `tell`."""

from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..checks import check_count
from ..files import PathLike
from ..numerics.arrays import Floats, Ints
from .asynchronous.search import AsynchronousSearch
from .objectives.outputs import store_batch
from .phased_search import PhasedSearch
from .problem import Algorithm
from .result import Result


class Search:
    """A search in progress, as `Optimizer.start` returns it.

    It takes `qevo.minimize`'s `max_evals`, `seed`, `x0`, `scale`, `target`, `patience`, `noisy`,
    `n_constraints`, `equality_tol`, `known`, `max_kept` and `maximize`. With `checkpoint`, each
    `tell` saves the search, and starting it again resumes it.

    With `asynchronous=True`, `ask(n)` gives n new points whenever it is called, and their results
    may be told in any order, or never. A point counts against `max_evals` once it is asked for.
    """

    def __init__(
        self,
        optimizer: Algorithm,
        bounds: Any,
        *,
        checkpoint: PathLike | None = None,
        asynchronous: bool = False,
        **options: Any,
    ) -> None:
        kind = AsynchronousSearch if asynchronous else PhasedSearch
        self._search = kind(optimizer, bounds, **options)
        self._asked: Any = None  # indices into the batch; or if asynchronous, the latest rows
        self._checkpoint = None
        if checkpoint is not None:
            self._checkpoint = self._search.open_checkpoint(checkpoint, lambda **_: "ask/tell")
            self._release_if_done()

    @property
    def size(self) -> int:
        """The number of points that are waiting for values."""
        search = self._search
        return search.n_running if isinstance(search, AsynchronousSearch) else len(search.waiting)

    @property
    def done(self) -> bool:
        """Whether the search has ended, so that there is nothing more to ask for."""
        return self._search.is_phase_over

    @property
    def nit(self) -> int:
        """The number of batches finished."""
        return self._search.nit

    def ask(self, n: int | None = None) -> Any:
        """The points to evaluate: an (n, d) array, or a list of dicts for a named space.

        Until `tell`, asking again gives the same points. If the search is asynchronous, each call
        gives `n` new ones (by default 1), or fewer if it then ends.
        """
        search = self._search
        if self.done:
            raise RuntimeError(f"the search is over ({self.result().message}); check search.done")
        if isinstance(search, AsynchronousSearch):
            rows = (search.ask() for _ in range(check_count("n", 1 if n is None else n, 0)))
            given = list(takewhile(lambda row: row is not None, rows))
            self._asked = np.array(given).reshape(-1, len(search.space.low))
            return search.space.present(self._asked)
        if n is not None:
            raise ValueError("ask(n) needs a search that was started with asynchronous=True")
        if self._asked is None:
            self._asked = search.waiting
        return search.space.present(search.run.rows[self._asked])

    def tell(
        self, values: ArrayLike, constraints: ArrayLike | None = None, *, points: Any = None
    ) -> None:
        """Give a value for each point asked for, and a row of constraints, feasible where ≤ 0.

        If the search is asynchronous, `points` says which they are: by default, the latest `ask`'s.
        It may be told even when it is `done`, and told of points that it never gave.
        """
        search = self._search
        if points is not None and not isinstance(search, AsynchronousSearch):
            raise ValueError("points= needs a search that was started with asynchronous=True")
        if points is None and self._asked is None:
            raise RuntimeError("tell() needs an ask() before it")
        if (constraints is None) != (search.n_constraints == 0):
            raise ValueError(
                f"the search was started with n_constraints={search.n_constraints}, "
                f"but tell() was given {'no' if constraints is None else 'some'} constraints"
            )
        asked: Any = self._asked if points is None else self._rows_of(points)
        outputs = np.empty((len(asked), search.n_outputs))
        store_batch(outputs, values, constraints, "tell() was given", search.n_objectives)
        if isinstance(search, AsynchronousSearch):
            for i, row in enumerate(search.claim(asked)):
                self._take_in(search.reopen(row), outputs[i : i + 1])
        else:
            self._take_in(asked, outputs)
        self._asked = None
        self._release_if_done()

    def _rows_of(self, points: Any) -> Floats:
        space = self._search.space
        try:
            return space.rows_of(points if len(points) else None)
        except ValueError as error:
            raise ValueError(str(error).replace("x0", "points")) from None

    def _take_in(self, indices: Ints, outputs: Floats) -> None:
        self._search.finish(indices, outputs, np.nan)
        if self._checkpoint is not None:
            self._checkpoint.append(*self._search.numbered(indices))
        self._search.step()

    def note(self, row: int, value: float) -> None:
        """Let `result` count one of the points that are waiting, ahead of their `tell`."""
        self._search.finish(self._asked[row : row + 1], np.array([[value]]), np.nan)

    def result(self, reason: str = "still running") -> Result:
        """The best so far. `reason` is the message if the search has not ended by itself."""
        if self.done and not self._search.done:
            reason = f"there is nothing more to ask for, but {self.size} points have not been told"
        return self._search.found(reason)

    def _release_if_done(self) -> None:
        if self._checkpoint is not None and self._search.done:
            self._checkpoint.close()
