"""What a text file and a workbook's sheet both offer: rows and columns of cells."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np


class Row(NamedTuple):
    number: int
    """As a spreadsheet shows it."""
    cells: list[str]


class Grid(Protocol):
    delimiter: str
    """Empty for a workbook."""
    tied_rows: frozenset[int]
    """Those near the top that a merged cell joins to the row above."""

    def rows(self) -> Iterator[Row]:
        """From the top, lazily."""

    def columns(
        self, after: int, sample: list[tuple[str, ...]], decimal: str | None, gaps: frozenset[str]
    ) -> list[np.ndarray]:
        """Every column below row `after`. A cell may come already as a number, or NaN for a gap.

        `sample` holds the first cells of each, as far as they are known.
        """

    def spelt(self, after: int, columns: Sequence[int], decimal: str) -> list[np.ndarray]:
        """Some of those columns again, with no cell as a number."""
