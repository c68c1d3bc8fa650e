"""A table of text, written for a terminal or as Markdown. Its cells never act as markup."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from .text import one_line, printable


@dataclass(frozen=True)
class Table:
    """Cells that are already text, with a title and a note below them."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    labels: int = 1
    """How many leading columns hold words. The rest hold numbers, and are aligned right."""
    bold: Collection[tuple[int, int]] = ()
    """The (row, column) of each cell that stands out."""

    def to_text(self) -> str:
        """Aligned columns, for a terminal."""
        rows = self._cells(one_line, "{}")
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])

        def pad(column: int, cell: str) -> str:
            gap = " " * (widths[column] - cell_len(cell))
            return cell + gap if column < self.labels else gap + cell

        lines = ["  ".join(pad(*cell) for cell in enumerate(row)).rstrip() for row in rows]
        notes = printable(self.note).splitlines()
        return "\n".join([one_line(self.title), "", *lines, *notes])

    def to_markdown(self) -> str:
        """A heading, a pipe table and the note."""
        rows = self._cells(_as_markdown, "**{}**")
        rows.insert(1, [":--" if j < self.labels else "--:" for j in range(len(self.header))])
        lines = [f"| {' | '.join(row)} |" for row in rows]
        parts = [f"### {_as_markdown(self.title)}", "\n".join(lines), _as_markdown(self.note)]
        return "\n\n".join(filter(None, parts))

    def _cells(self, escape: Callable[[str], str], emphasis: str) -> list[list[str]]:
        return [
            [
                (emphasis if (i, j) in self.bold else "{}").format(escape(c))
                for j, c in enumerate(row)
            ]
            for i, row in enumerate([self.header, *self.rows], start=-1)
        ]


def _as_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", one_line(text))
