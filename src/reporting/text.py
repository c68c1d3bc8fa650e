"""Text and numbers, made fit to show. A control character can command a terminal, or break SVG."""

import re

from rich.cells import cell_len, chop_cells

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Lines and tabs are kept."""
    return _CONTROL.sub(" ", text)


def one_line(text: str) -> str:
    """Printable text, with one space for each run of white space."""
    return " ".join(printable(text).split())


def number_text(value: float, digits: int) -> str:
    """Rounded to these digits, but 2250 and not 2.25e+03."""
    return f"{float(f'{value:.{digits}g}'):.{max(digits, 7)}g}"


def shortened(text: object, width: int = 32) -> str:
    """At most this many columns wide. The middle goes, since names often differ only at the end."""
    line = one_line(str(text))
    if cell_len(line) <= width:
        return line
    end = chop_cells(line[::-1], width // 3)[0][::-1]
    return f"{chop_cells(line, width - cell_len(end) - 1)[0]}…{end}"


def wrapped(text: object, width: int = 32) -> str:
    """On at most two lines of this width."""
    line = shortened(text, 2 * width - 2)
    return line if cell_len(line) <= width else "\n".join(chop_cells(line, cell_len(line) // 2 + 2))
