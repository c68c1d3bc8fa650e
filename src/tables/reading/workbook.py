"""A workbook's sheet."""

import io
import zipfile
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import chain
from xml.etree.ElementTree import ParseError

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ...checks import check_name
from ...notes import WarningNote
from ..cells import is_number
from .formulas import uncalculated_formulas
from .grid import ArrayGrid

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 25_000_000

_TOO_WIDE = (
    f"pass the limit of {MAX_CELLS:,} cells; if the table is smaller, delete what lies far from it "
    "(Ctrl+End goes there)"
)


class SheetGrid(ArrayGrid):
    """The `CellGrid` of one sheet. A merged cell fills the rows that it spans."""

    def __init__(self, content: bytes, name: str | None, notes: list[str]) -> None:
        try:
            archive = _open_archive(content) if content.startswith(b"PK") else None
            sheet = _choose(CalamineWorkbook.from_filelike(io.BytesIO(content)), name, notes)
            formulas = uncalculated_formulas(archive, sheet.name) if archive else []
        except (CalamineError, zipfile.BadZipFile, ParseError) as error:
            if str(error).startswith("Cell limit"):
                raise ValueError(f"a sheet's rows and columns {_TOO_WIDE}") from None
            raise ValueError(
                f"it is not a workbook that can be read ({error}); is it damaged, or locked with "
                "a password?"
            ) from None
        height, width = np.add(sheet.end or (-1, -1), 1).tolist()
        if height * width > MAX_CELLS:
            raise ValueError(f"the {height:,} rows of {width:,} columns {_TOO_WIDE}")
        super().__init__(np.array(sheet.to_python(skip_empty_area=False), object, ndmin=2))
        if formulas:
            self._blank(formulas, notes)
        for column in self.cells.T:
            _spell_times(column)
        self._merged = []
        with suppress(MergedCellsNotSupported):
            self._merged = sheet.merged_cell_ranges
        spans = (range(top + 2, min(bottom, 200) + 2) for (top, _), (bottom, _) in self._merged)
        self.merged_rows = frozenset(chain.from_iterable(spans))

    def columns(
        self, after: int, sample: list[tuple[str, ...]], decimal: str | None, gaps: frozenset[str]
    ) -> list[np.ndarray]:
        for (top, left), (bottom, _) in self._merged:
            block = self.cells[top : bottom + 1]
            if top >= after and len(block) > 1 and left < block.shape[1]:
                block[(block != "").any(axis=1), left] = block[0, left]
        return super().columns(after, sample, decimal, gaps)

    def transposed(self) -> ArrayGrid:
        for (top, left), (_, right) in self._merged:
            row = self.cells[top : top + 1]
            if (row[:, :left] != "").any():  # it follows a name, so it is no title
                row[:, left : right + 1] = row[:, left : left + 1]
        return super().transposed()

    def _blank(self, formulas: list[str], notes: list[str]) -> None:
        from xlsxwriter.utility import xl_cell_to_rowcol

        for place in formulas:
            corners = [xl_cell_to_rowcol(cell) for cell in place.split(":")]
            (top, left), (bottom, right) = corners[0], corners[-1]
            self.cells[top : bottom + 1, left : right + 1] = ""
        notes.append(
            WarningNote(
                f"took {len(formulas)} formula(s) as gaps, from {formulas[0]} on, as they "
                "were never calculated; open the workbook in Excel and save it"
            )
        )


def _spell_times(column: np.ndarray) -> None:
    """A time of 24:00 or more comes as a duration, or as a date just after the calendar's start."""
    if {time, timedelta}.isdisjoint(map(type, column[:200])):
        return
    for row, cell in enumerate(column):
        if isinstance(cell, date) and cell.year == 1900:
            cell = datetime.fromisoformat(str(cell)) - datetime(1899, 12, 31)
        if isinstance(cell, timedelta) and cell.days > 0:
            hours, rest = divmod(cell, timedelta(hours=1))
            column[row] = f"{hours}{str(rest).removeprefix('0')}"


def _open_archive(content: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB")
    return archive


def _choose(workbook: CalamineWorkbook, name: str | None, notes: list[str]) -> CalamineSheet:
    """By default, the first visible sheet with a table of numbers, or else with anything."""
    if name is not None:
        check_name("sheet", name, workbook.sheet_names)
        return _load(workbook, name)
    names = [
        one.name
        for one in workbook.sheets_metadata
        if (one.typ, one.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    ]
    without_numbers = []
    for sheet in (_load(workbook, name) for name in names):
        below_first = sheet.to_python(nrows=50)[1:]
        if any(is_number(str(cell).strip()) for row in below_first for cell in row):
            break
        if sheet.height:
            without_numbers.append(sheet)
    else:
        if not without_numbers:
            raise ValueError("it is empty")
        sheet = without_numbers[0]
    if len(names) > 1:
        notes.append(f"read sheet {sheet.name!r}; `sheet=` chooses among {', '.join(names)}")
    return sheet


def _load(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
