"""Target leakage: inputs that contain the target, so that scores would mean nothing.

Every test here allows a few exceptions, since one typo must not hide what the other rows show.
"""

from bisect import bisect_right

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...numerics.arrays import Flags, Floats, Ints

_FEWEST_ROWS = 20  # in fewer, a perfect fit may be chance
_SAMPLE, _SAMPLE_EXCEPTIONS = 1000, 30
_MOST_PARTS, _MOST_CODES = 8, 20
_NEIGHBOURS, _WIDE_GAP = 10, 8  # steps on each side of a gap, and its least ratio to their mean


def restates(column: pd.Series, target: pd.Series, classify: bool) -> bool:
    """Whether the column is the target again: recoded, in coarser or finer classes, or rescaled."""
    if not (classify or is_numeric_dtype(column)):
        return False
    both = np.flatnonzero(column.notna().to_numpy() & target.notna().to_numpy())
    if len(both) < 10:
        return False
    agree = _are_nested if classify else _are_collinear
    if len(both) > _SAMPLE:  # most columns are cleared by a sample
        some = both[:: len(both) // _SAMPLE]
        x, y = np.asarray(column.array[some]), np.asarray(target.array[some])
        if not agree(x, y, _SAMPLE_EXCEPTIONS):
            return False
    x, y = np.asarray(column.array[both]), np.asarray(target.array[both])
    if not agree(x, y, _few_rows(len(both))):
        return False
    counts = [np.bincount(pd.factorize(values)[0]) for values in (x, y)]
    sizes = [len(own) for own in counts]
    if min(sizes) < 2 or (classify and max(sizes) > len(both) / 4):
        return False
    if classify and is_numeric_dtype(column) and sizes[0] > _MOST_CODES:
        return agree(x, y, 0)  # a measurement that nearly separates the classes may be a fair input
    return agree(x, y, min(_exceptions(own, len(both)) for own in counts))


def _few_rows(n_rows: int) -> int:
    return 1 + n_rows // 100 if n_rows >= _FEWEST_ROWS else 0


def _exceptions(counts: Ints, n_rows: int) -> int:
    """How many rows may break a pattern in values with these counts.

    They must be few beside the rows that lack the commonest value, or they would be the pattern.
    """
    return int(min(_few_rows(n_rows), (counts.sum() - counts.max()) // 9))


def _are_nested(first: np.ndarray, second: np.ndarray, exceptions: int) -> bool:
    a, b = pd.factorize(first)[0], pd.factorize(second)[0]
    width = b.max() + 1
    pairs, counts = np.unique(a * width + b, return_counts=True)
    for labels in np.divmod(pairs, width):
        commonest = np.zeros(labels.max() + 1, np.int64)
        np.maximum.at(commonest, labels, counts)
        if len(a) - commonest.sum() <= exceptions:
            return True
    return False


def _are_collinear(first: np.ndarray, second: np.ndarray, exceptions: int) -> bool:
    """By Theil's line, through the median slope between the lower and the upper half."""
    order, half = np.argsort(first), len(first) // 2
    x, y = first[order].astype(float), second[order].astype(float)
    runs, rises = x[-half:] - x[:half], y[-half:] - y[:half]
    with np.errstate(all="ignore"):  # a constant is collinear with anything
        offsets = y - x * (np.median(rises[runs > 0] / runs[runs > 0]) if runs.any() else 0)
        kept = _all_but_largest(offsets - np.median(offsets), exceptions)
        return not abs(np.corrcoef(x[kept], y[kept])[0, 1]) < 1 - 1e-9


def _all_but_largest(errors: Floats, exceptions: int) -> Ints:
    return np.argsort(abs(errors))[: len(errors) - exceptions]


def suspicions(inputs: pd.DataFrame, target: pd.Series, classify: bool) -> list[str]:
    """Inputs that predict the target so perfectly that one may be computed from the other."""
    stride = 1 + len(inputs) // 20_000
    inputs, target = inputs.iloc[::stride], target.iloc[::stride]
    y = pd.factorize(target)[0] if classify else target.to_numpy(np.float64)
    found = [
        f"{name!r} alone determines {target.name!r}"
        for name, column in inputs.items()
        if _leaks(column, y, classify) and not _is_crossed(name, inputs)
    ]
    if not (found or classify) and (terms := _exact_terms(inputs.select_dtypes("number"), y)):
        found.append(f"{target.name!r} is a weighted sum of {', '.join(map(repr, terms))}")
    return found


def _leaks(column: pd.Series, y: np.ndarray, classify: bool) -> bool:
    known = column.notna().to_numpy()
    if known.sum() < _FEWEST_ROWS:
        return False
    numeric = is_numeric_dtype(column)
    x, y = np.asarray(column.array[known], float if numeric else object), y[known]
    if classify:
        return numeric and _are_intervals(y, x)
    grades = pd.factorize(x)[0]
    if (
        (np.bincount(grades) >= 5).sum() > 1
        and _are_intervals(grades, y)
        and not _lie_apart(grades, y)
    ):
        return True
    return numeric and _are_rank_correlated(x, y)


def _is_crossed(name: str, inputs: pd.DataFrame) -> bool:
    """Whether its levels meet another input's evenly, as a design's factors do. Then it was set
    before the target was known."""
    own, levels = pd.factorize(inputs[name], use_na_sentinel=False)
    for _, column in inputs.drop(columns=name).items():
        other, others = pd.factorize(column, use_na_sentinel=False)
        if len(others) > 1 and 0.9 * (n_cells := len(levels) * len(others)) <= len(own):
            counts = np.bincount(own * len(others) + other, minlength=n_cells)
            if np.ptp(counts) <= 1:
                return True
    return False


def _lie_apart(labels: Ints, values: Floats) -> bool:
    """Whether wide gaps part the labels. A strong cause leaves them, and grading does not."""
    distinct, firsts = np.unique(values, return_index=True)
    steps, is_edge = np.diff(distinct), np.diff(labels[firsts]) != 0
    within, edges = steps[~is_edge], np.flatnonzero(is_edge)
    if not (len(within) and len(edges)):
        return False
    places = edges - np.arange(len(edges))
    nearby = [within[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS].mean() for place in places]
    return bool(np.median(steps[edges] / nearby) > _WIDE_GAP)


def _are_rank_correlated(x: Floats, y: Floats) -> bool:
    def correlation(rows: Ints | slice) -> tuple[float, Floats]:
        a, b = (pd.Series(values[rows]).rank().to_numpy() for values in (x, y))
        with np.errstate(all="ignore"):
            found = np.corrcoef(a, b)[0, 1]
        return abs(found), a - (b if found > 0 else len(b) + 1 - b)

    overall, differences = correlation(slice(None))
    if not overall > 0.5:
        return False
    exceptions = min(_exceptions(np.unique(v, return_counts=True)[1], len(v)) for v in (x, y))
    return correlation(_all_but_largest(differences, exceptions))[0] > 0.9999


def _are_intervals(labels: Ints, values: Floats) -> bool:
    """Whether each label has an interval of the values to itself."""
    counts, few = np.bincount(labels), _few_rows(len(labels))
    n_labels = np.count_nonzero(counts)
    changes = np.count_nonzero(np.diff(labels[np.lexsort([labels, values])]))
    if n_labels < 2 or changes >= n_labels + 3 * few:
        return False
    places = pd.Series(values).groupby(labels).median().rank(method="first")[labels].to_numpy()
    in_order = _longest_increasing(places[np.lexsort([-places, values])].tolist())
    return len(labels) - in_order <= _exceptions(counts * (counts >= 5), len(labels))


def _longest_increasing(sequence: list[float]) -> int:
    """The length of the longest subsequence that never falls, by patience sorting."""
    ends: list[float] = []
    for item in sequence:
        place = bisect_right(ends, item)
        ends[place : place + 1] = [item]
    return len(ends)


def _exact_terms(numbers: pd.DataFrame, y: Floats) -> list[str]:
    """Up to four columns that add up to the target.

    A typo would mislead the search, so it is also run on parts of the rows. With more parts than
    typos, one is clean.
    """
    if len(y) < _FEWEST_ROWS or numbers.empty:
        return []
    X, gaps = numbers.fillna(numbers.mean()).fillna(0.0).to_numpy(np.float64), numbers.isna().values
    exceptions = _exceptions(np.unique(y, return_counts=True)[1], len(y))
    parts = [slice(start, None, exceptions + 1) for start in range(exceptions + 1)]
    for part in [slice(None), *parts[:_MOST_PARTS]]:
        if terms := _matching_pursuit(X[part], y[part]):
            for term in terms.copy():  # an early choice may have become needless
                if _matching_pursuit(X[part][:, [j for j in terms if j != term]], y[part]):
                    terms.remove(term)
            A = np.column_stack([X[:, terms] - X[part, terms].mean(axis=0), np.ones(len(y))])
            if _is_exact(A, y, part, ~gaps[:, terms].any(axis=1), exceptions):
                return list(numbers.columns[terms])
    return []


def _is_exact(A: Floats, y: Floats, part: slice, known: Flags, exceptions: int) -> bool:
    """Whether the least-squares fit to a part of the rows holds for all but a few."""
    errors = y - A @ np.linalg.lstsq(A[part], y[part])[0]
    kept = np.flatnonzero(known)[_all_but_largest(errors[known], exceptions)]
    errors = y[kept] - A[kept] @ np.linalg.lstsq(A[kept], y[kept])[0]
    return len(kept) > len(y) / 2 and errors.var() < 1e-6 * y[kept].var()


def _matching_pursuit(X: Floats, y: Floats) -> list[int]:
    """The columns that fit y all but exactly, by orthogonal matching pursuit; or none."""
    X, residual = X - X.mean(axis=0), y - y.mean()
    total, scales, terms = residual @ residual, (X**2).sum(axis=0), []
    for _ in range(min(4, X.shape[1])):
        sizes = (X**2).sum(axis=0)
        gains = (residual @ X) ** 2 / np.where(sizes > 1e-12 * scales, sizes, np.inf)
        if not gains.max() > 0:
            break
        terms.append(int(gains.argmax()))
        direction = X[:, gains.argmax()] / np.sqrt(sizes[gains.argmax()])
        residual -= direction * (direction @ residual)
        X -= np.outer(direction, direction @ X)
        if residual @ residual < 1e-6 * total:
            return terms
    return []
