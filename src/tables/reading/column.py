"""A column of a file's cells, on its way to being numbers or text."""

import re
from collections.abc import Iterable, Set
from functools import cached_property
from operator import not_

import numpy as np
import pandas as pd

from ...numerics.arrays import Flags, Floats, Ints
from ..cells import BLANKS, NO_NUMBER, are_codes, as_number, as_seen, is_number, label_text

_SAMPLE = 200


class Column:
    """Each different text is kept, and looked at, once."""

    def __init__(self, cells: np.ndarray, gaps: frozenset[str]) -> None:
        self.gaps, self.decimal = gaps, "."
        self.converted, self.is_converted = _converted(cells)
        """The cells that came as numbers, with NaN for the others; and which they are."""
        self.has_converted = cells.dtype.kind in "if" or bool(self.is_converted.any())
        self.codes = np.broadcast_to(-1, len(cells))
        """Each row's place in `texts`, whose last, "", stands for the converted cells."""
        self.texts = [""]
        if cells.dtype.kind not in "if" and not self.is_converted.all():
            self.codes = self.codes.copy()
            codes, texts = _distinct(cells[~self.is_converted])
            self.codes[~self.is_converted] = codes
            self.texts = [*texts, ""]

    def where(self, test: Iterable[object]) -> Flags:
        """For each row, the outcome of a test on each of the `texts`."""
        outcomes = np.fromiter(test, bool, len(self.texts))
        if outcomes.all() or not outcomes.any():
            return np.full(len(self.codes), outcomes[0])
        return outcomes[self.codes]

    def cell(self, row: int) -> str:
        """One cell as text."""
        value = self.converted[row].item()
        return self.texts[self.codes[row]] if np.isnan(value) else label_text(value)

    @cached_property
    def has_numbers(self) -> bool:
        """Whether any cell came as a number, or any of the first texts spells one."""
        return self.has_converted or any(map(is_number, self.texts[: 5 * _SAMPLE]))

    @cached_property
    def values(self) -> Floats:
        """With NaN for gaps and words."""
        if len(self.texts) == 1 or not self.has_numbers:
            return self.converted
        parsed = np.array([as_number(text, self.decimal) for text in self.texts], np.float64)
        return np.where(self.is_converted, self.converted, parsed[self.codes])

    @cached_property
    def is_filled(self) -> Flags:
        """A converted gap counts as empty, though it may have been spelt NA."""
        return ~self.where(map(not_, self.texts)) | ~np.isnan(self.converted)

    @cached_property
    def is_word(self) -> Flags:
        """For each row, whether its cell is neither a number nor a gap."""
        words = ~self.where(map(self.gaps.__contains__, self.texts))
        return words & np.isnan(self.values) if words.any() else words

    def as_numbers(self, rows: Flags | slice, markers: list[str]) -> np.ndarray | None:
        """Whole ones where they can be. None if these rows hold a word, or codes such as 007."""
        if self.is_word[rows].any():
            return None
        values = self.values[rows]
        if len(self.texts) > 1:
            used = {self.texts[code] for code in pd.unique(self.codes[rows]).tolist()}
            labels_only = used - BLANKS - set(markers) and np.isnan(values).all()
            if labels_only or (
                are_codes(list(used - self.gaps)) and not (np.modf(values)[0] > 0).any()
            ):
                return None
        for marker in filter(is_number, markers):
            if (marked := values == as_number(marker, ".")).any():
                values = np.where(marked, np.nan, values)
        whole = all((some == np.rint(some)).all() for some in (values[:_SAMPLE], values))
        if whole and np.abs(values).max() < 2**53:
            return values.astype(np.int64, copy=False)
        return np.require(values, requirements="W")

    def as_text(self, rows: Flags | slice, gaps: Set[str]) -> pd.api.extensions.ExtensionArray:
        """These rows' cells as strings, with NaN for the `gaps`."""
        texts = np.array(self.texts, object)
        texts[np.fromiter(map(gaps.__contains__, self.texts), bool)] = np.nan
        return pd.Series(texts, dtype="str").array.take(self.codes[rows])

    def keeps_spelling_as_number(self) -> bool:
        """False if a number would lose the way that a cell is written, as with 1.10 or 12E3."""
        lossy = rf"(?m)[{self.decimal}]\d*0$|\d[eE]\d|^\+|^0\d"
        return self.has_numbers and not re.search(lossy, "\n".join(self.texts))

    def may_have_lost_digits(self) -> bool:
        """As a code of 16 digits would. This also finds cells such as "inf"."""
        ends = (f.reduce(self.converted, initial=0) for f in (np.fmin, np.fmax))
        return any(abs(float(end)) >= 1e15 for end in ends)


def without_text(cells: pd.Series, decimal: str, markers: list[str], notes: list[str]) -> pd.Series:
    """If the cells are mostly numbers or percentages, with a gap for each of the others."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    texts = [cell for cell in cells.dropna().unique() if cell not in NO_NUMBER]
    is_text = cells.isin(
        [cell for cell in texts if as_number(cell.rstrip("%％ "), decimal) is None]
    )
    if not 0 < is_text.sum() <= cells.isin(texts).sum() / 2:
        return cells
    row = is_text.idxmax()
    example = f"such as {cells[row]!r} in row {row}"
    notes.append(f"took {is_text.sum()} cell(s) of {cells.name!r} as gaps, {example}")
    cells = cells.mask(is_text)
    column = Column(cells.to_numpy(object, na_value=""), NO_NUMBER)
    column.decimal = decimal
    numbers = column.as_numbers(slice(None), markers)
    return cells if numbers is None else pd.Series(numbers, cells.index)


def _distinct(cells: np.ndarray) -> tuple[Ints, list[str]]:
    """Each cell's place in a list of texts. Times and names all differ, so are not compared."""
    if len(set(cells[:_SAMPLE])) == _SAMPLE:
        codes, distinct = np.arange(len(cells)), cells
    else:
        codes, distinct = pd.factorize(cells)
    texts = list(map(str, distinct.tolist()))
    return codes, list(map(str.strip if all(map(str.isascii, texts)) else as_seen, texts))


def _converted(cells: np.ndarray) -> tuple[np.ndarray, Flags]:
    everywhere = np.broadcast_to(True, len(cells))
    if cells.dtype.kind in "if":
        return cells, everywhere
    kind = pd.api.types.infer_dtype(cells, skipna=False)
    if kind == "floating":
        return cells.astype(np.float64), everywhere
    if kind in ("string", "boolean"):
        return np.broadcast_to(np.nan, len(cells)), np.broadcast_to(False, len(cells))
    exact = (type(cell) is float or (type(cell) is int and abs(cell) < 2**53) for cell in cells)
    converted = np.fromiter(exact, bool, len(cells))
    return np.where(converted, cells, np.nan).astype(np.float64), converted
