"""A table's targets: numbers to regress, or classes and their order."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...checks import check_name
from ...models.shared.decisions import class_ranks
from ...tables.cells import as_number, is_number, label_text
from ...tables.columns import folded, match_columns
from ...tables.encoding import as_labels, as_numbers, distinct_labels, match_labels
from . import screening

_MOST_CODES = 10  # whole numbers with more distinct values than this are a quantity


def read_targets(table: pd.DataFrame, names: list[str], labels: list[Any] | None) -> pd.DataFrame:
    """The rows that have targets: numbers, or else some of these labels."""
    found = match_columns(table, names)
    if labels is None:
        numbers = {name: as_numbers(table[own]) for name, own in zip(names, found, strict=True)}
        return pd.DataFrame(numbers, table.index).dropna()
    column = table[found[0]].dropna()
    codes, cells = distinct_labels(column)
    spellings = list(map(label_text, labels))
    places = match_labels(cells, spellings)[codes]
    if (places < 0).any():
        row = places.argmin()
        where = f"class, in row {column.index[row]} of column {column.name!r},"
        check_name(where, cells[codes[row]], spellings)
    return pd.DataFrame({names[0]: pd.Series(labels).array.take(places)}, column.index)


def guess_task(targets: pd.DataFrame) -> str:
    """Text, or one column of a few whole numbers, means "classify"; all else means "regress"."""
    column = screening.numbers_if_possible(targets.iloc[:, 0], [])
    if not is_numeric_dtype(column):
        screening.check_not_mixed(column)
        return "classify"
    is_code = _is_whole(column) and column.nunique() <= min(_MOST_CODES, len(column) / 3)
    return "classify" if is_code and targets.shape[1] == 1 else "regress"


def as_classes(column: pd.Series) -> pd.Series:
    """Whole numbers, or text. A cell of spaces is no class."""
    if (count := column.nunique()) > min(screening.MAX_CATEGORIES, len(column) / 2):
        raise ValueError(
            f"the target {column.name!r} has {count} different values in {len(column)} rows, "
            "which is too many for classes"
        )
    if is_numeric_dtype(column) and _is_whole(column):
        return column.astype(np.int64)
    labels = pd.Series(as_labels(column), column.index, object, column.name)
    spellings: dict[str, str] = {}
    for label in labels.unique():
        if not label.strip():
            labels = labels[labels != label]
        elif (other := spellings.setdefault(folded(label), label)) != label:
            raise ValueError(f"{column.name!r} has both {other!r} and {label!r}; use one spelling")
    return labels


def class_order(
    classes: str | Sequence[Any] | None, column: pd.Series, labels: pd.Series
) -> list[Any] | None:
    """The user's order, or an ordered categorical column's, in the type of its `labels`."""
    if classes is None and getattr(column.dtype, "ordered", False):
        classes = list(column.cat.categories)
    if classes is None:
        return None
    given = re.split("[,，、]", classes) if isinstance(classes, str) else classes
    order: list[Any] = [label_text(label).strip() for label in given]
    if is_numeric_dtype(labels) and all(map(is_number, order)):
        order = [int(as_number(label, ".") or 0) for label in order]
    class_ranks(np.sort(labels.unique()), order)
    return order


def _is_whole(column: pd.Series) -> bool:
    values = as_numbers(column)
    return not (np.abs(values - np.rint(values)) > 0).any()
