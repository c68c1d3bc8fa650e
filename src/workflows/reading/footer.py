"""Rows under the header that are no data: totals, notes, and the header again.

Looks alone never condemn a row that could be data. A total must add up.
"""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ...numerics.arrays import Flags, Floats, Ints
from ..columns import folded
from .column import Column
from .grid import Row

_STATISTICS: dict[str, Callable[[Floats], float]] = {
    "(grand|sub)?totals?|sums?|合计|总计|小计|共计|汇总|求和|总和": np.sum,
    "mean|average|avg|平均[值数]?|均值": np.mean,
    "median|中位数": np.median,
    "max(imum)?|最大值?": np.max,
    "min(imum)?|最小值?": np.min,
    "std|stdev|sd|标准差": lambda values: values.std(ddof=1),
}
_SUMMARY = re.compile(rf"(?:{'|'.join(_STATISTICS)})[.:]?$")
_REMARK = re.compile(r"[^\d:：]{1,20}[:：]|[#*※]+\s*[^\d\s]|注|备注|```|.{30}")
_LONGEST_FOOT = 50


def other_rows(
    columns: list[Column], heading: list[Row], filled: Flags, notes: list[str], first: int
) -> Flags:
    """Which of the `filled` rows to skip. The first row's number is `first`."""
    numeric = [column for column in columns if _is_mostly_numbers(column)]
    skipped = np.zeros(len(filled), bool)
    skipped[_repeated_heading(columns, heading)] = True
    skipped[_notes(columns, numeric, np.flatnonzero(filled & ~skipped))] = True
    totals, doubtful = _totals(columns, numeric, filled & ~skipped)
    skipped[totals] = True
    if skipped.any():
        listed = _listed(np.flatnonzero(skipped) + first)
        notes.append(f"skipped row(s) {listed}: totals, notes or repeats of the header")
    if doubtful:
        notes.append(
            f"WARNING: kept row(s) {_listed(np.add(doubtful, first))} as data: named like a total, "
            "but the rows above do not add up to it"
        )
    return skipped


def _listed(numbers: Ints) -> str:
    return ", ".join(map(str, numbers[:8])) + ", …" * (len(numbers) > 8)


def _is_mostly_numbers(column: Column) -> bool:
    if not column.has_numbers:
        return False
    return np.count_nonzero(~np.isnan(column.values)) >= max(np.count_nonzero(column.is_word), 1)


def _repeated_heading(columns: list[Column], heading: list[Row]) -> list[int]:
    found = []
    for _, names in heading:
        pairs = list(zip(columns, names, strict=False))
        if pair := next(((c, name) for c, name in pairs if name and name in c.texts), None):
            rows = np.flatnonzero(pair[0].where(map(pair[1].__eq__, pair[0].texts)))
            found += [row for row in rows if all(c.cell(row) == name for c, name in pairs)]
    return found


def _notes(columns: list[Column], numeric: list[Column], rows: Ints) -> Ints:
    """The last rows, from the first that is plainly a note, if none after it is plainly data."""
    start = len(rows)
    closely_set = len(rows) > 1 and rows[1] == rows[0] + 1
    for i in range(len(rows) - 1, max(len(rows) - _LONGEST_FOOT, 0), -1):
        row = rows[i]
        own = [column for column in columns if column.is_filled[row]]
        if not own:
            break
        lead, text = own[0], own[0].cell(row)
        remark = (
            text not in lead.gaps
            and _REMARK.match(text)
            and not any(
                _REMARK.match(lead.cell(above))
                for above in rows[: min(i, 20)][:: 1 if i > 20 else 20]
            )
        )
        misplaced = lead in numeric and lead.is_word[row] and not re.match(r"\W*\d", text)
        has_numbers = any(not np.isnan(column.values[row]) for column in own)
        if has_numbers and not (remark and (misplaced or len(own) <= len(columns) / 2)):
            break
        apart = closely_set and row > rows[i - 1] + 1 and numeric
        if remark and numeric or apart or (misplaced and len(own) == 1 < len(columns)):  # noqa: RUF021
            start = i
    return rows[start:]


def _totals(
    columns: list[Column], numeric: list[Column], data: Flags
) -> tuple[list[int], list[int]]:
    """The rows that sum up others; and any near the foot that are only named as if they did."""
    labelled = _labelled_rows(columns, data)
    plain = data.copy()
    for rows in labelled.values():
        plain[rows] = False

    def adds_up(row: int, label: str) -> bool:
        statistic = next(f for words, f in _STATISTICS.items() if re.search(f"({words}).?$", label))
        end = row
        while end and not plain[end - 1]:
            end -= 1
        start = end
        while start and (plain[start - 1] or not data[start - 1]) and end - start < 10_000:
            start -= 1
        spans = [(slice(start, end), plain), (slice(None), plain), (slice(row), data)]
        return any(_agrees(numeric, row, span, among[span], statistic) for span, among in spans)

    totals: list[int] = []
    doubtful: list[int] = []
    last = np.flatnonzero(data)[-4:]
    for (column, label), rows in labelled.items():
        exact = _SUMMARY.match(label)
        cannot_be_data = exact and column in numeric and len(columns) > 1
        if cannot_be_data or all(adds_up(row, label) for row in rows):
            totals += rows
        elif exact and len(rows) == 1 and rows[0] in last:
            doubtful += rows
    if len(last) and last[-1] not in totals and _is_bare_total(columns, numeric, plain, last[-1]):
        totals.append(last[-1])
    return totals, doubtful


def _labelled_rows(columns: list[Column], data: Flags) -> dict[tuple[Column, str], list[int]]:
    """By column and label, the rows named such as "Total" or "一矿 小计"."""
    found = defaultdict(list)
    for column in columns:
        labels = {
            code: label
            for code, text in enumerate(column.texts)
            if text and not text[-1].isdigit() and _SUMMARY.search(label := folded(text))
        }
        for row in np.flatnonzero(np.isin(column.codes, list(labels)) & data) if labels else ():
            found[column, labels[column.codes[row]]].append(row)
    return found


def _agrees(
    numeric: list[Column], row: int, span: slice, among: Flags, statistic: Callable[[Floats], float]
) -> bool:
    """Whether the row's numbers are this statistic of the others', as far as they are shown."""
    hits, sure = [], False
    for column in numeric:
        if np.isnan(shown := column.values[row]):
            continue
        values = column.values[span][among]
        values = values[~np.isnan(values)]
        digits = len(np.format_float_positional(float(shown)).partition(".")[2])
        slack = 0.5 * 10.0**-digits + 1e-9 * abs(shown)
        hits.append(len(values) > 1 and abs(statistic(values) - shown) <= slack)
        # A row of totals may average its other columns, and so large a sum is no accident.
        sure |= hits[-1] and statistic is np.sum and abs(shown) > 2 * np.abs(values).max()
    return sure or sum(hits) > len(hits) / 2


def _is_bare_total(columns: list[Column], numeric: list[Column], plain: Flags, row: int) -> bool:
    """A last row of nothing but sums, as a spreadsheet's AutoSum leaves."""
    own = (column for column in columns if column.is_filled[row])
    sums = 0
    for column in own:
        above = column.values[:row][plain[:row]]
        if column not in numeric or not np.isclose(np.nansum(above), column.values[row], 1e-9, 0):
            return False
        sums += abs(column.values[row]) > 3 * np.nanmax(np.abs(above), initial=0)
    return sums > 0
