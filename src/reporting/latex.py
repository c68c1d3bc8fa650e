"""Tables and figures as LaTeX floats that fit a journal's page, in one column or two.

Lines and pages are broken here, for the smallest of the usual pages. Only the width is left to
LaTeX, which shrinks a table that is still too wide for its template.
"""

import math
import re
import textwrap
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from .report import Plot
from .table import Table
from .text import one_line

# In lines and characters of 8-point type, on the `article` class's page of 345 by 550 points.
_PAGE_LINES, _NOTE_WIDTH, _RULE_LINES = 50, 85, 0.6
_MOST_CHARACTERS, _MOST_COLUMNS = 110, 8  # across: after shrinking, and of numbers
_LABEL_WIDTH, _PROSE_WIDTH = 24, 64
_MOST_WAITING_FLOATS = 16  # LaTeX holds few that it has not yet placed
# LaTeX sets this to the folder of the file that it is reading, and has since 2020.
_FOLDER = r"\CurrentFilePath"
_PREAMBLE = rf"""% Needs \usepackage{{booktabs,graphicx}}, and for Chinese also xeCJK or ctex.
\providecommand{{{_FOLDER}}}{{}}"""

_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_GREEK = """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma
    tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"""
_SYMBOLS = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK.split(), strict=True))
_SYMBOLS |= {"µ": "mu", "×": "times", "±": "pm", "≤": "le", "≥": "ge", "\\": "backslash"}
_LETTERS = {"ß": "ss", "ø": "o", "Ø": "O", "æ": "ae", "Æ": "AE", "ł": "l", "Ł": "L"}
_LETTERS |= {"…": "dots", "–": "textendash", "—": "textemdash", "’": "textquoteright"}
_ESCAPES = (
    {character: f"\\{character}" for character in "&%$#_"}
    | {character: f"{{{character}}}" for character in "[*"}  # which would extend the \\ before them
    | {character: f"\\{character}{{}}" for character in "~^`"}
    | {character: f"${character}$" for character in "<>|"}
    | {character: f"$\\{name}$" for character, name in _SYMBOLS.items()}
    | {character: f"\\{name}{{}}" for character, name in _LETTERS.items()}
    | {"{": r"$\{$", "}": r"$\}$", '"': r'\texttt{"}', "−": "$-$"}
)

Cell = list[str]  # its lines


def as_latex(tables: Iterable[Table]) -> str:
    """The tables, each in as many floats as it needs."""
    return _file_of(one for table in tables for one in _floats(table))


def figures_as_latex(plots: Iterable[Plot], pdf: str) -> str:
    """A float for each page of the PDF file of this name, which is in the same folder."""
    size = r"width=\linewidth,height=0.85\textheight,keepaspectratio"
    return _file_of(
        "\n".join(
            [
                r"\begin{figure*}[!tp]",
                rf"\centering\linespread{{1}}\selectfont\graphicspath{{{{{_FOLDER}/}}}}",
                rf"\includegraphics[page={page},{size}]{{{pdf}}}",
                rf"\caption{{{_paragraph(f'{plot.title}. {plot.note}')}}}",
                _label("fig", plot.title),
                r"\end{figure*}",
            ]
        )
        for page, plot in enumerate(plots, start=1)
    )


def _label(kind: str, title: str) -> str:
    """With the folder in it, so that one manuscript can hold several studies."""
    return rf"\label{{{kind}:{_FOLDER}:{'-'.join(re.findall('[a-z0-9]+', title.lower()))}}}"


def _file_of(floats: Iterable[str]) -> str:
    parts = [_PREAMBLE]
    for count, one in enumerate(floats):
        if count and count % _MOST_WAITING_FLOATS == 0:
            parts.append(r"\clearpage")
        parts.append(one)
    return "\n\n".join(parts) + "\n"


def _floats(table: Table) -> Iterator[str]:
    header, *rows = _wrapped(table)
    note_lines = math.ceil(len(table.note) / _NOTE_WIDTH)
    pages = _even_pages(rows, max(_PAGE_LINES - _height(header) - note_lines, 1))
    parts = [
        (columns, page) for columns in _column_groups(len(header), table.labels) for page in pages
    ]
    note = (r"\raggedright " if note_lines > 1 else r"\centering ") + _paragraph(table.note)
    is_grouped = not all(row[0] for row in rows)
    for number, (columns, page) in enumerate(parts, start=1):
        title = table.title if len(parts) == 1 else f"{table.title} ({number} of {len(parts)})"
        caption = rf"\caption{{{_paragraph(title)}}}"
        if number == 1:
            caption += _label("tab", table.title)
        else:  # the parts share a number
            caption = r"\addtocounter{table}{-1}" + caption
        alignments = ["l" if j < table.labels else "r" for j in columns]
        body = []
        for i in page:
            cells = [_cell(rows[i][j], j < table.labels, (i, j) in table.bold) for j in columns]
            if i == page[0] or (is_grouped and rows[i][0]):
                body.append(r"\midrule")
            body.append(" & ".join(cells) + r" \\")
        heads = [
            _stacked(list(map(_escaped, header[j])), "b", side)
            for j, side in zip(columns, alignments, strict=True)
        ]
        yield "\n".join(
            [
                r"\begin{table*}[!tp]",
                caption,
                r"\smallskip\centering\linespread{1}\fontsize{8}{9.5}\selectfont\setlength{\tabcolsep}{4pt}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{@{{}}{''.join(alignments)}@{{}}}}",
                r"\toprule",
                " & ".join(heads) + r" \\",
                *body,
                r"\bottomrule",
                r"\end{tabular}}",
                rf"\par\smallskip\parbox{{\linewidth}}{{{note}}}",
                r"\end{table*}",
            ]
        )


def _wrapped(table: Table) -> list[list[Cell]]:
    """The header and the rows. A table of few columns has room for longer lines."""
    width = max(_LABEL_WIDTH, _MOST_CHARACTERS // (len(table.header) + 1))
    header = [_lines(one_line(cell), width // 2 + 1) for cell in table.header]
    widths = [width] * len(header)
    if table.labels == len(header):  # a table of words has its prose last
        widths[-1] = max(width, _PROSE_WIDTH)
    return [header, *(list(map(_lines, map(one_line, row), widths)) for row in table.rows)]


def _lines(text: str, width: int) -> Cell:
    if 0 < len(text) <= width:  # as most are
        return [text]
    return textwrap.wrap(text, width, max_lines=_PAGE_LINES // 4, placeholder="…")


def _height(row: Sequence[Cell]) -> int:
    return max(1, *map(len, row))


def _column_groups(columns: int, labels: int) -> list[list[int]]:
    """Even groups of the columns of numbers, each with the columns of labels before it."""
    groups = max(math.ceil((columns - labels) / _MOST_COLUMNS), 1)
    edges = [labels + (columns - labels) * k // groups for k in range(groups + 1)]
    return [[*range(labels), *range(first, last)] for first, last in pairwise(edges)]


def _even_pages(rows: Sequence[Sequence[Cell]], room: int) -> list[list[int]]:
    """As few as `room` allows, with the last not much shorter than the rest."""
    fewest = len(_pages(rows, room))
    rooms = range((room + 1) // 2, room + 1)
    least = bisect_left(rooms, True, key=lambda lines: len(_pages(rows, lines)) <= fewest)
    return _pages(rows, rooms[least])


def _pages(rows: Sequence[Sequence[Cell]], room: int) -> list[list[int]]:
    """A row with no first cell belongs to the row above, and stays with it if a page holds both."""
    starts = [i for i, row in enumerate(rows) if row[0] or i == 0]
    rule = _RULE_LINES if len(starts) < len(rows) else 0
    pages: list[list[int]] = []
    left = 0.0
    for first, last in pairwise([*starts, len(rows)]):
        left -= rule
        for i in range(first, last):
            together = rows[first:last] if i == first else [rows[i]]
            if sum(map(_height, together)) > left or not pages:
                pages.append([])
                left = room
            pages[-1].append(i)
            left -= _height(rows[i])
    return pages


def _cell(lines: Cell, is_label: bool, is_bold: bool) -> str:
    escaped = [_escaped(line if is_label else line.replace("-", "−")) for line in lines]
    text = _stacked(escaped, "t", "l" if is_label else "r")
    return rf"\textbf{{{text}}}" if is_bold else text


def _stacked(lines: Sequence[str], baseline: str, side: str) -> str:
    if len(lines) < 2:
        return "".join(lines)
    joined = r"\\".join(lines)
    return rf"\begin{{tabular}}[{baseline}]{{@{{}}{side}@{{}}}}{joined}\end{{tabular}}"


def _paragraph(text: str) -> str:
    """A long word may break, as TeX cannot hyphenate a path or a list of settings."""
    words = (re.findall(".{1,16}", word) for word in one_line(text).split())
    return " ".join(r"\allowbreak{}".join(map(_escaped, pieces)) for pieces in words)


def _escaped(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-'])(?=\1)", r"\1{}", escaped)  # or they would join into one


def _character(character: str) -> str:
    if character in _ESCAPES or character.isascii():
        return _ESCAPES.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    if (plain := unicodedata.normalize("NFKC", character)).isascii():
        return _escaped(plain)
    # With no font for it, pdfLaTeX would stop and XeLaTeX would leave it out. So it gets the code.
    code = f"{ord(character):04X}"
    in_font = rf'\ifdefined\Umathchar\iffontchar\font"{code} 1\fi\fi'
    has_font = rf"\ifnum0\ifdefined\CJKfamily1\fi{in_font}>0"
    return rf"{has_font} {character}\else{{\tiny {code}\,}}\fi{{}}"
