"""A test for serial dependence: are neighbouring rows alike beyond what their inputs explain?

The residuals come from a simple additive model. A flexible one would tell the time from slowly
moving inputs and absorb the very drift that is looked for.
"""

import re

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander
from pandas.api.types import is_numeric_dtype

from ...numerics.arrays import Floats, Ints

_FEWEST_ROWS = 20
_SEGMENTS, _SEGMENT_ROWS = 8, 500  # of a long table, which are all that is read
_MOST_COLUMNS = 200
_WINDOWS = (1, 4, 16, 64)  # rows, whose mean residual is set against the next row's
_LEAST_Z = 3.2
_CONFIRMING_Z = 1.8  # between clusters, where the rows are already known to be dependent
_LEAST_CORRELATION = 0.1
_SHORTEST_RUN = 4  # rows, on average, for the order within a sort's ties to be tested
_MOST_PIECES = 6
_SMOOTH = 0.8  # the autocorrelation of inputs that move as a plant's signals do
_CALENDAR = re.compile(r"year|yr|month|mnth|week|day|hour|hr|minute|[年月日时]", re.IGNORECASE)


def serial_correlation(
    inputs: pd.DataFrame, targets: pd.DataFrame, units: Ints, clusters: Ints | None = None
) -> float:
    """The residuals' correlation with those of the rows before, or 0 if the order tells nothing.

    Rows of one unit, such as replicates, count as one row. Classes must be text or categorical.
    Given `clusters`, only the correlation between one and the next counts.
    """
    if (n_units := units.max() + 1) < _FEWEST_ROWS:
        return 0.0
    rows = np.flatnonzero(np.isin(units, _sampled_rows(n_units)))
    inputs, targets, units = inputs.iloc[rows], targets.iloc[rows], units[rows]
    firsts = np.unique(units, return_index=True)[1]
    keys, runs = _sort_keys(pd.concat([targets, inputs], axis=1).iloc[firsts])
    if set(keys) & set(targets) or any(_is_sorted_in_pieces(y) for _, y in targets.items()):
        return 0.0
    X, Y = (as_design(table).groupby(units).mean() for table in (inputs, targets))
    residuals, has_ties = _residuals(X, Y), len(runs) >= _SHORTEST_RUN * (runs[-1] + 1)
    if clusters is not None:
        changes = np.diff(clusters[rows[firsts]]) != 0
        return _between(residuals, np.append(0, changes.cumsum()), _CONFIRMING_Z)
    if not keys:
        return _autocorrelation(centred(residuals, _sorted_pieces(X)))
    if has_ties and (within := _autocorrelation(centred(residuals, runs))):
        return within
    is_calendar = all(map(_CALENDAR.fullmatch, keys))
    if (is_calendar and not has_ties) or _are_meters(keys, X):
        return _autocorrelation(residuals)
    if runs[-1] >= _FEWEST_ROWS and (is_calendar or _counts_up(inputs[keys[0]])):
        return _between(residuals, runs, _LEAST_Z)
    return 0.0


def _are_meters(keys: list[str], X: pd.DataFrame) -> bool:
    """Whether the other inputs move as signals do, so that these keep time and are not a sort."""
    meters = X.columns.intersection(keys)
    if len(meters) in (0, X.shape[1]):
        return False
    others = _residuals(X[meters], X.drop(columns=meters))
    return np.median([_autocorrelation(one[:, None]) for one in others.T]) > _SMOOTH


def _counts_up(column: pd.Series) -> bool:
    """As the numbers of lots or shifts do."""
    if not is_numeric_dtype(column) or column.nunique() < _FEWEST_ROWS:
        return False
    steps = np.diff(column.dropna().to_numpy(np.float64))
    return bool(np.count_nonzero(abs(steps) == 1) > 0.9 * np.count_nonzero(steps))


def _sampled_rows(n_rows: int) -> Ints:
    starts = np.linspace(0, max(n_rows - _SEGMENT_ROWS, 0), _SEGMENTS).astype(int)
    return (starts[:, None] + np.arange(_SEGMENT_ROWS)).ravel()


def _sort_keys(table: pd.DataFrame) -> tuple[list[str], Ints]:
    """The columns that the rows are sorted by, and a number for each run of rows tied in them."""
    ranks = {
        name: (column if is_numeric_dtype(column) else pd.Series(pd.factorize(column)[0]))
        .rank()
        .ffill()
        .bfill()
        .to_numpy()
        for name, column in table.items()
    }
    keys: list[str] = []
    runs = np.zeros(len(table), int)
    while found := [name for name in ranks if _is_sorted(ranks[name], runs)]:
        changes = np.diff([runs, *(ranks.pop(name) for name in found)]).any(axis=0)
        keys, runs = keys + found, np.append(0, changes.cumsum())
        if runs[-1] > 0.8 * len(runs):  # the few ties that are left could be in order by chance
            break
    return keys, runs


def _is_sorted(ranks: Floats, runs: Ints) -> bool:
    """Within each run, either way, but for a few rows such as were added later."""
    steps = np.diff(ranks)[np.diff(runs) == 0]
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    if not rises + falls or min(rises, falls) > 0.05 * len(steps):
        return False
    offsets = centred(ranks[:, None], runs)[:, 0]
    in_order = (offsets[np.lexsort([sign * offsets, runs])] for sign in (1, -1))
    return any(offsets @ one > 0.85 * offsets @ offsets for one in in_order)


def _is_sorted_in_pieces(column: pd.Series) -> bool:
    """As where sorted tables were joined. A measured series goes down about as often as up."""
    if not is_numeric_dtype(column):
        return False
    steps = np.diff(column.to_numpy(np.float64))
    fewer, more = sorted([(steps > 0).sum(), (steps < 0).sum()])
    return bool(more > 10 * (fewer + 1))


def _sorted_pieces(X: pd.DataFrame) -> Ints:
    """A number for each of a few joined tables that were sorted by one input; or else all 0."""
    for values in np.vstack([X.T, -X.T]):
        steps = np.diff(values)
        falls = steps[steps < 0]
        is_few = 0 < len(falls) < min(_MOST_PIECES, (steps > 0).sum() / _SHORTEST_RUN)
        if is_few and falls.max() < -np.ptp(values) / 2:
            return np.append(0, (steps < 0).cumsum())
    return np.zeros(len(X), int)


def as_design(table: pd.DataFrame) -> pd.DataFrame:
    """As numbers with no gaps, and a column for each category."""
    texts = [name for name, column in table.items() if not is_numeric_dtype(column)]
    numbers = pd.get_dummies(table, columns=texts).astype(float)
    return numbers.fillna(numbers.median()).fillna(0.0)


def _residuals(X: pd.DataFrame, Y: pd.DataFrame) -> Floats:
    """Of a ridge regression on each input and on polynomials of its rank."""
    y = _standardised(Y.to_numpy())
    most = min(max(len(X) // 10, 10), _MOST_COLUMNS)
    if X.shape[1] > most:
        relevance = np.abs(_standardised(X.to_numpy()).T @ y).max(axis=1)
        X = X.iloc[:, np.argsort(relevance)[-most:]]
    degree = min(len(X) // (10 * X.shape[1]), 2 * _MOST_COLUMNS // X.shape[1] - 1, 6)
    curves = legvander(2 * X.rank(pct=True).to_numpy() - 1, max(degree, 0))[..., 1:]
    design = _standardised(np.hstack([X.to_numpy(), curves.reshape(len(X), -1)]))
    normal = design.T @ design + 0.1 * np.eye(design.shape[1])
    residuals = y - design @ np.linalg.solve(normal, design.T @ y)
    # A few outliers would outweigh the rest; but a rare class is nothing but such rows.
    limits = np.where(Y.nunique() > 2, np.quantile(np.abs(residuals), 0.9, axis=0), np.inf)
    return residuals.clip(-limits, limits)


def _standardised(values: Floats) -> Floats:
    values = values.clip(*np.quantile(values, [0.002, 0.998], axis=0, method="nearest"))
    spreads = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spreads > 0, spreads, 1.0)


def centred(values: Floats, runs: Ints) -> Floats:
    """Less the mean of each row's run."""
    return values - pd.DataFrame(values).groupby(runs).transform("mean").to_numpy()


def _between(residuals: Floats, runs: Ints, least_z: float) -> float:
    """The correlation of each run with those before: of their means, or of the rows that meet."""
    means = pd.DataFrame(residuals).groupby(runs).mean().to_numpy()
    ends = np.flatnonzero(np.diff(runs))
    meeting = _correlation(residuals[ends], residuals[ends + 1], least_z)
    return max(_autocorrelation(means, least_z), meeting)


def _autocorrelation(residuals: Floats, least_z: float = _LEAST_Z) -> float:
    """The greatest over the windows, or 0."""
    residuals = residuals - residuals.mean(axis=0)
    totals = np.vstack([np.zeros(residuals.shape[1]), residuals.cumsum(axis=0)])
    found = [
        _correlation(totals[window:-1] - totals[: -window - 1], residuals[window:], least_z)
        for window in _WINDOWS
        if 5 * window <= len(residuals)
    ]
    return max(found, default=0.0)


def _correlation(before: Floats, own: Floats, least_z: float) -> float:
    """If it is both significant and large enough to matter, or else 0.

    Each product has mean 0 if the rows are independent, so their sum over the root of their
    summed squares is a z score, even where classes are rare or the variance changes.
    """
    products = (before * own).sum(axis=1)
    if products.sum() <= least_z * np.linalg.norm(products):
        return 0.0
    found = float(products.sum() / (np.linalg.norm(before) * np.linalg.norm(own)))
    return found if found >= _LEAST_CORRELATION else 0.0
