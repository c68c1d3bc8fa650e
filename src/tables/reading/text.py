"""Delimited text. pandas' parser reads the body; the csv module samples it and finds faults."""

import csv
import io
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from ...numerics.arrays import Flags
from ..cells import as_number, as_seen, is_number
from .grid import ArrayGrid, Row

MAX_CELLS = 200_000_000
MAX_COLUMNS = 100_000

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_DELIMITERS = "\t;,|，"
_MARKUP = re.compile(r"\s*(<(\?xml|!doctype|html|table|meta|style|head)|MIME-Version)", re.I)
_QUOTED = re.compile(rf'"(?<![^{_DELIMITERS} \n]")(?:[^"]|"")*+"')
_TAB_PADDED = re.compile(r"\t?[^\t]*+(?:(?:\t(?=[,;])|(?<=[,;])\t)[^\t]*+)+\t?")
_BINARY = re.compile(r"[\x01-\x08]")
_NO_TEXT = "it is not a workbook, or text in a known encoding; name one with `encoding=`"
_NO_MARK = "\x01"  # as the decimal mark, it leaves every number with a point or comma as text


class TextGrid:
    """The `CellGrid` of a delimited text file, which is parsed only when it is asked for."""

    merged_rows = frozenset[int]()

    def __init__(self, path: Path, content: bytes, encoding: str | None, notes: list[str]) -> None:
        text = as_utf_8(content, encoding, notes)
        top = b"\n".join(text[:1_000_000].split(b"\n", 500)[:500]).decode("utf-8-sig", "ignore")
        if _BINARY.search(top[:10_000]):
            raise ValueError(_NO_TEXT)
        if _MARKUP.match(top):
            raise ValueError("it is a web page or XML; open it in Excel and save it as .xlsx")
        self.delimiter = _delimiter(top)
        if self.delimiter == "，":  # typed with a Chinese keyboard, and often mixed with ","
            self.delimiter, text = ",", text.replace("，".encode(), b",")
        self._height = text.count(b"\n") + (not text.endswith(b"\n"))
        self._has_padded_quotes = b'"' in text and b' "' in text  # one byte is found faster
        # From a path pandas reads on several threads, and the bytes need not be kept.
        self._source = path.absolute() if text is content and path.is_file() else text
        self._width = 0
        self._plain: list[int] = []  # the columns that pandas may convert

    def rows(self) -> Iterator[Row]:
        for number, cells in enumerate(self._records(), 1):
            if number > 1 or not re.fullmatch("sep=.", self.delimiter.join(cells)):
                yield Row(number, list(map(as_seen, cells)))

    def columns(
        self, after: int, sample: list[tuple[str, ...]], decimal: str | None, gaps: frozenset[str]
    ) -> list[np.ndarray]:
        plain = [j for j, cells in enumerate(sample) if self._are_plain(set(cells) - gaps, decimal)]
        self._plain = plain

        def parse(width: int) -> list[np.ndarray]:
            _check_size(self._height, width)
            self._width = width
            return self._parse(
                after,
                dtype=dict.fromkeys(set(range(width)).difference(plain), object),
                na_values=dict.fromkeys(plain, gaps),
                decimal=decimal or _NO_MARK,
            )

        try:
            columns = parse(len(sample))
        except pd.errors.ParserError:  # a quote is never closed, or a later row is longer
            columns = parse(max(map(len, self._records(strict=True))))
        if after + len(columns[0]) < self._height:  # some cells hold several lines
            self._check_quotes()
        if self.delimiter == " " and (pd.isna(columns[-1]) | (columns[-1] == "")).any():
            self._check_no_cell_is_lost(after)
        return columns

    def text_columns(self, after: int, columns: Sequence[int], decimal: str) -> list[np.ndarray]:
        # `usecols` refuses short rows, so take one byte of each other cell.
        types = dict.fromkeys(range(self._width), "S1") | dict.fromkeys(columns, object)
        found = self._parse(after, dtype=types, na_filter=False)
        return [found[j] for j in columns]

    def transposed(self) -> ArrayGrid:
        self._check_quotes()
        rows = [row.cells for row in self.rows() if sum(map(bool, row.cells)) > 1]
        _check_size(max(map(len, rows), default=0), len(rows))
        if self.delimiter == " " and len({sum(map(bool, cells)) for cells in rows}) > 1:
            raise ValueError(
                "its rows differ in length, and spaces do not show which cells are empty; write NA "
                "in each gap, and no space within a name"
            )
        columns = list(zip_longest(*rows, fillvalue=""))
        return ArrayGrid(np.array(columns, object, ndmin=2), self.delimiter)

    def written_rows(self, after: int) -> Flags:
        """Which rows under row `after` have anything in the columns where NA became a gap."""
        found = self._parse(after, dtype="S1", na_filter=False, skipinitialspace=True)
        return np.logical_or.reduce([found[j] > b" " for j in self._plain])

    def _check_quotes(self) -> None:
        """Two stray quotes would make one cell of all the rows between them."""
        for number, cells in enumerate(self._records(strict=True), 1):
            for line in (line for cell in cells for line in cell.split("\n")[1:]):
                parts = line.split(self.delimiter)
                if len(parts) >= len(cells) and sum(map(is_number, parts)) > 1:
                    raise ValueError(f'a cell in row {number} holds whole rows; is a " left open?')

    def _are_plain(self, cells: set[str], decimal: str | None) -> bool:
        """Whether to let pandas convert the column that these start. It would read 007 as 7."""
        if not any(as_number(cell, decimal or ".") is not None for cell in cells):
            return False
        return not (all(map(str.isdecimal, cells)) and self._has_padded_digits)

    @cached_property
    def _has_padded_digits(self) -> bool:
        content = self._source if isinstance(self._source, bytes) else self._source.read_bytes()
        mark = self.delimiter.encode()
        rest = rb'0\d+[ "]*(?:[%s\r\n]|$)' % re.escape(mark)
        # A pattern that starts with a fixed character is found several times as fast.
        starts = [re.escape(start) for start in {mark, b"\n", b'"', b" "} if start in content]
        at_first = re.match(rb"(?:\xef\xbb\xbf)?" + rest, content)
        return bool(at_first) or any(re.search(start + rest, content) for start in starts)

    def _parse(self, after: int, **options: Any) -> list[np.ndarray]:
        quietly = warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning)
        with quietly, self._open() as lines:
            warnings.filterwarnings("ignore", "The 'float_precision' argument is deprecated")
            source: Any = self._source
            if self._has_padded_quotes:  # pandas does not see them in rows that it skips
                list(islice(_split(lines, self.delimiter), after))
                source, after = lines, 0
            table = pd.read_csv(
                io.BytesIO(source) if isinstance(source, bytes) else source,
                skiprows=after,
                sep=self.delimiter,
                header=None,
                names=range(self._width),
                compression=None,
                float_precision="round_trip",  # or pandas before 3.1 gets last digits wrong
                keep_default_na=False,
                skip_blank_lines=False,
                **{"skipinitialspace": self._has_padded_quotes or self.delimiter == " "} | options,
            )
        columns = [column.to_numpy() for _, column in table.items()]
        for cells in columns:
            cells.flags.writeable = True  # the table is dropped, so they need no copy
        return columns

    def _open(self) -> TextIO:
        if isinstance(self._source, bytes):
            return io.TextIOWrapper(io.BytesIO(self._source), "utf-8-sig", newline="")
        return self._source.open(encoding="utf-8-sig", newline="")

    def _records(self, strict: bool = False) -> Iterator[list[str]]:
        count = 0
        with self._open() as lines:
            try:
                for cells in _split(lines, self.delimiter, strict):
                    count += 1
                    yield cells
            except csv.Error as error:
                raise ValueError(f"a quote in row {count + 1} is out of place ({error})") from None

    def _check_no_cell_is_lost(self, after: int) -> None:
        """Between spaces an empty cell leaves no trace, and the rest shift left."""
        rows = (row for row in self.rows() if row.number >= after)
        lengths = {row.number: n for row in rows if (n := sum(map(bool, row.cells)))}
        full = max(lengths.values())
        for number, length in lengths.items():
            if length < full and number > after:
                raise ValueError(
                    f"row {number} has {length} of {full} cells, and spaces do not show which are "
                    "empty; write NA in each gap, and no space within a name"
                )


def _check_size(height: int, width: int) -> None:
    if width > MAX_COLUMNS or width * height > MAX_CELLS:
        raise ValueError(
            f"its {height:,} lines of {width:,} cells pass the limit of {MAX_CELLS:,} cells or "
            f"{MAX_COLUMNS:,} columns"
        )


def as_utf_8(content: bytes, encoding: str | None, notes: list[str]) -> bytes:
    """The very same bytes, if they need no change."""
    if encoding:
        content = content.decode(encoding).encode()
    else:
        # A table repeats a few words and signs, which by the standards of prose is a mess.
        readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
        found = min(readings, key=lambda one: one.encoding != "utf_8", default=None)
        if found is None:
            raise ValueError(_NO_TEXT)
        if found.encoding != "utf_8":
            content = str(found).encode()
            if not found.bom:
                notes.append(f"read the text as {found.encoding}; `encoding=` names another")
    # Fixed-width exports pad with NUL, and DOS programs end with Ctrl-Z.
    content = content.replace(b"\0", b"").removesuffix(b"\x1a")
    return re.sub(b"\r(?!\n)", b"\n", content) if b"\r" in content else content


def _split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(top: str) -> str:
    """The one that splits most of the first lines into the same number of cells."""
    lines = [line.strip(" \r") for line in _QUOTED.sub("_", top).split("\n") if line.strip()][:200]
    if lines and (declared := re.fullmatch("sep=([ -~\t])", lines[0])):  # Excel's way to name it
        return declared[1]

    def regularity(delimiter: str) -> int:
        split = [line for line in lines if delimiter in line]
        if split and delimiter not in lines[0] and all(map(is_number, split)):
            return 0  # one column of numbers such as 1,5
        widths = Counter(len(line.split(delimiter.strip(" ") or None)) for line in split)
        return max(widths.values(), default=0)

    # Some exports put a tab beside each comma, so that Excel leaves the cell as it is.
    padded = all(map(_TAB_PADDED.fullmatch, lines[len(lines) // 2 :]))
    best = max(_DELIMITERS.replace("\t", "") if padded else _DELIMITERS, key=regularity)
    words = (word for line in lines[len(lines) // 2 :] for word in line.split(" "))
    if any(best in word and (word[-1] == best or not is_number(word)) for word in words):
        return best
    return " " if regularity(" ") > max(regularity(best), len(lines) / 2) else best
