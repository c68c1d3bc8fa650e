"""`known=`: fitting earlier results to this search's space, and saying which do not fit."""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, takewhile
from typing import Any

import numpy as np

from ...files import as_cell
from ...numerics.arrays import Flags, Floats
from ..saving.evaluations import Evaluations, keys_of
from ..space import Space
from ..variables import Choice, Integer, Real
from .sources import columns_of
from .table import LAST_COLUMNS, Columns, output_names, variable_names

_ROUNDING = 1e-8  # of a bound, by which a spreadsheet may have moved a point on it
_log = logging.getLogger("qevo")


def read_known(
    known: Any, space: Space, objective_names: Sequence[str], n_constraints: int
) -> Evaluations:
    """The rows that can be used, each once. A warning counts the others, by their faults.

    A failure is a result too, and its outputs are NaN.
    """
    nothing = Evaluations.none(len(space.low), len(objective_names) + n_constraints)
    if known is None:
        return nothing
    variables, outputs = variable_names(space), output_names(objective_names, n_constraints)
    columns = columns_of(known, space, outputs, len(objective_names))
    if not columns:
        return nothing
    count, names = len(columns[0][1]), [name for name, _ in columns]
    # A variable may share its name with a later column, so each is taken from its own end.
    cells = [_take(columns, name) for name in variables]
    columns.reverse()
    results = [_take(columns, name) for name in outputs]
    status, seconds, errors = (_take(columns, name) for name in LAST_COLUMNS)
    for j, column in enumerate(cells):
        if column is None and space.low[j] == space.high[j]:
            cells[j] = [space.cells(space.blank_rows(1))[0][j]] * count
    _check_columns(dict(zip(variables + outputs, cells + results, strict=True)), columns[::-1])
    if status is not None:  # a table of qevo's own, whose variables come first
        _check_others_are_fixed(columns, takewhile(lambda name: name != outputs[0], names))

    rows = np.column_stack(list(map(_coded, space.variables, cells)))
    table = np.column_stack([_numbers(column) for column in results])
    failed = _failures(status, results, table)
    table[failed] = np.nan
    usable, reasons = np.ones(count, np.bool_), []
    for fault, reason, shown in _faults(space, rows, table, failed, status, cells):
        if (fault := fault & usable).any():
            example = "" if shown is None else f", such as {str(shown[fault.argmax()])[:40]!r}"
            reasons.append(f"{fault.sum()} {reason}{example}")
            usable &= ~fault
    if usable.any() and failed[usable].all():  # the objective was broken, and may now be mended
        reasons.append(f"{usable.sum()} that failed, since none worked")
        usable[:] = False
    if reasons:
        message = "qevo: using %d of the %d known evaluations. Left out: %s"
        _log.warning(message, usable.sum(), count, "; ".join(reasons))
    times = np.full(count, np.nan) if seconds is None else _numbers(seconds)
    rows, failed = rows.clip(space.low, space.high), failed & usable
    texts = (
        [] if errors is None else zip(keys_of(rows[failed]), compress(errors, failed), strict=True)
    )
    causes = {key: text for key, text in texts if isinstance(text, str) and text}
    return _each_once(Evaluations(rows, table, times, causes)[usable])


def _failures(status: Any, results: list[Any], table: Floats) -> Flags:
    """Rows that raised or returned NaN. With no status, NaN may only mean "not yet evaluated"."""
    if status is None:
        return np.zeros(len(table), np.bool_)
    failed = _states(status) == "failed"
    for i in np.flatnonzero(np.isnan(table).any(axis=1)):
        failed[i] |= any(str(cells[i]).strip().lower() == "nan" for cells in results)
    return failed


def _states(status: Any) -> np.ndarray:
    return np.char.lower(np.char.strip(np.array(status, str)))


def _each_once(found: Evaluations) -> Evaluations:
    """A point that has both failed and worked has worked."""
    if (failed := np.isnan(found.outputs[:, 0])).any():
        worked = set(keys_of(found.rows[~failed]))
        found = found[~failed | [key not in worked for key in keys_of(found.rows)]]
    keys = keys_of(np.hstack([found.rows, found.outputs]))
    firsts = dict(zip(keys[::-1], range(len(keys) - 1, -1, -1), strict=True))
    return found[sorted(firsts.values())]


def _take(columns: Columns, name: Any) -> Any:
    """Removes the first column of this name. None if there is none."""
    for position, (other, _) in enumerate(columns):
        if str(other).strip() in (str(name).strip(), as_cell(str(name))):
            return columns.pop(position)[1]
    return None


def _check_columns(wanted: dict[Any, Any], others: Columns) -> None:
    spare = [str(name)[:40] for name, _ in others]
    if missing := [str(name) for name, cells in wanted.items() if cells is None]:
        found = f" It has {_listed(spare)}, which this search does not." if spare else ""
        advice = " Constraints go in g0, g1 and so on, or in (X, y, G)." if "g0" in missing else ""
        raise ValueError(f"`known=` has no column for {_listed(missing)}.{found}{advice}")
    if "x0" in wanted and (more := [name for name in spare if re.fullmatch(r"x\d+", name)]):
        raise ValueError(f"`known=` has more variables than this search: {_listed(more)}")
    if spare:
        message = "qevo: these known columns are not in this search, and are ignored: %s"
        _log.warning(message, _listed(spare))


def _check_others_are_fixed(others: Columns, variables: Iterable[Any]) -> None:
    for name in variables:
        cells = _take(others, name)
        if cells is not None and len(set(map(str, cells))) > 1 and "Unnamed" not in str(name):
            raise ValueError(
                f"{name!r} varies in `known=`, and is not in this search, so the values there may "
                "not hold here. Give it equal bounds, or drop its column"
            )


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (f" and {len(names) - 8} more" if names[8:] else "")


def _faults(
    space: Space, rows: Floats, outputs: Floats, failed: Flags, status: Any, cells: list[Any]
) -> Iterator[tuple[Flags, str, Any]]:
    """Rows, what is wrong with them, and the cells from which to show an example."""
    if status is not None:
        is_other = ~np.isin(_states(status), ["ok", "failed", "known"])
        yield is_other, "whose status is not 'ok' or 'failed'", status
    is_missing = np.isnan(outputs).any(axis=1) & ~failed
    yield is_missing, "with a result that is missing or not a number", None
    for j, (name, variable) in enumerate(zip(variable_names(space), space.variables, strict=True)):
        column, low, high = rows[:, j], space.low[j], space.high[j]
        kind = "one of its choices" if isinstance(variable, Choice) else "a number"
        yield ~np.isfinite(column), f"where {name!r} is not {kind}", cells[j]
        if isinstance(variable, Integer):
            yield column != column.round(), f"where {name!r} is not whole", cells[j]
        margin = 0.0 if isinstance(variable, Integer) else _ROUNDING
        room = np.nan_to_num(margin * np.abs([low, high]), posinf=0.0)
        if low < high:
            room = np.minimum(room, 1e-3 * (high - low))
        outside = (column < low - room[0]) | (column > high + room[1])
        yield outside, f"where {name!r} is out of bounds", cells[j]
    for name, columns in space.permutations.items():
        items = np.arange(columns.stop - columns.start)
        is_wrong = np.any(np.sort(rows[:, columns]) != items, axis=1)
        yield is_wrong, f"where {name!r} is not a permutation", None


def _coded(variable: Real | Choice, cells: Any) -> Floats:
    """As in a row: a choice by its position. NaN for a cell that is neither."""
    if not isinstance(variable, Choice):
        return _numbers(cells)
    found: dict[tuple[type, str], float] = {}
    positions = {id(option): k for k, option in reversed(list(enumerate(variable.options)))}

    def position(cell: Any) -> float:
        if id(cell) in positions:
            return positions[id(cell)]
        if (key := (type(cell), repr(cell))) not in found:
            found[key] = _position(variable, cell)
        return found[key]

    return np.array([position(cell) for cell in cells], float)


def _position(choice: Choice, cell: Any) -> float:
    """A log holds an option as text, which a spreadsheet may then turn into 0,5 or TRUE."""
    if not isinstance(cell, str):
        for k, option in enumerate(choice.options):
            if option is None and cell != cell:  # as pandas stores None
                return k
        try:
            return choice.index(cell)
        except (ValueError, TypeError):
            pass
    text, texts = _text(cell), [_text(option) for option in choice.options]
    for same in (
        lambda other: text in (other, as_cell(other)),
        lambda other: _number(text) == _number(other),
        lambda other: text.strip().casefold() == other.strip().casefold(),
    ):
        if matches := [k for k, other in enumerate(texts) if same(other)]:
            return matches[0] if len(matches) == 1 else math.nan
    return math.nan


def _text(value: Any) -> str:
    return re.sub(r" at 0x\w+", "", str(value))


def _numbers(cells: Any) -> Floats:
    try:
        return np.array(cells, float).reshape(len(cells))
    except (TypeError, ValueError):
        return np.array([_number(cell) for cell in cells])


def _number(cell: Any) -> float:
    """No thousands are marked in a log, so a comma can only be a decimal one."""
    try:
        return float(cell.replace(",", ".") if isinstance(cell, str) else cell)
    except (TypeError, ValueError):
        return math.nan
