"""`read_table`: the one reader behind every command."""

import codecs
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_count, check_name
from ...files import PathLike
from ...numerics.arrays import Flags
from ..cells import BLANKS, NO_NUMBER, is_number
from ..columns import name_key, spellings
from ..metadata import Dialect, annotate
from . import arff, layout
from .column import Column, without_text
from .decimals import check_thousands, decimal_mark, settle_decimal
from .footer import other_rows
from .grid import CellGrid, Row
from .heading import column_names, find_heading, first_rows, unique_names
from .text import TextGrid, as_utf_8
from .workbook import SIGNATURES, SheetGrid

MAX_BYTES = 2**30


def read_table(
    path: PathLike,
    *,
    sheet: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str | float] = (),
    text_as_gap: bool = False,
    transpose: bool = False,
    numbers: Iterable[str] | None = None,
    row_numbers: bool = False,
) -> pd.DataFrame:
    r"""Read a CSV, TSV, Excel or ARFF file as people save them.

    Columns of numbers come back as numbers and all others as text. `attrs["notes"]` lists anything
    that was skipped or chosen on the way.

    Parameters
    ----------
    sheet
        A workbook's sheet, by name. By default the first visible one that holds a table.
    header
        The row that names the columns, counted from 1; or 0 if there is none.
    decimal
        "." or ",", for a file whose numbers could be read either way.
    encoding
        For text that is not UTF-8, UTF-16, GBK or Western European.
    missing
        Further cells that mark a gap, such as -200.
    text_as_gap
        In a column that is mostly numbers, any cell that is no number is a gap.
    transpose
        The table lies on its side: its first column holds the names.
    numbers
        The only columns that must come back as numbers. Any other is kept as it is written, so that
        a name such as 1.10, 12E3 or NA survives.
    row_numbers
        Index the rows by their numbers in the file, so that messages can point to them.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "mine.csv")
    ...     _ = path.write_text("Mine 7\n\ndepth;gas\n410;8,5\n455;9,25\n")
    ...     table = read_table(path)
    >>> table["gas"].tolist()
    [8.5, 9.25]
    >>> table.attrs["notes"]
    ['took row 3 as the header']
    """
    if decimal is not None:
        check_name("decimal mark", decimal, [".", ","])
    if header is not None:
        header = check_count("header", header, 0)
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError as error:
        raise ValueError(str(error)) from None
    markers = [str(marker) for marker in np.array(missing, object, ndmin=1)]
    notes: list[str] = []
    try:
        content = _content(Path(path))
        nominal: list[int] = []
        grid: CellGrid
        if content.startswith(SIGNATURES):
            grid = SheetGrid(content, sheet, notes)
        elif arff.SIGNATURE.match(content):
            grid, nominal = arff.read_arff(as_utf_8(content, encoding, notes).decode("utf-8-sig"))
            header, decimal, transpose = 1, ".", False
        else:
            grid = TextGrid(Path(path), content, encoding, notes)
        del content  # a large text is parsed from its file
        if transpose:
            grid = grid.transposed()
            notes.append("transposed the table, so a row's number is that of a column in the file")
        table, dialect = _read(grid, header, decimal, markers, text_as_gap, numbers, notes)
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    coded = table.iloc[:, nominal].select_dtypes("number") if nominal else ()
    for name in coded:
        table[name] = table[name].astype("category")
    if not row_numbers:
        table.index = pd.RangeIndex(len(table))
    annotate(table, notes, dialect)
    return table


def _content(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 30} GB")
    return path.read_bytes()


def _read(
    grid: CellGrid,
    header: int | None,
    decimal: str | None,
    markers: list[str],
    text_as_gap: bool,
    numbers: Iterable[str] | None,
    notes: list[str],
) -> tuple[pd.DataFrame, Dialect]:
    gaps = NO_NUMBER.union(marker for marker in markers if not is_number(marker))
    top = first_rows(grid.rows(), header)
    heading = find_heading(top, header, gaps, grid.merged_rows)
    layout.check_header(heading, grid.delimiter)
    after = heading[-1].number if heading else 0
    if len(heading) > 1:
        notes.append(f"joined rows {heading[0].number} to {after} into the columns' names")
    elif heading and heading[0] != top[0]:
        notes.append(f"took row {after} as the header")
    if not top or top[-1].number <= after:
        raise ValueError("it has no rows of data")
    from_header = [row.cells for row in top if row.number >= (heading or top)[0].number]
    sample = [cells[len(heading) :] for cells in zip_longest(*from_header, fillvalue="")]
    decimal_given = decimal is not None
    if grid.delimiter:  # a workbook's true numbers say nothing of those typed as text
        decimal = decimal or decimal_mark(sample)

    columns = [Column(cells, gaps) for cells in grid.columns(after, sample, decimal, gaps)]
    names = column_names(heading, len(columns))
    decimal = decimal or settle_decimal(columns, names, after, grid.delimiter)
    for column in columns:
        column.decimal = decimal

    keep = np.logical_or.reduce([column.is_filled for column in columns])
    if isinstance(grid, TextGrid) and not keep.all():  # a row of NA is data; an empty one is not
        keep |= grid.written_rows(after)
    keep &= ~other_rows(columns, heading, keep, notes, after + 1)
    if not keep.any():
        raise ValueError("it has no rows of data")
    layout.check_one_table(columns, keep, after + 1)
    layout.check_not_pasted(columns, keep)
    if heading and grid.delimiter:
        _check_widths(columns, heading, keep, grid.delimiter)
    if not decimal_given:
        check_thousands(columns, names, after, decimal, grid.delimiter, keep)
    used = {j: name for j, name in enumerate(names) if name or (columns[j].is_filled & keep).any()}
    rows = slice(None) if keep.all() else keep
    used = unique_names(used, notes)
    verbatim = set() if numbers is None else _others(used, numbers, joined=len(heading) > 1)
    typed = _typed(grid, after, {j: columns[j] for j in used}, rows, markers, verbatim)
    index = pd.RangeIndex(after + 1, after + 1 + len(keep), name="row")[rows]
    table = pd.DataFrame({name: typed[j] for j, name in used.items()}, index, copy=False)
    if text_as_gap:
        for name in (name for j, name in used.items() if j not in verbatim):
            table[name] = without_text(table[name], decimal, markers, notes)
    return table, Dialect(decimal, tuple(markers), joined_header=len(heading) > 1)


def _others(names: dict[int, str], wanted: Iterable[str], joined: bool) -> set[int]:
    plain = set(map(name_key, wanted))
    return {j for j, name in names.items() if plain.isdisjoint(spellings(name, joined))}


def _check_widths(columns: list[Column], heading: list[Row], keep: Flags, delimiter: str) -> None:
    """A cell too many would shift numbers into the wrong columns."""
    named = max(len(row.cells) for row in heading)
    for count, column in reversed(list(enumerate(columns, 1))[named:]):
        if (long := column.is_filled & keep).any():
            raise ValueError(
                f"row {heading[-1].number + 1 + long.argmax()} has {count} cells, but the header "
                f"has {named}; look for a stray {delimiter!r}"
            )


def _typed(
    grid: CellGrid,
    after: int,
    columns: dict[int, Column],
    rows: Flags | slice,
    markers: list[str],
    verbatim: set[int],
) -> dict[int, Any]:
    """Numbers if every cell is a number or a gap; otherwise the text as it was written."""
    typed = {j: column.as_numbers(rows, markers) for j, column in columns.items()}
    retyped = {
        j
        for j, column in columns.items()
        if column.may_have_lost_digits() or (typed[j] is None and column.has_converted)
    }
    again = sorted(retyped | {j for j in verbatim if columns[j].has_converted})
    some = next(iter(columns.values()))
    spelt = grid.text_columns(after, again, some.decimal) if again else []
    for j, cells in zip(again, spelt, strict=True):
        columns[j] = Column(cells, some.gaps)
        columns[j].decimal = some.decimal
        if j in retyped:
            typed[j] = columns[j].as_numbers(rows, markers)
    for j, column in columns.items():
        if typed[j] is None or (j in verbatim and not column.keeps_spelling_as_number()):
            blanks = {""} if j in verbatim else BLANKS
            typed[j] = column.as_text(rows, {*blanks, *markers})
    return typed
