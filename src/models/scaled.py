"""What the SVR and BP estimators share: their rows, scaling, coverage and stored state."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ..checks import check_name
from ..numerics.jit import Flags, Floats, Ints
from .base import Estimator
from .shared.folds import forward_folds
from .shared.region import Region
from .shared.scaling import Scaler
from .shared.stored import StoredArrays
from .shared.strays import are_usual
from .shared.weights import timed_rows

_CELLS = 2**16  # intermediate values that a prediction holds at once, so they stay in cache
_JUDGING_ROWS = 2000  # and the most inputs that a linear fit to them can judge


class Examples(NamedTuple):
    """Training rows. Those with the same inputs are always in one group."""

    X: Floats
    Y: Floats
    weights: Floats
    groups: Ints
    times: Ints | None = None
    """If the rows are a history. A group has the time of its latest row."""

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
        return cls(X[firsts], means if average else Y[firsts], totals, codes[firsts], times)

    def take(self, rows: Ints | Flags) -> Self:
        times = None if self.times is None else self.times[rows]
        return type(self)(self.X[rows], self.Y[rows], self.weights[rows], self.groups[rows], times)

    def sample(self, most: int, rng: np.random.Generator) -> Self:
        return self if len(self.X) <= most else self.take(rng.permutation(len(self.X))[:most])

    def folds(self, count: int, rng: np.random.Generator) -> Iterator[tuple[Self, Self]]:
        """Rows to fit and rows to test, with no group in both. One group gives no folds.

        With times, the tested rows are later than the fitted ones, and the latest come first.
        """
        if forward := forward_folds(self.times, count):
            yield from ((self.take(earlier), self.take(later)) for earlier, later in forward[::-1])
            return
        distinct, codes = np.unique(self.groups, return_inverse=True)
        places = rng.permutation(len(distinct))[codes] % count
        for fold in range(min(count, len(distinct)) if len(distinct) > 1 else 0):
            yield self.take(places != fold), self.take(places == fold)


def choose_scaler(rows: Examples, scaling: str) -> Scaler:
    """With "auto", a skewed input is bent only if that clearly helps a linear fit."""
    check_name("scaling", scaling, ["auto", "standard", "robust"])
    straight = Scaler.standard(rows.X)
    if scaling == "standard" or (scaling == "auto" and rows.X.shape[1] > _JUDGING_ROWS):
        return straight
    bent = Scaler.robust(rows.X)
    if scaling == "robust" or bent.affine:
        return bent
    some = rows.sample(_JUDGING_ROWS, np.random.default_rng(0))
    Z, Y = straight.transform(some.X), some.Y - some.Y.mean(axis=0)
    inverse = np.linalg.inv(Z.T @ Z + 1e-3 * np.eye(Z.shape[1]))
    slopes, bends = inverse @ Z.T @ Y, bent.transform(some.X)
    along = inverse @ (Z.T @ bends)
    residuals, novelty = Y - Z @ slopes, bends - Z @ along
    # What each bent column would add to the fit, less what its straight twin would then still add.
    sizes = (novelty * bends).sum(axis=0) + 1e-3
    added = novelty.T @ residuals / sizes[:, None]
    twins = slopes - np.diag(along)[:, None] * added
    kept = (twins**2).sum(axis=1) / (np.diag(inverse) + np.diag(along) ** 2 / sizes)
    gains = sizes * (added**2).sum(axis=1) - kept
    helps = (bent.knee > 0) & (gains > (0.02 + 4 / len(Z)) * (residuals**2).sum())
    parts = zip(vars(bent).values(), vars(straight).values(), strict=True)
    return Scaler(*(np.where(helps, *pair) for pair in parts))


class ScaledModel(Estimator):
    """Works in the user's units, and holds each input near its training range."""

    scaling: str
    random_state: int | np.random.RandomState | None

    def _survey(self, rows: Examples) -> None:
        self.scaler_ = choose_scaler(rows, self.scaling)
        self._cover(rows.X, rows.weights)
        usual = are_usual(rows.X, self.usual_range_)
        self.region_ = None if is_classifier(self) else Region.of(rows.X[usual])

    def _apply(self, function: Callable[[Floats], Floats], rows: Floats, width: int) -> Floats:
        """Scale the rows and pass them on in chunks, given how many values each row spawns."""
        Z, step = self.scaler_.transform(self.saturate_inputs(rows)), max(_CELLS // (width + 1), 16)
        return np.concatenate(
            [function(Z[start : start + step]) for start in range(0, len(Z), step)]
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        return vars(self.scaler_) | super().to_arrays()

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        super().check_arrays(stored, n_inputs, n_outputs)
        Scaler.check_arrays(stored, n_inputs)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        self.scaler_ = Scaler.from_arrays(arrays)
