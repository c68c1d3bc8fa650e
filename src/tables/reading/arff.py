"""Weka's ARFF files."""

import re
from typing import NamedTuple

import arff
import numpy as np

from .grid import ArrayGrid

SIGNATURE = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*+%.*+)*+\s*+@relation\s", re.IGNORECASE)

_KEYWORD = re.compile(r"^\s*?(@\w+)\t", re.MULTILINE)
_TYPE = re.compile(
    r"""^([ \t]*@attribute +(?:'.*?'|".*?"|\S+)[ \t]+)(?:(date)|integer|numeric|real)\b.*""",
    re.IGNORECASE | re.MULTILINE,
)


class Relation(NamedTuple):
    """The content of an ARFF file."""

    grid: ArrayGrid
    """The attributes' names, and then a row for each instance."""
    nominal: list[int]
    """The columns that are declared as more than two categories."""


def read_arff(text: str) -> Relation:
    # liac-arff refuses dates and a tab after a keyword, and cuts the fraction off an "integer".
    """Parse a file's text. Dates stay text, and integers are read as real numbers."""
    text = _KEYWORD.sub(r"\1 ", text)
    text = _TYPE.sub(lambda found: found[1] + ("string" if found[2] else "real"), text)
    try:
        content = arff.load(text.split("\n"))
    except arff.ArffException as error:  # whose own message fails if the line holds a %
        fault = type(error).__name__
        raise ValueError(f"line {error.line} breaks the ARFF format ({fault})") from None
    names, types = zip(*content["attributes"], strict=True)
    cells = np.array([names, *content["data"]], object)
    cells[np.equal(cells, np.array(None))] = "NA"
    nominal = [j for j, kind in enumerate(types) if isinstance(kind, list) and len(kind) > 2]
    return Relation(ArrayGrid(cells), nominal)
