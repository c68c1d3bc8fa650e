"""Finished evaluations, as the engine, the checkpoint and `known=` hand them to each other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from ...numerics.arrays import Floats, Ints


def keys_of(rows: Floats) -> list[bytes]:
    """A key for each row, for looking it up in a dict."""
    return np.ascontiguousarray(rows + 0.0).view(f"V{8 * rows.shape[1]}").ravel().tolist()


def far_apart(points: Floats, count: int, least_distance: float = 0.0) -> list[int]:
    """The first point, and then each time the one that is farthest from those chosen."""
    chosen, squares = list[int](), np.full(len(points), np.inf)
    while len(chosen) < count and squares.max(initial=0.0) > least_distance**2:
        chosen.append(int(squares.argmax()))
        gaps = points - points[chosen[-1]]
        squares = np.minimum(squares, np.einsum("ij,ij->i", gaps, gaps))
    return chosen


@dataclass(frozen=True, eq=False)
class Evaluations:
    rows: Floats
    outputs: Floats
    """As returned: the objectives, then the constraints."""
    seconds: Floats
    """NaN where they were not timed."""
    errors: Mapping[bytes, str] = field(default_factory=dict)
    """Why each row that failed did so, by its key."""

    @classmethod
    def none(cls, columns: int, width: int) -> Self:
        return cls(np.zeros((0, columns)), np.zeros((0, width)), np.zeros(0))

    @classmethod
    def joined(cls, parts: Iterable["Evaluations"]) -> Self:
        """Where some have more outputs than others, the others get NaN."""
        parts = list(parts)
        width = max(part.outputs.shape[1] for part in parts)
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([widened(part.outputs, width) for part in parts]),
            np.concatenate([part.seconds for part in parts]),
            {key: error for part in parts for key, error in part.errors.items()},
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Any) -> "Evaluations":
        return Evaluations(self.rows[which], self.outputs[which], self.seconds[which], self.errors)

    def narrowed(self, width: int) -> "Evaluations":
        """Without the residuals that `least_squares` puts after the value."""
        outputs = np.ascontiguousarray(self.outputs[:, :width])
        return Evaluations(self.rows, outputs, self.seconds, self.errors)


def widened(table: Floats, width: int) -> Floats:
    if table.shape[1] >= width:
        return table
    return np.hstack([table, np.full((len(table), width - table.shape[1]), np.nan)])


class Inheritance(NamedTuple):
    """What a checkpoint of format 1 or 2 kept in place of its evaluations."""

    best: list[float]  # a row
    violation: float
    gains: list[tuple[int, float]]  # the count and value of each new best; the last is `best`'s
    visited: list[tuple[int, float, float]]  # a discrete point's hash, value and violation

    @classmethod
    def of(cls, best: Any, violation: Any, gains: Any, visited: Any) -> Self:
        """From JSON, which a damaged file may have filled with anything."""
        return cls(
            list(map(float, best)),
            float(violation),
            [(int(count), float(value)) for count, value in gains],
            [(int(np.uint64(key)), float(value), float(excess)) for key, value, excess in visited],
        )


class Past(NamedTuple):
    """All that a search starts from."""

    known: Evaluations  # made elsewhere, so not counted
    spent: Evaluations  # those of the `nfev` that are still on record
    numbers: Ints  # how many evaluations came before each of those
    nfev: int = 0
    nit: int = 0
    inheritance: Inheritance | None = None

    @classmethod
    def of(cls, known: Evaluations) -> Self:
        return cls(known, known[:0], np.zeros(0, np.int64))

    @property
    def is_empty(self) -> bool:
        return not (self.nfev or len(self.known))
