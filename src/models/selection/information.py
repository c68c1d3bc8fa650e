"""The maximal information coefficient."""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.special import xlogy

from ...checks import check_number
from ...numerics.jit import Floats, Ints
from .columns import finite_columns
from .grids import best_grid

MAX_CELLS = 1000  # which n^0.6 reaches at 100,000 rows; the time grows as its cube
_MAX_CLUMPS = 15 * MAX_CELLS
_ROUGH_C, _ROUGH_SHARE = 3.0, 0.6  # with that c, a search finds well over this share of a high MIC
_MAX_WORK = 1e12  # pairs × cells³, which is hours


class Pairs:
    """MIC between the columns of a table. Each is sorted once, and no pair is computed unasked."""

    def __init__(self, X: Floats, alpha: float = 0.6, c: float = 15) -> None:
        if len(X) < 2:
            raise ValueError(f"MIC needs at least 2 rows, not {len(X)}")
        self._cells = max(int(len(X) ** check_number("alpha", alpha, 0.01, 1)), 4)
        self._c = check_number("c", c, 1, 1e6)
        if self._cells > MAX_CELLS or min(self._c * self._cells, 2 * len(X)) > _MAX_CLUMPS:
            raise ValueError(
                f"MIC on {len(X):,} rows with alpha {alpha:g} and c {c:g} would take minutes a "
                f"pair; use a sample of the rows, or lower them until rows^alpha ≤ {MAX_CELLS} "
                f"and c × rows^alpha ≤ {_MAX_CLUMPS}"
            )
        counts = np.arange(len(X) + 1.0)
        self._f, self._sorted = xlogy(counts, counts), [_sorted(column) for column in X.T]

    def exceeds(self, i: int, j: int, limit: float) -> bool:
        """A rough search settles most pairs, which are far below the limit."""
        rough = self._search(i, j, min(self._c, _ROUGH_C), limit)
        return rough > _ROUGH_SHARE * limit and self._search(i, j, self._c, limit) > limit

    def mic(self, i: int, j: int) -> float:
        return self._search(i, j, self._c, 1.0)

    def _search(self, i: int, j: int, c: float, enough: float) -> float:
        """Stops early, with a lower bound, once that is over `enough`."""
        found, enough = 0.0, min(enough, 1 - 1e-12)
        for x, y in dict.fromkeys([(i, j), (j, i)]):
            if found <= enough:
                pair = self._sorted[x], self._sorted[y]
                found = max(found, best_grid(*pair, self._f, self._cells, c, enough))
        return found

    def matrix(self, workers: int = 1) -> Floats:
        size = len(self._sorted)
        if (size * (size - 1) // 2) * self._cells**3 > _MAX_WORK:
            most = int((2 * _MAX_WORK / self._cells**3) ** 0.5)
            raise ValueError(
                f"MIC between {size:,} columns of {len(self._f) - 1:,} rows would take hours; "
                f"use a sample of the rows, or at most {most:,} columns"
            )
        upper = np.zeros((size, size))

        def fill_row(i: int) -> None:
            upper[i, i:] = [self.mic(i, j) for j in range(i, size)]

        Parallel(workers, require="sharedmem")(delayed(fill_row)(i) for i in range(size))
        return np.maximum(upper, upper.T)


def _sorted(column: Floats) -> tuple[Ints, Ints]:
    order = np.argsort(column)
    values = column[order]
    return order, np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])


def mic(x: ArrayLike, y: ArrayLike, *, alpha: float = 0.6, c: float = 15) -> float:
    """The maximal information coefficient (MIC) of two variables, as Reshef estimates it.

    It runs from 0 for independent variables to 1 for any noiseless function.

    Grids have at most rows^`alpha` cells, and `c` candidate cuts for each column. Small samples
    score high by chance: noise reaches 0.55 at 20 rows, and 0.2 at 325.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.models import mic
    >>> x = np.linspace(-1, 1, 200)
    >>> round(mic(x, x**2), 3)
    1.0
    """
    if np.ndim(x) != 1 or np.shape(x) != np.shape(y):
        raise ValueError(
            f"x and y must be flat and of one length, not of shapes {np.shape(x)} and {np.shape(y)}"
        )
    return Pairs(np.hstack([finite_columns(x, "x"), finite_columns(y, "y")]), alpha, c).mic(0, 1)


def mic_matrix(X: ArrayLike, *, alpha: float = 0.6, c: float = 15, workers: int = -1) -> Any:
    """`mic` of every pair of columns, on this many threads: by default one a core.

    A DataFrame gives a DataFrame. A column's MIC with itself is below 1 if it is mostly one value.
    """
    found = Pairs(finite_columns(X, "X"), alpha, c).matrix(workers)
    return pd.DataFrame(found, X.columns, X.columns) if isinstance(X, pd.DataFrame) else found
