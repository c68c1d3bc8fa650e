"""Finding a table's columns by the names that people type."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from ..checks import suggestion
from .metadata import dialect_of

Names = str | Iterable[str]

TRANSPOSE = "read it with `transpose=True`"

_UNIT = re.compile(r" \(?([^\w\s]+|\S+[/·]\S+|[kMGcmµ]?(m[23²³]?|Pa|g|t|s|h|L|N|W)|°C|mmHg)\)?$")


def find_column(table: pd.DataFrame, name: str) -> str:
    """The column of this name, forgiving case, spacing, underscores and full-width characters."""
    return match_columns(table, [name])[0]


def find_columns(table: pd.DataFrame, names: Names) -> list[str]:
    """Each of `names` may list several with commas, though a column's name may hold commas too."""
    wanted, known = [], {folded(column) for column in table.columns}
    for text in map(as_name, names if pd.api.types.is_list_like(names) else [names]):
        parts = re.split("[,，]", text) if text not in table.columns else [text]
        while parts:
            runs = range(len(parts), 0, -1)
            length = next((n for n in runs if folded(",".join(parts[:n])) in known), 1)
            wanted.append(",".join(parts[:length]))
            parts = parts[length:]
    return list(dict.fromkeys(match_columns(table, wanted)))


def match_columns(table: pd.DataFrame, names: list[str]) -> list[str]:
    """`find_column` for each name. The error names all that are missing."""
    columns = table.columns
    if columns.is_unique and set(columns).issuperset(names):
        return names
    alike = defaultdict(list)
    for column in columns:
        alike[folded(column)].append(column)
    matches = {n: [c for c in alike[folded(n)] if c == n] or alike[folded(n)] for n in names}
    joined = dialect_of(table).joined_header
    taken = {found[0] for found in matches.values() if len(found) == 1}
    spelt = [(column, spellings(column, joined)) for column in columns if column not in taken]
    for name in [name for name, found in matches.items() if not found]:
        plain = name_key(name)
        found = [column for column, ways in spelt if plain in ways and column not in taken]
        if len(found) == 1:
            matches[name] = found
            taken.add(found[0])
    if lost := [name.strip() for name, found in matches.items() if not found]:
        _check_not_transposed(table, lost[0])
        spare = [as_name(column) for column in columns if column not in taken]
        if len(lost) == 1:
            hint = suggestion(lost[0], spare) if spare else "add it"
            raise ValueError(f"the table has no column {lost[0]!r}; {hint}")
        hints = [suggestion(name, spare) for name in lost]
        listed = (
            f"{name!r} ({hint})" if hint.endswith("?") else repr(name)
            for name, hint in zip(lost, hints, strict=True)
        )
        raise ValueError(f"the table lacks {len(lost)} columns: {', '.join(listed)}")
    for name, found in matches.items():
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are named {name!r}; give each its own name")
    return [matches[name][0] for name in names]


def _check_not_transposed(table: pd.DataFrame, lost: str) -> None:
    if name_key(lost) in map(name_key, table.iloc[:1000, :2].to_numpy().flat):
        raise ValueError(
            f"the table has no column {lost!r}, but a row starts with that name; if the table "
            f"lies on its side, {TRANSPOSE}"
        )


def spellings(column: Any, joined: bool) -> list[str]:
    """Its name and, if that was `joined` from several rows, its name less the unit under it."""
    name = as_name(column)
    if joined:
        return [name_key(name), name_key(_UNIT.sub("", name))]
    return [name_key(name)]


def name_key(name: str) -> str:
    """The `folded` name without underscores, for the loosest match."""
    return folded(name).replace("_", "")


def as_name(label: Any) -> str:
    """A DataFrame's label as text. One of several levels is joined, as a file's header is."""
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)


def folded(label: Any) -> str:
    """The name without case, spaces or full-width characters."""
    return "".join(unicodedata.normalize("NFKC", as_name(label)).casefold().split())


def beside(table: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The table with these columns added. Earlier runs' are kept, under other names."""
    names = {}
    for name in results.columns.intersection(table.columns):
        names[name] = f"{name} (before)"
        while names[name] in table:
            names[name] += " (before)"
    return pd.concat([table.rename(columns=names), results], axis=1)
