"""What a text file and a workbook's sheet both offer: rows and columns of cells."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..cells import as_seen, label_text


class Row(NamedTuple):
    """One row's cells, as text."""

    number: int
    """As a spreadsheet shows it."""
    cells: list[str]


class CellGrid(Protocol):
    """A file's cells, before the header and the columns' types are known."""

    delimiter: str
    """Empty for a workbook."""
    merged_rows: frozenset[int]
    """Those near the top that a merged cell joins to the row above."""

    def rows(self) -> Iterator[Row]:
        """From the top, lazily."""

    def columns(
        self, after: int, sample: list[tuple[str, ...]], decimal: str | None, gaps: frozenset[str]
    ) -> list[np.ndarray]:
        """Every column below row `after`. A cell may come already as a number, or NaN for a gap.

        `sample` holds the first cells of each, as far as they are known.
        """

    def text_columns(self, after: int, columns: Sequence[int], decimal: str) -> list[np.ndarray]:
        """Some of those columns again, with no cell as a number."""

    def transposed(self) -> "CellGrid":
        """With rows for columns."""


class ArrayGrid:
    """Cells that are all in memory, as numbers or anything else."""

    merged_rows = frozenset[int]()

    def __init__(self, cells: np.ndarray, delimiter: str = "") -> None:
        self.cells, self.delimiter = cells, delimiter

    def rows(self) -> Iterator[Row]:
        for number, cells in enumerate(self.cells, 1):
            yield Row(number, [as_seen(label_text(cell)) for cell in cells])

    def columns(
        self, after: int, sample: list[tuple[str, ...]], decimal: str | None, gaps: frozenset[str]
    ) -> list[np.ndarray]:
        return list(self.cells[after:].T)

    def text_columns(self, after: int, columns: Sequence[int], decimal: str) -> list[np.ndarray]:
        def spell(cell: object) -> object:
            return label_text(cell).replace(".", decimal) if type(cell) in (float, int) else cell

        return [np.frompyfunc(spell, 1, 1)(self.cells[after:, j]) for j in columns]

    def transposed(self) -> "ArrayGrid":
        """Without the rows of one cell, which are titles and notes."""
        return ArrayGrid(self.cells[(self.cells != "").sum(axis=1) > 1].T, self.delimiter)
