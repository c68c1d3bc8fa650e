"""Which columns are fit to be inputs."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from .cells import NO_NUMBER, is_number
from .inputs import as_labels, as_numbers

MAX_CATEGORIES = 50

_DATE_OR_TIME = re.compile(
    r"\d{1,4}[-/.年:]\d{1,2}[-/.月:]\d{1,4}|\d{1,2}:\d\d|\d{4}[-/年]\d\d?月?$"
)
_QUANTITY = re.compile(r"[<>≤≥~≈$¥€£(]?\s*[+-]?\d+([.,]\d+)*\s*[^\d]{0,8}\d?")
_IDENTIFIER = re.compile(r"(^|[\W_])id$|编号|序号", re.IGNORECASE)
_SERIAL = re.compile(r"(^|[\W_])(no\.?|row)$|^(index|#)$", re.IGNORECASE)
_GAP_MARKERS = (-99, -99.9, -200, -999, -999.9, -9999, -99999, 9999, 99999)


def unusable(column: pd.Series, named: bool) -> str:
    """Why this column cannot be an input, or "". One that the user `named` gets more trust."""
    known = column.dropna()
    distinct = known.nunique()
    if distinct < 2:
        return "has only one value" if distinct else "is empty"
    if is_numeric_dtype(column):
        if named or (known % 1).any():
            return ""
        steps = np.abs(np.diff(np.sort(known.to_numpy(np.float64))))
        in_order = known.is_monotonic_increasing or known.is_monotonic_decreasing
        counts = (in_order and (steps == 1).mean() > 0.8) or _SERIAL.search(str(column.name))
        if counts and distinct == len(known) > 9:
            return "numbers the rows"
        return "is an identifier" if _IDENTIFIER.search(str(column.name)) else ""
    cells = as_labels(known)[:500]
    if np.mean([bool(_DATE_OR_TIME.match(cell)) for cell in cells]) > 0.5:
        return "holds dates or times"
    check_for_strays(column)
    if distinct > (MAX_CATEGORIES if named else min(20, len(known) / 3)):
        return f"is text with {distinct} different values"
    return ""


def check_for_strays(column: pd.Series) -> None:
    """Refuse a column of numbers with a few words in it, or with units typed in its cells."""
    cells = [cell for cell in set(as_labels(column)) if cell not in NO_NUMBER]
    numbers = sum(map(is_number, cells))
    quantities = [cell for cell in cells if _QUANTITY.fullmatch(cell)]
    measured = len(quantities) > 10 or any(re.search(r"\d[.,]\d|%", cell) for cell in quantities)
    rows_of_numbers = np.mean([is_number(cell) for cell in as_labels(column.dropna())[:500]])
    if (
        rows_of_numbers > 0.8
        or numbers > len(cells) / 2
        or (measured and len(quantities) > len(cells) / 2)
    ):
        try:
            as_numbers(column)
        except ValueError as error:
            raise ValueError(f"{error}; correct it, or pass --missing or --drop") from None


def check_for_gap_markers(column: pd.Series) -> None:
    """Refuse a value such as −999 that stands far from the rest, until the user says what it is."""
    values = as_numbers(column)
    for marker in set(_GAP_MARKERS) & {np.nanmin(values), np.nanmax(values)}:
        if not ((values / marker > 0.25) & (values != marker)).any():
            raise ValueError(
                f"column {column.name!r} holds {marker:g} in {(values == marker).sum()} row(s), "
                f"far from its other values. If that marks a gap, pass --missing={marker:g}; "
                "if it is a real value, --missing=NA"
            )


def restates(column: pd.Series, target: pd.Series, classify: bool) -> bool:
    """Whether the column is the target again: recoded, in coarser or finer classes, or rescaled."""
    both = column.notna() & target.notna()
    column, target = column[both], target[both]
    if len(column) < 10 or column.nunique() < 2:
        return False
    if is_numeric_dtype(column) and not classify:
        return abs(np.corrcoef(column.astype(float), target.astype(float))[0, 1]) > 1 - 1e-9
    pairs = len(set(zip(column, target, strict=True)))
    return classify and pairs == max(column.nunique(), target.nunique()) <= len(column) / 4


def suspicions(inputs: pd.DataFrame, target: pd.Series, classify: bool) -> list[str]:
    """Inputs that predict the target so perfectly that it may have been computed from them."""
    numbers = inputs.select_dtypes("number").iloc[:: 1 + len(inputs) // 20_000].astype(float)
    found = []
    for name, column in numbers.items():
        known = column.dropna()
        labels = target[known.index]
        if len(known) < 20:
            continue
        if classify:
            spans = known.groupby(labels).agg(["min", "max"]).sort_values("min").to_numpy()
            perfect = len(spans) > 1 and (spans[1:, 0] > spans[:-1, 1]).all()
        else:
            perfect = known.nunique() > 1 and abs(known.rank().corr(labels.rank())) > 0.9999
        if perfect:
            found.append(f"{name!r} alone gives {target.name!r} away")
    if not (found or classify) and (terms := _exact_terms(numbers, target[numbers.index])):
        found.append(f"{target.name!r} is a weighted sum of {', '.join(map(repr, terms))}")
    return found


def _exact_terms(numbers: pd.DataFrame, target: pd.Series) -> list[str]:
    """Up to four columns that add up to the target, found by orthogonal matching pursuit."""
    X = (numbers - numbers.mean()).fillna(0.0).to_numpy(copy=True)
    residual = (target - target.mean()).to_numpy(np.float64, copy=True)
    total, scales, terms = residual @ residual, (X**2).sum(axis=0), []
    for _ in range(min(4, X.shape[1]) if len(X) >= 20 else 0):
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
