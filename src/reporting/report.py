"""One description of a result, from which come its text, its JSON and its page."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..files import PathLike, write_whole
from .table import Table
from .text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Listing:
    """Text whose spacing matters, such as a formula or a list of rules."""

    title: str
    text: str
    note: str = ""

    def to_text(self) -> str:
        """The text alone, for a terminal."""
        return self.text


@dataclass(frozen=True)
class Plot:
    """A figure for the page, with its title and caption."""

    title: str
    figure: "Figure"
    note: str = ""


@dataclass(frozen=True)
class Downloads:
    """Files to keep inside the page, by name."""

    contents: Mapping[str, bytes]


Block = str | Table | Listing | Plot | Downloads
Part = str | Table | Listing | Callable[[], Iterable[Block]]


@dataclass(frozen=True, repr=False)
class Report:
    """Print it, `save` it as a page, or take it `to_json`. Whatever text is given stays text."""

    title: str
    summary: str
    parts: Sequence[Part]
    """In reading order. A function gives blocks for the page alone, and only a page calls it."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """For JSON. A DataFrame among them becomes a list of its rows."""
    notes: Sequence[str] = ()
    """What was done to the table, and any `WarningNote`."""
    seed: int | None = None
    command: str = ""

    def __repr__(self) -> str:
        shown = [part for part in self.parts if not callable(part)]
        return printable("\n\n".join(p if isinstance(p, str) else p.to_text() for p in shown))

    def unprinted(self) -> Self:
        """The same page and JSON, with no text."""
        pages = [part if callable(part) else partial(list, [part]) for part in self.parts]
        return replace(self, parts=pages)

    def to_json(self, indent: int | None = None) -> str:
        """Strict JSON in ASCII, with null for a number that is missing or infinite."""
        notes = dict.fromkeys([*self.facts.get("notes", ()), *self.notes])
        facts = {**self.facts, "notes": list(notes)}
        return json.dumps(_plain(facts), indent=indent, allow_nan=False, default=str)

    def to_html(self) -> str:
        """The page that `save` writes."""
        from .page import render  # it loads matplotlib and Jinja, which text does without

        blocks = [block for part in self.parts for block in (part() if callable(part) else [part])]
        return render(self.title, self.summary, blocks, self.notes, self.seed, self.command)

    def save(self, path: PathLike) -> None:
        """One HTML file that holds its own styles and figures, and runs no script."""
        write_whole(self.to_html().encode(), path)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "columns"):  # a DataFrame, which may be too long to visit cell by cell
        known = value.notna() & ~value.isin([math.inf, -math.inf])
        rows = value.astype(object).where(known, None).to_numpy().tolist()
        names = list(map(str, value.columns))
        return [dict(zip(names, row, strict=True)) for row in rows]
    return None if isinstance(value, float) and not math.isfinite(value) else value
