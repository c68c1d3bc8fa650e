"""A table of text, written for a terminal, Markdown or LaTeX. Its cells never act as markup."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from .text import one_line, printable

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # which would extend the \\ before them
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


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
        rows.insert(1, self._alignments(":--", "--:"))
        lines = [f"| {' | '.join(row)} |" for row in rows]
        parts = [f"### {_as_markdown(self.title)}", "\n".join(lines), _as_markdown(self.note)]
        return "\n\n".join(filter(None, parts))

    def to_latex(self) -> str:
        """Needs the booktabs and longtable packages."""
        header, *rows = (
            " & ".join(row) + r" \\" for row in self._cells(_as_latex, r"\textbf{{{}}}")
        )
        return "\n".join(
            [
                rf"\begin{{longtable}}{{{''.join(self._alignments('l', 'r'))}}}",
                rf"\caption{{{_as_latex(f'{self.title}. {self.note}')}}} \\",
                rf"\toprule {header} \midrule \endfirsthead",
                rf"\toprule {header} \midrule \endhead",
                r"\bottomrule \endfoot",
                *rows,
                r"\end{longtable}",
            ]
        )

    def _alignments(self, left: str, right: str) -> list[str]:
        return [left if column < self.labels else right for column in range(len(self.header))]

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


def _as_latex(text: str) -> str:
    return one_line(text).translate(_LATEX_ESCAPES)
