"""Notes: the sentences in which a result says what was done, and what to be careful of."""

from collections.abc import Iterable
from itertools import islice
from typing import Self

_LABEL = "WARNING: "


class WarningNote(str):
    """A note that casts doubt on a result. Like any note it is a string, so it prints as one.

    >>> WarningNote("it did not converge")
    'WARNING: it did not converge'
    """

    __slots__ = ()

    def __new__(cls, message: str) -> Self:
        return super().__new__(cls, _LABEL + message)

    def __getnewargs__(self) -> tuple[str]:
        return (self.message,)

    @property
    def message(self) -> str:
        """The text without its label."""
        return self.removeprefix(_LABEL)


def warnings_among(notes: Iterable[str]) -> list[WarningNote]:
    """Those of the notes that are warnings."""
    return [note for note in notes if isinstance(note, WarningNote)]


def parse_note(text: str) -> str:
    """A note from its printed form, which is how a file stores it."""
    return WarningNote(text.removeprefix(_LABEL)) if text.startswith(_LABEL) else text


def first_few(items: Iterable[object], most: int) -> str:
    """A list for a note, cut short with an ellipsis after this many items."""
    shown = [str(item) for item in islice(items, most + 1)]
    if len(shown) > most:
        shown[most] = "…"
    return ", ".join(shown)
