"""A workbook's sheet."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ...optim.checks import check_name
from ..cells import as_seen, is_number, label_text
from .grid import Row

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 25_000_000

_TOO_WIDE = (
    f"pass the limit of {MAX_CELLS:,} cells; if the table is smaller, delete what lies far from it "
    "(Ctrl+End goes there)"
)


class SheetGrid:
    delimiter = ""

    def __init__(self, content: bytes, name: str | None, notes: list[str]) -> None:
        try:
            _check_unpacked_size(content)
            sheet = _choose(CalamineWorkbook.from_filelike(io.BytesIO(content)), name, notes)
        except (CalamineError, zipfile.BadZipFile) as error:
            if str(error).startswith("Cell limit"):
                raise ValueError(f"a sheet's rows and columns {_TOO_WIDE}") from None
            raise ValueError(
                f"it is not a workbook that can be read ({error}); is it damaged, or locked with "
                "a password?"
            ) from None
        height, width = np.add(sheet.end or (-1, -1), 1).tolist()
        if height * width > MAX_CELLS:
            raise ValueError(f"the {height:,} rows of {width:,} columns {_TOO_WIDE}")
        self._cells = np.array(sheet.to_python(skip_empty_area=False), object, ndmin=2)
        self._merged = []
        with suppress(MergedCellsNotSupported):
            self._merged = sheet.merged_cell_ranges
        spans = (range(top + 2, min(bottom, 200) + 2) for (top, _), (bottom, _) in self._merged)
        self.tied_rows = frozenset(chain.from_iterable(spans))

    def rows(self) -> Iterator[Row]:
        for number, cells in enumerate(self._cells, 1):
            yield Row(number, [as_seen(label_text(cell)) for cell in cells])

    def columns(
        self, after: int, sample: list[tuple[str, ...]], decimal: str | None, gaps: frozenset[str]
    ) -> list[np.ndarray]:
        for (top, left), (bottom, _) in self._merged:
            block = self._cells[top : bottom + 1]
            if top >= after and len(block) > 1 and left < block.shape[1]:
                block[(block != "").any(axis=1), left] = block[0, left]
        return list(self._cells[after:].T)

    def spelt(self, after: int, columns: Sequence[int], decimal: str) -> list[np.ndarray]:
        def spell(cell: object) -> object:
            return label_text(cell).replace(".", decimal) if type(cell) in (float, int) else cell

        return [np.frompyfunc(spell, 1, 1)(self._cells[after:, j]) for j in columns]


def _check_unpacked_size(content: bytes) -> None:
    if content.startswith(b"PK"):
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB")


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
    passed = []
    for sheet in (_load(workbook, name) for name in names):
        below_first = sheet.to_python(nrows=50)[1:]
        if any(is_number(str(cell).strip()) for row in below_first for cell in row):
            break
        passed += [sheet] if sheet.height else []
    else:
        if not passed:
            raise ValueError("it is empty")
        sheet = passed[0]
    if len(names) > 1:
        notes.append(f"read sheet {sheet.name!r}; --sheet chooses among {', '.join(names)}")
    return sheet


def _load(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
