"""Rows that sum up others. A row that could be data is never skipped for its label alone."""

import re
from collections import defaultdict
from collections.abc import Callable
from string import digits

import numpy as np

from ...numerics.arrays import Flags, Floats
from ..columns import folded
from .column import Column

Statistic = Callable[[Floats], float]

_SUMS = "(grand|sub)?totals?|合计|总计|小计|共计|汇总"
_STATISTICS: dict[str, Statistic] = {
    f".*({_SUMS})|sums?|求和|总和|总数|累计": np.sum,
    "mean|average|avg|.*平均[值数]?|均值": np.mean,
    "median|中位数": np.median,
    "max(imum)?|最大值?": np.max,
    "min(imum)?|最小值?": np.min,
    r"std|st(d|andard)?\.?dev(iation)?|s\.?d|标准偏?差": lambda values: values.std(ddof=1),
    "var(iance)?|方差": lambda values: values.var(ddof=1),
    "count|计数|个数|样本数": len,
}
_LABEL = re.compile(rf"({'|'.join(_STATISTICS)})(values?|\(.*\))?[.:]?")


def find_totals(
    columns: list[Column], numeric: list[Column], data: Flags
) -> tuple[list[int], list[int]]:
    """Those among the rows of `data`; and any that are only named like them."""
    labelled = _labelled_rows(columns, data)
    plain = data.copy()
    for rows in labelled.values():
        plain[rows] = False
    block_starts = np.flatnonzero(data & ~plain) + 1

    def sums_up(row: int, label: str, own: Column, is_only: bool) -> bool:
        others = [column for column in columns if column is not own and column.is_filled[row]]
        if own in numeric and others and columns.index(own) < columns.index(others[0]):
            return True  # no row of data starts with a word among numbers
        statistic = next(f for words, f in _STATISTICS.items() if re.fullmatch(words, label))
        has_words = any(column.is_word[row] for column in others)
        may_be_data = is_only and statistic is not np.sum  # such as a grade of "average"
        if may_be_data and has_words:
            return False
        if is_only and not has_words and re.fullmatch(_SUMS, label):  # even if it is out of date
            filled = [c.values for c in others if c in numeric]
            if sum(_exceeds_all(values[row], values[plain]) for values in filled) > len(filled) / 2:
                return True
        end = row
        while end and not plain[end - 1]:
            end -= 1
        start = block_starts[: np.searchsorted(block_starts, end, "right")].max(initial=0)
        return any(
            _agrees(numeric, row, span, plain[span], statistic, 4 if may_be_data else 2)
            for span in (slice(start, end), slice(None))
        )

    totals: list[int] = []
    doubtful: list[int] = []
    last = np.flatnonzero(data)[-4:].tolist()
    for (column, label), rows in labelled.items():
        confirmed = sum(sums_up(row, label, column, len(rows) == 1) for row in rows)
        is_sum = re.fullmatch(_SUMS, label)  # then the rest are out of date, or sum up one row
        if confirmed > len(rows) / 2 or (confirmed and is_sum):
            totals += rows
        elif is_sum or (len(rows) == 1 and rows[0] in last):
            doubtful += rows
    if last and plain[last[-1]] and _is_bare_total(columns, numeric, plain, last[-1]):
        totals.append(last[-1])
    totals += [row for row in doubtful if row in last and {row - 1, row + 1}.intersection(totals)]
    return totals, sorted(set(doubtful).difference(totals))


def _labelled_rows(columns: list[Column], data: Flags) -> dict[tuple[Column, str], list[int]]:
    """By column and label, the rows named such as "Total" or "一矿 小计"."""
    found = defaultdict(list)
    for column in columns:
        labels = {
            code: match[1]
            for code, text in enumerate(column.texts)
            if text[-1:] not in digits and (match := _LABEL.fullmatch(folded(text)))
        }
        for row in np.flatnonzero(np.isin(column.codes, list(labels)) & data) if labels else ():
            found[column, labels[column.codes[row]]].append(int(row))
    return found


def _agrees(
    numeric: list[Column], row: int, span: slice, among: Flags, statistic: Statistic, fewest: int
) -> bool:
    """Whether the row's numbers are this statistic of the others', as far as they are shown."""
    hits = []
    for column in numeric:
        shown = float(column.values[row])
        if np.isnan(shown):
            continue
        values = column.values[span][among]
        values = values[~np.isnan(values)]
        places = len(np.format_float_positional(shown).partition(".")[2])
        tolerance = 0.5 * 10.0**-places + 1e-9 * abs(shown)
        hits.append(len(values) >= fewest and abs(statistic(values) - shown) <= tolerance)
        if hits[-1] and statistic is np.sum and _exceeds_all(shown, values):
            return True  # no accident, even if the row averages its other columns
    return sum(hits) > len(hits) / 2


def _is_bare_total(columns: list[Column], numeric: list[Column], plain: Flags, row: int) -> bool:
    """A last row of nothing but sums, as a spreadsheet's AutoSum leaves, after any label."""
    exceeds, filled = False, [column for column in columns if column.is_filled[row]]
    for column in filled[1:] if len(filled) > 2 and filled[0].is_word[row] else filled:
        above, shown = column.values[:row][plain[:row]], column.values[row]
        if column not in numeric or not np.isclose(np.nansum(above), shown, 1e-9, 0):
            return False
        exceeds |= _exceeds_all(shown, above)
    return exceeds


def _exceeds_all(shown: float, values: Floats) -> bool:
    return len(values) > 1 and bool(abs(shown) > 2 * np.nanmax(np.abs(values), initial=0))
