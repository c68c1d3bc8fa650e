"""A frame reads as its tuple does, and a method as a plain call."""

from typing import NamedTuple

import numpy as np
import pytest
from numba.core.errors import TypingError

from qevo.numerics.arrays import Vector
from qevo.numerics.frames import Frame
from qevo.numerics.jit import kernel, scalars
from qevo.numerics.methods import link_methods, method, method_if, method_signatures


class Tally(NamedTuple):
    counts: np.ndarray
    now: np.ndarray


class Sheet(NamedTuple):
    table: np.ndarray
    tally: Tally
    nothing: None = None


@method
def add(tally: Tally, values: Vector, weight: float) -> float:
    for value in values:
        if value < 0:
            raise ValueError("negative")
        tally.now[0].total += weight * value
    return tally.now[0].total


@method_if(lambda tally: len(tally.counts))
def count(tally: Tally, sheet: Sheet) -> None:
    tally.counts[0] += sheet.table.size


@kernel
def weighted_sum(sheet):
    total = 0.0
    for i in range(len(sheet.table)):
        for j in range(sheet.table[i, 1:].size):
            total += (i + 2 * j) * sheet.table[i, j + 1]
    sheet.tally.now[0].total = total


@kernel
def add_rows(sheet):
    for i in range(len(sheet.table)):
        add(sheet.tally, sheet.table[i], 2)
    count(sheet.tally, sheet)


def sheet_of(table, counts=1):
    return Sheet(table, Tally(np.zeros(counts, np.int64), scalars(total=0.0)))


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-2, ::3], np.s_[:0]])
def test_fields_read_as_the_tuples_do(view):
    table = np.random.default_rng(0).integers(99, size=(7, 9)).astype(np.int32)[view]
    sheet, rows, columns = sheet_of(table), *np.indices(table[:, 1:].shape)
    weighted_sum(Frame(sheet))
    assert sheet.tally.now["total"] == ((rows + 2 * columns) * table[:, 1:]).sum()


def test_methods_are_called_from_kernels_and_from_python():
    sheet = sheet_of(np.arange(6.0).reshape(2, 3))
    link_methods(frame := Frame(sheet))
    add_rows(frame)
    assert sheet.tally.counts == [6]
    assert add(sheet.tally, np.ones(3), 1.0) == 2 * 15 + 3

    sheet.table[1, 1] = -1
    with pytest.raises(ValueError, match="negative"):
        add_rows(frame)


def test_only_methods_that_can_be_called_are_compiled():
    def compiled(contents):
        return [signature.kernel.__name__ for signature in method_signatures(Frame(contents))]

    table = np.zeros((1, 1))
    assert compiled(sheet_of(table)) == ["add", "count"]
    assert compiled(sheet_of(table, counts=0)) == compiled(sheet_of(table).tally) == ["add"]


def test_what_would_crash_is_refused():
    with pytest.raises(TypeError, match="table must be an array"):
        Frame(sheet_of(1.5))
    with pytest.raises(TypingError):  # a tuple has no room for its methods' addresses
        add_rows(sheet_of(np.zeros((1, 1))))
