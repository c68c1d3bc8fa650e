"""A search that its user drives, by `ask` and `tell`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..files import PathLike
from .objectives.outputs import store_batch
from .phased_search import PhasedSearch
from .problem import Algorithm
from .result import Result


class Search:
    """A search in progress, as `Optimizer.start` returns it.

    It takes `qevo.minimize`'s `max_evals`, `seed`, `x0`, `scale`, `target`, `patience`, `noisy`,
    `n_constraints`, `known`, `max_kept` and `maximize`. With `checkpoint`, each `tell` saves the
    search, and starting it again resumes it.
    """

    def __init__(
        self,
        optimizer: Algorithm,
        bounds: Any,
        *,
        checkpoint: PathLike | None = None,
        **options: Any,
    ) -> None:
        self._search = PhasedSearch(optimizer, bounds, **options)
        self._asked: Any = None  # the batch's rows that are out
        self._checkpoint = None
        if checkpoint is not None:
            self._checkpoint = self._search.open_checkpoint(checkpoint, lambda **_: "ask/tell")
            self._release_if_done()

    @property
    def size(self) -> int:
        """The number of points that are waiting for values."""
        return len(self._search.waiting)

    @property
    def done(self) -> bool:
        """Whether the search has ended, so that there is nothing more to ask for."""
        return self._search.done

    @property
    def nit(self) -> int:
        """The number of batches finished."""
        return self._search.nit

    def ask(self) -> Any:
        """The points to evaluate: an (n, d) array, or a list of dicts for a named space.

        Until `tell`, asking again gives the same points.
        """
        if self.done:
            raise RuntimeError(f"the search is over ({self.result().message}); check search.done")
        if self._asked is None:
            self._asked = self._search.waiting
        return self._search.space.present(self._search.run.rows[self._asked])

    def tell(self, values: ArrayLike, constraints: ArrayLike | None = None) -> None:
        """Give a value for each point asked for, and a row of constraints, feasible where ≤ 0."""
        search = self._search
        if self.done or self._asked is None:
            raise RuntimeError("tell() needs an ask() before it")
        if (constraints is None) != (search.n_constraints == 0):
            raise ValueError(
                f"the search was started with n_constraints={search.n_constraints}, "
                f"but tell() was given {'no' if constraints is None else 'some'} constraints"
            )
        asked = self._asked
        outputs = np.empty((len(asked), search.n_outputs))
        store_batch(outputs, values, constraints, "tell() was given", search.n_objectives)
        self._asked = None
        search.finish(asked, outputs, np.nan)
        if self._checkpoint is not None:
            self._checkpoint.append(*search.numbered(asked))
        search.step()
        self._release_if_done()

    def note(self, row: int, value: float) -> None:
        """Let `result` count one of the points that are waiting, ahead of their `tell`."""
        self._search.finish(self._asked[row : row + 1], np.array([[value]]), np.nan)

    def result(self, reason: str = "still running") -> Result:
        """The best so far. `reason` is the message if the search has not ended by itself."""
        return self._search.found(reason)

    def _release_if_done(self) -> None:
        if self._checkpoint is not None and self.done:
            self._checkpoint.close()
