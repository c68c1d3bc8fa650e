"""A search that its user drives, by `ask` and `tell`."""

from typing import Any

from numpy.typing import ArrayLike

from ..files import PathLike
from .objectives.outputs import store_batch
from .phased_search import PhasedSearch
from .problem import Algorithm
from .result import Result


class Search:
    """A search in progress, as `Optimizer.start` returns it.

    It takes `qevo.minimize`'s `max_evals`, `seed`, `x0`, `scale`, `target`, `patience`, `noisy`,
    `n_constraints` and `maximize`. With `checkpoint`, each `tell` saves the search, and starting it
    again resumes it.
    """

    def __init__(
        self,
        optimizer: Algorithm,
        bounds: Any,
        *,
        checkpoint: PathLike | None = None,
        **options: Any,
    ) -> None:
        self._search, self._asked = PhasedSearch(optimizer, bounds, **options), False
        self._checkpoint = None
        if checkpoint is not None:
            self._checkpoint = self._search.open_checkpoint(checkpoint, lambda **_: "ask/tell")
            self._release_if_done()

    @property
    def size(self) -> int:
        """The number of points that are waiting for values."""
        return self._search.size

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
        self._asked = True
        return self._search.space.present(self._search.run.rows[: self.size])

    def tell(self, values: ArrayLike, constraints: ArrayLike | None = None) -> None:
        """Give a value for each point asked for, and a row of constraints, feasible where ≤ 0."""
        search = self._search
        if self.done or not self._asked:
            raise RuntimeError("tell() needs an ask() before it")
        if (constraints is None) != (search.n_constraints == 0):
            raise ValueError(
                f"the search was started with n_constraints={search.n_constraints}, "
                f"but tell() was given {'no' if constraints is None else 'some'} constraints"
            )
        store_batch(
            search.phase.outputs[: self.size],
            values,
            constraints,
            "tell() was given",
            search.n_objectives,
        )
        self._asked = False
        search.phase.step()
        search.settle()
        if self._checkpoint is not None:
            self._checkpoint.save()
            self._release_if_done()

    def note(self, row: int, value: float) -> None:
        """Let `result` count one of the points that are waiting, ahead of their `tell`."""
        self._search.phase.outputs[row, 0], self._search.run.finished[row] = value, True

    def result(self, reason: str = "still running") -> Result:
        """The best so far. `reason` is the message if the search has not ended by itself."""
        return self._search.found(reason)

    def _release_if_done(self) -> None:
        if self._checkpoint is not None and self.done:
            self._checkpoint.release()
