"""Prices, from a mapping or from a price list as people keep one."""

import re
import reprlib
from collections.abc import Collection, Mapping
from os import PathLike
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...checks import check_number
from ...reporting.text import shortened
from ...tables.cells import label_text
from ...tables.encoding import as_numbers
from ...tables.reading.table import read_table
from .names import named, spelling

_PRICE = re.compile("price|cost|preis|prix|precio|价", re.IGNORECASE)


def read_prices(
    given: Any, amounts: list[str], fixed: Collection[str]
) -> tuple[dict[str, float], list[str]]:
    """The price of each input that has one, and notes. Of several sources, the last one counts."""
    prices: dict[str, Any] = {}
    others: list[str] = []  # in a table, but no input
    for source in given if isinstance(given, list | tuple) else [given]:
        if isinstance(source, Mapping | pd.Series):
            prices |= named(dict(source), amounts)
        else:
            listed = _listed(as_table(source, "prices"), amounts)
            prices |= {name: price for name, price in listed.items() if name in amounts}
            others += [name for name in listed if name not in amounts]
    for name in amounts:
        if others and name not in prices and name not in fixed:  # it may be one of them, misspelt
            raise ValueError(
                f"the prices leave out {name!r}, and list {reprlib.repr(others)}, which no model "
                f"takes. Correct the name, or give {name} a price, which may be 0"
            )
    notes = [
        f"No model takes these, so their prices are not used: {shortened(', '.join(others), 200)}"
    ]
    checked = {n: check_number(f"the price of {n}", p, -1e300, 1e300) for n, p in prices.items()}
    return checked, notes if others else []


def as_table(given: Any, option: str) -> pd.DataFrame:
    if isinstance(given, str | PathLike):
        return read_table(given, row_numbers=True)
    if not isinstance(given, pd.DataFrame):
        raise TypeError(f"`{option}=` takes a DataFrame or a file's path, not {given!r}")
    return given


def _listed(table: pd.DataFrame, amounts: list[str]) -> dict[str, float]:
    """A row for each material; or a column for each, above one row of prices."""

    def inputs_among(cells: Any) -> int:
        return sum(spelling(label_text(cell), amounts) in amounts for cell in cells)

    labels = max([*(table[column] for column in table), table.index], key=inputs_among)
    if inputs_among(table.columns) > inputs_among(labels):
        if len(table) != 1:
            raise ValueError(f"prices under the inputs' names take one row, not {len(table)}")
        columns = [c for c in table if inputs_among([c]) or is_numeric_dtype(table[c])]
        pairs = [(column, as_numbers(table[column])[0]) for column in columns]
    elif inputs_among(labels):
        table = table[pd.notna(labels)]
        prices = as_numbers(table[_price_column(table, labels.name)])
        pairs = list(zip(labels.dropna(), prices, strict=True))
    else:
        raise ValueError(f"the table of prices names none of the inputs: {', '.join(amounts)}")
    listed: dict[str, float] = {}
    for label, price in pairs:
        if (name := spelling(label_text(label), amounts)) in listed and name in amounts:
            raise ValueError(f"the table of prices names {name!r} twice")
        listed[name] = float(price)
    return listed


def _price_column(table: pd.DataFrame, names: Any) -> Any:
    others = [column for column in table if column != names]
    so_named = [column for column in others if _PRICE.search(str(column))]
    numeric = [column for column in so_named or others if is_numeric_dtype(table[column])]
    if len(found := numeric or so_named or others) != 1:
        raise ValueError(
            f"the table of prices needs one column of them, and has {len(found)}: "
            f"{', '.join(map(str, found))}. Keep only the one, or put 'price' in its name alone"
        )
    return found[0]
