"""What `read_table` leaves in a DataFrame's `attrs`. No other module looks there."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd


class Dialect(NamedTuple):
    """How a file was written, as far as that still matters once it has been read."""

    decimal: str = "."
    """The decimal mark of numbers that were left as text, such as 12,5%."""
    missing: Sequence[str] = ()
    """The user's gap markers, which a model applies to the tables that it is given later."""
    joined_header: bool = False
    """Whether the names were joined from several rows, and so may end in a unit."""


def annotate(table: pd.DataFrame, notes: list[str], dialect: Dialect) -> None:
    """Record how the table was read. A file in the default dialect leaves only its notes."""
    table.attrs["notes"] = notes
    if dialect != Dialect():
        table.attrs["dialect"] = dialect


def notes_of(table: pd.DataFrame) -> list[str]:
    """A copy of the reader's notes. A DataFrame from elsewhere has none."""
    return list(table.attrs.get("notes", ()))


def dialect_of(data: pd.DataFrame | pd.Series) -> Dialect:
    """The dialect of a table, or of a column that was taken from one."""
    return Dialect(*data.attrs.get("dialect", ()))  # Parquet gives a tuple back as a list
