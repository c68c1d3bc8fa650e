"""What the text of a cell means: a number, a gap or a label."""

import re
import unicodedata

_ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
BLANKS = frozenset({"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", *_ERRORS})
"""Gaps in any column."""
NO_NUMBER = BLANKS | {"None", "na", "NAN", "-nan", *"?/\\.-–—－／", "--", "---", "——"}
"""Gaps among numbers. Among text they may be labels."""

_SPELLINGS = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][+-]?\d+)?"
    for mark, group in [(".", ","), (",", ".")]
}
_NUMBERS = {mark: re.compile(spelling) for mark, spelling in _SPELLINGS.items()}
_EITHER = re.compile("|".join(_SPELLINGS.values()))
_FOR_FLOAT = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
# Not NFKC, which would read 10² as 102.
_LOOKALIKES = str.maketrans("−–－＋．，’\xa0\u2009\u202f", "---+.,'   ")
_UNSEEN = str.maketrans("\xa0", " ", "\ufeff\u200b")


def as_seen(cell: str) -> str:
    """Make cells that look the same be the same."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell.translate(_UNSEEN))
    return cell.strip()


def as_number(cell: str, decimal: str) -> float | None:
    """The number that a cell spells with this decimal mark and any thousands marks, or None."""
    if cell.isdecimal():
        return float(cell)
    cell = _in_ascii(cell)
    return float(cell.translate(_FOR_FLOAT[decimal])) if _NUMBERS[decimal].fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return bool(_EITHER.fullmatch(_in_ascii(cell)))


def are_codes(cells: list[str]) -> bool:
    """Digits that a number would not keep: with a leading zero, or too many of them."""
    return all(map(str.isdecimal, cells)) and any(
        len(cell) > 15 or (cell[0] == "0" and cell != "0") for cell in cells
    )


def label_text(label: object) -> str:
    """A whole number is spelt alike whatever its type."""
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)


def _in_ascii(cell: str) -> str:
    return cell if cell.isascii() else cell.translate(_LOOKALIKES)
