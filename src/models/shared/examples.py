"""The training rows that ANFIS, SVR and BP work on."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ...numerics.arrays import Flags, Floats, Ints
from .folds import forward_folds
from .weights import timed_rows


class Examples(NamedTuple):
    """Training rows, with their outputs and weights."""

    X: Floats
    Y: Floats
    weights: Floats
    times: Ints | None = None
    """If the rows are a history. A group has the time of its latest row."""
    groups: Ints | None = None
    """For `folds`. After `merged`, rows with the same inputs are in one group."""

    @classmethod
    def merged(
        cls, X: Floats, Y: Floats, sample_weight: Any, groups: Any, average: bool, times: Any = None
    ) -> Self:
        """Copies of a row become one, of their summed weight; sorted, so order never matters.

        With `average`, so do rows that differ only in their outputs, which take their mean.
        """
        if groups is not None and np.shape(groups) != (len(X),):
            raise ValueError(f"groups must hold {len(X)} labels, not shape {np.shape(groups)}")
        _, kept, weights, times = timed_rows(X, np.arange(len(X)), sample_weight, times)
        order = np.lexsort([*Y[kept].T, *X[kept].T])
        rows, weights = kept[order], weights[order]
        X, Y = X[rows], Y[rows]
        new_inputs = np.append(True, (X[1:] != X[:-1]).any(axis=1))
        new_outputs = np.append(True, (Y[1:] != Y[:-1]).any(axis=1))
        codes = new_inputs.cumsum() - 1
        if groups is not None:
            labels = np.asarray(groups)[rows[new_inputs]].astype(str)
            codes = np.unique(labels, return_inverse=True)[1][codes]
        if times is not None:
            times = pd.Series(times[order]).groupby(codes).transform("max").to_numpy()
        firsts = np.flatnonzero(new_inputs if average else new_inputs | new_outputs)
        totals = np.add.reduceat(weights, firsts)
        means = np.add.reduceat(weights[:, None] * Y, firsts) / totals[:, None]
        times = None if times is None else times[firsts]
        return cls(X[firsts], means if average else Y[firsts], totals, times, codes[firsts])

    def take(self, rows: Ints | Flags | slice) -> Self:
        times, groups = (None if part is None else part[rows] for part in (self.times, self.groups))
        return type(self)(self.X[rows], self.Y[rows], self.weights[rows], times, groups)

    def sample(self, most: int, rng: np.random.Generator) -> Self:
        """At most this many rows, shuffled if any are left out."""
        return self if len(self.X) <= most else self.take(rng.permutation(len(self.X))[:most])

    def sample_in_order(self, most: int, rng: np.random.Generator) -> Self:
        """At most this many rows, in their order."""
        if len(self.X) <= most:
            return self
        return self.take(np.sort(rng.choice(len(self.X), most, replace=False)))

    def chunks(self, size: int = 1024) -> list[Self]:
        """A few rows at a time, so that what is made from them takes little memory."""
        return [self.take(slice(start, start + size)) for start in range(0, len(self.X), size)]

    def folds(self, count: int, rng: np.random.Generator) -> Iterator[tuple[Self, Self]]:
        """Rows to fit and rows to test, with no group in both. One group gives no folds.

        With times, the tested rows are later than the fitted ones, and the latest come first.
        """
        if forward := forward_folds(self.times, count):
            yield from ((self.take(earlier), self.take(later)) for earlier, later in forward[::-1])
            return
        groups = np.arange(len(self.X)) if self.groups is None else self.groups
        distinct, codes = np.unique(groups, return_inverse=True)
        places = rng.permutation(len(distinct))[codes] % count
        if len(distinct) < 2:
            return
        for fold in range(min(count, len(distinct))):
            yield self.take(places != fold), self.take(places == fold)
