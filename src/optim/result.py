"""What a search returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame, Series

    from .record.table import Record


@dataclass(frozen=True, eq=False)
class History:
    """`best[i]` was the best feasible value after `nfev[i]` evaluations.

    Of improvements that come within 1% of each other's evaluation count only the last is kept, so
    a billion evaluations leave under 2,000 entries.
    """

    nfev: NDArray[np.int64]
    best: NDArray[np.float64]

    def at(self, nfev: ArrayLike) -> NDArray[np.float64]:
        """The best value known after each of these counts; NaN before there was one."""
        return np.append(np.nan, self.best)[np.searchsorted(self.nfev, nfev, side="right")]

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the convergence curve, on a log scale if it is positive and spans two decades."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        ax.step(self.nfev, self.best, where="post", **style)
        ax.set(xlabel="evaluations", ylabel="best value")
        finite = self.best[np.isfinite(self.best)]
        if finite.size and 0 < 100 * finite.min() < finite.max():
            ax.set_yscale("log")
            ax.yaxis.set_major_formatter("{x:g}")  # plain text, for styles that turn mathtext off
        return ax


class Recorded:
    """What a `Result` or a `Front` tells of its evaluations. `objective` picks one of several."""

    record: "Record"

    @property
    def evaluations(self) -> "DataFrame":
        """A row for each evaluation, with the columns of the log. `max_kept` limits how many."""
        return self.record.frame

    def importances(self, objective: int | str = 0) -> "Series":
        """Each variable's share of the variation in the value, over the ranges that were tried.

        The shares are Sobol's total indices of a Gaussian process, scaled to add up to 1. There is
        a warning if that model explains less than 70% of the variation.
        """
        from .record import views

        return views.importances_series(self.record, views.column_of(self.record, objective))

    def plot_importances(self, objective: int | str = 0) -> "Figure":
        """Draw `importances` as bars."""
        from .record import views

        return views.plot_importances(self.record, views.column_of(self.record, objective))

    def plot_variables(self, objective: int | str = 0) -> "Figure":
        """Draw the value against each variable; of more than 12, those that matter most."""
        from .record import views

        return views.plot_variables(self.record, views.column_of(self.record, objective))


@dataclass(frozen=True, eq=False)
class Result(Recorded):
    """The best point that a search has found, and how the search went."""

    x: Any
    """The best point seen: an array, or a dict for a named space."""
    fun: float
    """The objective's value at `x`."""
    nfev: int
    """Evaluations made."""
    nit: int
    """Batches (generations) finished, the first population among them."""
    success: bool
    """Whether a feasible point with a finite value was found."""
    message: str
    """Why the run ended."""
    violation: float
    """The sum of the amounts by which `x` breaks its constraints."""
    history: History = field(repr=False)
    fun_error: float = 0.0
    """The standard error of `fun`, if the objective is noisy; NaN if the run was cut short."""
    record: "Record" = field(default=None, repr=False)  # type: ignore[assignment]

    @property
    def summary(self) -> str:
        """What was found, in a sentence."""
        found = f"The best value found is {self.fun:.8g}" if self.success else "The search failed"
        if self.success and self.fun_error > 0:
            found += f" ± {self.fun_error:.2g}"
        n_known = 0 if self.record is None else len(self.record.parts[0])
        known = f", after {n_known:,} known ones" if n_known else ""
        return f"{found}, in {self.nfev:,} evaluations{known}."

    def _repr_html_(self) -> str:
        from .record import views

        return views.as_html(self)

    @property
    def brief(self) -> str:
        """What was found, in a few words."""
        return str(self.fun)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a search. `result` holds the best point so far."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"the best of {result.nfev} evaluations is {result.brief}; see .result")
        self.result = result

    def __reduce__(self) -> tuple[type, tuple[Result]]:
        return type(self), (self.result,)
