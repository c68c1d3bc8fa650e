"""Which columns are fit to be inputs."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...notes import WarningNote
from ...numerics.arrays import Floats
from ...tables.cells import NO_NUMBER, is_number
from ...tables.columns import Names, find_columns
from ...tables.encoding import are_percentages, as_labels, as_numbers
from ...tables.times.stamps import are_unix_times
from . import leaks

MAX_CATEGORIES = 50
MAX_ENCODED_CELLS = 250_000_000

_SAMPLE = 500  # cells, which show what kind a column is
_DATE_OR_TIME = re.compile(
    r"\d{1,4}[-/.年:]\d{1,2}[-/.月:]\d{1,4}|\d{1,2}:\d\d|\d{4}[-/年]\d\d?月?$|\d\d?月\d\d?日"
    r"|(\d\d?[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]\d\d?\b.*\d$"
    r"|\d\d?[- ](jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"[<>≤≥~≈$¥€£(]?\s*[+-]?\d+([.,]\d+)*\s*[^\d]{0,8}\d?")
IDENTIFIER = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[Dd]$|编号|序号|样[本品]号|孔号")
_NAMELESS = re.compile(r"(column|Unnamed:) \d+$")
_SERIAL = re.compile(
    rf"(^|[\W_])(no\.?|row)$|^(index|#|(run|std)[\W_]*order)$|^{_NAMELESS.pattern}", re.IGNORECASE
)
_DATE_NAME = re.compile(r"(^|[\W_])date($|[\W_]|time)|timestamp|日期|时间戳", re.IGNORECASE)


def choose_inputs(
    table: pd.DataFrame,
    targets: pd.DataFrame,
    features: Names,
    drop: Names,
    classify: bool,
    notes: list[str],
) -> pd.DataFrame:
    """The usable columns. Each that is left out gets a note, or an error if `features` names it."""
    named, dropped = find_columns(table, features), find_columns(table, drop)
    if both := set(named) & set(targets):
        raise ValueError(f"{both.pop()!r} is the target, so it cannot be an input too")
    chosen, warnings = {}, {}
    for name in named or table.columns:
        if name in dropped or name in targets:
            continue
        column = numbers_if_possible(table[name], notes)
        reason = _unusable(column, bool(named))
        if reason and named:
            raise ValueError(f"{name!r} cannot be an input: it {reason}")
        leaked = [t for t, y in targets.items() if leaks.restates(column, y, classify)]
        if leaked and named:
            warnings[name] = f"{name!r} leaks the target {leaked[0]!r}"
        elif leaked:
            reason = reason or f"leaks the target {leaked[0]!r}"
        if reason:
            notes.append(f"left out {name!r}, which {reason}")
        else:
            chosen[name] = column

    inputs = pd.DataFrame(chosen, table.index, copy=False)
    others = inputs.drop(columns=list(warnings))
    suspected = [text for _, y in targets.items() for text in leaks.suspicions(others, y, classify)]
    for text in (*warnings.values(), *suspected):
        notes.append(WarningNote(f"{text}, so the scores may mean nothing; see `drop=`"))
    if texts := [name for name, column in chosen.items() if not is_numeric_dtype(column)]:
        notes.append(f"took as categories: {', '.join(texts)}")
        _check_encoded_size(inputs, texts)
    return inputs


def numbers_if_possible(column: pd.Series, notes: list[str]) -> pd.Series:
    """Numbers stored as text, or in one of pandas' own types, become plain ones."""
    if is_numeric_dtype(column):
        plain = isinstance(column.dtype, np.dtype)
    elif isinstance(column.dtype, pd.CategoricalDtype) and column.nunique() <= MAX_CATEGORIES:
        plain = True
    else:
        plain = not any(is_number(cell.strip("%％ ")) for cell in _sample(column))
    if not plain:
        with suppress(ValueError):
            numbers = pd.Series(as_numbers(column), column.index, name=column.name)
            if are_percentages(column):
                notes.append(f"read the percentages in {column.name!r} as fractions: 12% is 0.12")
            return numbers
    return column


def check_not_mixed(column: pd.Series) -> None:
    """Refuse a column of numbers with a few words in it, or with units typed in its cells."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return
    rows = _sample(column)
    cells = set(rows)
    quantities = [cell for cell in cells if _QUANTITY.fullmatch(cell)]
    measured = len(quantities) > 10 or any(re.search(r"\d[.,]\d|%", cell) for cell in quantities)
    share = sum(map(is_number, rows)) / max(len(rows), 1)
    if share > 0.8 or sum(map(is_number, cells)) > len(cells) / 2:
        fix = "correct it, or pass `missing=` or `drop=`"
    elif measured and len(quantities) > len(cells) / 2:
        fix = "write bare numbers, with any units in the header, or pass `drop=`"
    else:
        return
    try:
        as_numbers(column)
    except ValueError as error:
        # The reader makes gaps of text only where most cells are numbers.
        if sum(is_number(cell.rstrip("%％ ")) for cell in rows) >= len(rows) / 2:
            fix += "; `text_as_gap=True` makes a gap of every such cell"
        raise ValueError(f"{error}; {fix}") from None


def _unusable(column: pd.Series, named: bool) -> str:
    """Why this column cannot be an input, or "". One that the user `named` gets more trust."""
    name = str(column.name)
    if is_numeric_dtype(column):
        values = as_numbers(column)
        known = values[~np.isnan(values)]
        if not len(known) or known.min() == known.max():
            return "has only one value" if len(known) else "is empty"
        if not named and _NAMELESS.match(name) and len(known) < len(values) / 5:
            return "has no name and is nearly empty"
        if not named and are_unix_times(column):
            return "holds dates or times"
        return "" if named else _no_measurement(name, known)
    if (distinct := column.nunique()) < 2:
        return "has only one value" if distinct else "is empty"
    cells = _sample(column)
    dates = sum(bool(_DATE_OR_TIME.match(cell)) for cell in cells)
    if column.dtype.kind in "mM" or dates > len(cells) / 2:
        return "holds dates or times"
    if not named and IDENTIFIER.search(name):
        return "is an identifier"
    check_not_mixed(column)
    if distinct > (MAX_CATEGORIES if named else min(20, column.count() / 3)):
        return f"is text with {distinct} different values"
    return ""


def _no_measurement(name: str, values: Floats) -> str:
    if _DATE_NAME.search(name) and values.min() > 20_000:  # a spreadsheet's 45292, or 20240101
        return "holds dates or times"
    if (values != np.rint(values)).any():
        return ""
    steps = np.diff(values)
    counts = ((steps > 0).all() or (steps < 0).all()) and (np.abs(steps) == 1).mean() > 0.8
    if len(values) > 9 and (counts or (_SERIAL.search(name) and pd.Index(values).is_unique)):
        return "numbers the rows"
    return "is an identifier" if IDENTIFIER.search(name) else ""


def _sample(column: pd.Series) -> list[str]:
    """Cells from all along a column of text, less any that may be gaps."""
    known = np.flatnonzero(column.notna().to_numpy())
    cells = as_labels(column.iloc[known[:: 1 + len(known) // _SAMPLE]])
    return [cell for cell in map(str.strip, cells) if cell not in NO_NUMBER]


def _check_encoded_size(inputs: pd.DataFrame, texts: list[str]) -> None:
    if inputs.size * MAX_CATEGORIES <= MAX_ENCODED_CELLS:
        return
    width = inputs.shape[1] - len(texts) + inputs[texts].nunique().sum()
    if width * len(inputs) > MAX_ENCODED_CELLS:
        raise ValueError(
            f"with a column for each category, {len(inputs):,} rows of {width:,} inputs pass the "
            f"limit of {MAX_ENCODED_CELLS:,} cells; pass `drop=` for some of {', '.join(texts[:8])}"
        )
