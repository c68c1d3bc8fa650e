"""What a checkpoint holds, and how that is laid out in frames.

A *leg* is a stretch of the run over which one start of the optimiser chose the points. A run has
one, and gets another each time that it goes on from its record, since a replay has failed.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...numerics.arrays import Floats, Ints
from .evaluations import Evaluations, Inheritance, Past, widened
from .frames import NOTE, as_table, frames_in, note_frame, table_frame

VERSION = 3
KNOWN, SPENT, VALUES = b"K", b"E", b"V"


class Leg(NamedTuple):
    """Evaluations in the order of their numbers. Of a long leg's, only the outputs are all kept."""

    numbers: Ints
    outputs: Floats
    seconds: Floats
    whole_numbers: Ints
    whole: Evaluations


@dataclass
class Contents:
    notes: dict[str, Any] = field(default_factory=dict)
    """Merged, so that the latest of each name stands."""
    errors: dict[bytes, str] = field(default_factory=dict)
    legs: list[dict[tuple[bytes, int], bytearray]] = field(default_factory=list)
    """For each, its tables by their kind and width."""
    counts_at_leg: tuple[int, int] = (0, 0)
    counts: tuple[int, int] = (0, 0)
    """`nfev` and `nit`, at the end."""
    length: int = 0
    """The bytes that are whole."""

    @classmethod
    def of(cls, file: bytes) -> "Contents":
        found = cls()
        for frame in frames_in(file):
            found.counts, found.length = (frame.nfev, frame.nit), frame.end
            if frame.kind != NOTE:
                found.legs[-1][frame.kind, frame.columns] += frame.content
                continue
            note = dict(json.loads(bytes(frame.content)))
            errors = note.pop("errors", {})
            found.errors |= {bytes.fromhex(key): str(error) for key, error in errors.items()}
            found.notes |= note
            if "limits" in note:
                found.legs.append(defaultdict(bytearray))
                found.counts_at_leg = found.counts
        return found

    @property
    def has_values(self) -> bool:
        """Whether any evaluation has worked, so that there is something to lose."""
        columns = self.notes["columns"]
        firsts = (
            as_table(content, width)[:, 1 if kind == VALUES else 2 + columns]
            for leg in self.legs
            for (kind, width), content in leg.items()
            if kind != KNOWN
        )
        return "inheritance" in self.notes or not all(np.isnan(first).all() for first in firsts)

    def past(self, width: int, with_last_leg: bool) -> Past:
        known = [self._evaluations(leg, KNOWN, width)[1] for leg in self.legs]
        legs = self.legs if with_last_leg else [*self.legs[:-1], {}]
        numbers, spent = zip(*(self._evaluations(leg, SPENT, width) for leg in legs), strict=True)
        stored = self.notes.get("inheritance")
        return Past(
            Evaluations.joined(known).narrowed(width),
            Evaluations.joined(one.narrowed(width) for one in spent),
            np.concatenate(numbers),
            *(self.counts if with_last_leg else self.counts_at_leg),
            inheritance=stored and Inheritance.of(**stored),
        )

    def last_leg(self, width: int) -> Leg:
        whole_numbers, whole = self._evaluations(self.legs[-1], SPENT, width)
        values = _table(self.legs[-1], VALUES, 1 + whole.outputs.shape[1])
        numbers = np.append(whole_numbers, _as_numbers(values[:, 0]))
        outputs = np.vstack([widened(whole.outputs, values.shape[1] - 1), values[:, 1:]])
        seconds, order = np.append(whole.seconds, np.full(len(values), np.nan)), numbers.argsort()
        return Leg(numbers[order], outputs[order], seconds[order], whole_numbers, whole)

    def _evaluations(self, leg: dict, kind: bytes, width: int) -> tuple[Ints, Evaluations]:
        columns = self.notes["columns"]
        table = _table(leg, kind, 2 + columns + width)
        order = table[:, 0].argsort(kind="stable")
        rows, outputs = table[order, 2 : 2 + columns], table[order, 2 + columns :]
        found = Evaluations(rows, outputs, table[order, 1], self.errors)
        return _as_numbers(table[order, 0]), found


def _table(leg: dict[tuple[bytes, int], bytearray], kind: bytes, least_width: int) -> Floats:
    """`least_squares` has several widths, as it learns how many residuals there are."""
    tables = [as_table(content, width) for (one, width), content in leg.items() if one == kind]
    width = max([least_width, *(table.shape[1] for table in tables)])
    return np.vstack([np.zeros((0, width)), *(widened(table, width) for table in tables)])


def _as_numbers(column: Floats) -> Ints:
    if not np.all((column >= 0) & (column < 2**62)):
        raise ValueError("an evaluation has no number")
    return column.astype(np.int64)


def evaluation_frames(kind: bytes, numbers: Ints, found: Evaluations, *counts: int) -> bytes:
    table = np.column_stack([numbers, found.seconds, found.rows, found.outputs])
    errors = {key.hex(): error for key, error in found.errors.items()}
    note = note_frame({"errors": errors}, *counts) if errors else b""
    return table_frame(kind, table, *counts) + note


def value_frame(numbers: Ints, outputs: Floats, *counts: int) -> bytes:
    return table_frame(VALUES, np.column_stack([numbers, outputs]), *counts)
