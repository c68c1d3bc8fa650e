"""Inputs that give the target away, so that scores would mean nothing."""

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

_FEWEST_ROWS = 20  # in fewer, a perfect fit may be chance


def restates(column: pd.Series, target: pd.Series, classify: bool) -> bool:
    """Whether the column is the target again: recoded, in coarser or finer classes, or rescaled."""
    if not (classify or is_numeric_dtype(column)):
        return False
    both = np.flatnonzero(column.notna().to_numpy() & target.notna().to_numpy())
    agree = _nest if classify else _are_in_line
    # Most columns are cleared by their first rows.
    if len(both) < 10 or not all(
        agree(np.asarray(column.array[rows]), np.asarray(target.array[rows]))
        for rows in (both[:1000], both)
    ):
        return False
    sizes = column.iloc[both].nunique(), target.iloc[both].nunique()
    return min(sizes) > 1 and (not classify or max(sizes) <= len(both) / 4)


def _nest(first: np.ndarray, second: np.ndarray) -> bool:
    a, b = pd.factorize(first)[0], pd.factorize(second)[0]
    return len(pd.unique(a * (b.max() + 1) + b)) == max(a.max(), b.max()) + 1


def _are_in_line(first: np.ndarray, second: np.ndarray) -> bool:
    with np.errstate(all="ignore"):  # a constant is in line with anything
        return not abs(np.corrcoef(first.astype(float), second.astype(float))[0, 1]) < 1 - 1e-9


def suspicions(inputs: pd.DataFrame, target: pd.Series, classify: bool) -> list[str]:
    """Inputs that predict the target so perfectly that one may be computed from the other."""
    stride = 1 + len(inputs) // 20_000
    inputs, target = inputs.iloc[::stride], target.iloc[::stride]
    y = pd.factorize(target)[0] if classify else target.to_numpy(np.float64)
    found = [
        f"{name!r} alone gives {target.name!r} away"
        for name, column in inputs.items()
        if _gives_away(column, y, classify)
    ]
    if not (found or classify) and (terms := _exact_terms(inputs.select_dtypes("number"), target)):
        found.append(f"{target.name!r} is a weighted sum of {', '.join(map(repr, terms))}")
    return found


def _gives_away(column: pd.Series, y: np.ndarray, classify: bool) -> bool:
    known = column.notna().to_numpy()
    if known.sum() < _FEWEST_ROWS:
        return False
    numeric = is_numeric_dtype(column)
    x, y = np.asarray(column.array[known], float if numeric else object), y[known]
    if classify:
        return numeric and _are_bands(y, x)
    grades = pd.factorize(x)[0]
    if (np.bincount(grades) >= 5).sum() > 1 and _are_bands(grades, y):
        return True
    if not numeric or np.ptp(x) == 0 or np.ptp(y) == 0:
        return False
    return abs(np.corrcoef(pd.Series(x).rank(), pd.Series(y).rank())[0, 1]) > 0.9999


def _are_bands(labels: np.ndarray, values: np.ndarray) -> bool:
    """Whether each label has a stretch of the values to itself."""
    order = np.argsort(values)
    changes = np.flatnonzero(np.diff(labels[order]))
    apart = bool(np.diff(values[order])[changes].all())
    return apart and 0 < len(changes) == len(np.unique(labels)) - 1


def _exact_terms(numbers: pd.DataFrame, target: pd.Series) -> list[str]:
    """Up to four columns that add up to the target, found by orthogonal matching pursuit."""
    X = (numbers - numbers.mean()).fillna(0.0).to_numpy(np.float64, copy=True)
    residual = (target - target.mean()).to_numpy(np.float64, copy=True)
    total, scales, terms = residual @ residual, (X**2).sum(axis=0), []
    for _ in range(min(4, X.shape[1]) if len(X) >= _FEWEST_ROWS else 0):
        sizes = (X**2).sum(axis=0)
        gains = (residual @ X) ** 2 / np.where(sizes > 1e-12 * scales, sizes, np.inf)
        if not gains.max() > 0:
            break
        terms.append(numbers.columns[gains.argmax()])
        direction = X[:, gains.argmax()] / np.sqrt(sizes[gains.argmax()])
        residual -= direction * (direction @ residual)
        X -= np.outer(direction, direction @ X)
        if residual @ residual < 1e-6 * total:
            return terms
    return []
