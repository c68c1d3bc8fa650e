"""A file's cells, and what each of them holds."""

import csv
import io
import re
import unicodedata
from collections import Counter
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

from ..numerics.arrays import Floats
from ..optim.checks import check_name

MAX_BYTES = 256 * 2**20
BLANKS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"})
"""Gaps in any column."""
NO_NUMBER = BLANKS | {
    "None",
    "na",
    "?",
    "/",
    ".",
    "-",
    "--",
    "–",
    "—",
    "#DIV/0!",
    "#VALUE!",
    "#NUM!",
}
"""Gaps among numbers. Among text they may be labels."""

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ENCODINGS = ["ascii", "utf_8", "utf_16", "gb18030", "cp1252"]
_PLAIN = re.compile(r"[0-9eE+\-.\n]*")
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{group}' ]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][+-]?\d+)?"
    )
    for mark, group in [(".", ","), (",", ".")]
}


def read_cells(
    path: Path, sheet: str | None, encoding: str | None, notes: list[str]
) -> tuple[list[list[str]], str]:
    """Every row as trimmed text, and the delimiter, which is "" for a workbook."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MB")
    content = path.read_bytes()
    if content.startswith(_WORKBOOK_SIGNATURES):
        return _read_workbook(content, sheet, notes), ""
    decoded = from_bytes(content, cp_isolation=[encoding] if encoding else _ENCODINGS).best()
    if decoded is None or "\0" in (text := _as_seen(str(decoded))):
        raise ValueError(
            "it is not a workbook, or text in a known encoding; name one with --encoding"
        )
    if declared := re.match(r"sep=(.)(?=[\r\n])", text):  # Excel's way to name the delimiter
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = max("\t;,|", key=lambda candidate: _regularity(text[:200_000], candidate))
    try:
        rows = _split(text, delimiter, strict=True)
        return [list(map(str.strip, row)) for row in rows], delimiter
    except csv.Error as error:
        raise ValueError(f"a quote near line {rows.line_num} is out of place ({error})") from None


def _split(text: str, delimiter: str, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _regularity(text: str, delimiter: str) -> int:
    """How many of the first rows this delimiter splits into the same number of cells."""
    try:
        widths = Counter(len(row) for row in islice(_split(text, delimiter), 200) if len(row) > 1)
    except csv.Error:
        return 0
    return max(widths.values(), default=0)


def _read_workbook(content: bytes, sheet: str | None, notes: list[str]) -> list[list[str]]:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = workbook.sheet_names
        load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
        if sheet is None:
            filled = [name for name in names if load(name).height] or names
            sheet = filled[0]
            if len(filled) > 1:
                notes.append(f"read sheet {sheet!r}; --sheet chooses among {', '.join(filled)}")
        check_name("sheet", sheet, names)
        rows = load(sheet).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"it is not a workbook that can be read ({error})") from None
    return [[_as_text(cell) for cell in row] for row in rows]


def _as_seen(text: str) -> str:
    """Make text that looks the same be the same."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", re.sub("[\ufeff\u200b]", "", text)).replace("\xa0", " ")


def _as_text(cell: Any) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else _as_seen(str(cell)).strip()


def as_number(cell: str, decimal: str) -> float | None:
    """The number that a cell spells with this decimal mark and any thousands marks, or None."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'")
    if not _NUMBERS[decimal].fullmatch(cell):
        return None
    return float(re.sub(rf"[^\deE+\-{decimal}]", "", cell).replace(",", "."))


def is_number(cell: str) -> bool:
    return any(as_number(cell, decimal) is not None for decimal in _NUMBERS)


def are_codes(cells: tuple[str, ...]) -> bool:
    """Digits that a number would not keep: with a leading zero, or too many of them."""
    return "".join(cells).isdigit() and bool(re.search(r"(?m)^(0\d|\d{16})", "\n".join(cells)))


def plain_numbers(cells: tuple[str, ...]) -> Floats | None:
    """The quick way through a column of numbers and blanks as programs write them."""
    if not _PLAIN.fullmatch("\n".join(cells)):
        return None
    try:
        return np.array([float(cell) if cell else np.nan for cell in cells])
    except ValueError:
        return None
