"""A test for ruggedness: are there hills along a few straight lines?

A function with a single valley has none on any line, however narrow, bent or kinked its sides.
"""

from ....numerics.elementary import clip
from ....numerics.jit import Floats, part
from ....numerics.rng import uniform
from ...population import Batch

_LINES, _POINTS = 3, 12
SIZE = _LINES * _POINTS
_REACH = 0.25  # of the box, to each side
_MIN_HILLS = 2  # a bent valley can cross a line twice


@part
def ask(near: Floats, batch: Batch) -> int:
    for line in range(_LINES):
        for j in range(len(near)):
            middle = clip(near[j], _REACH, 1 - _REACH)
            reach = _REACH * (2 * uniform(batch.rng) - 1)
            for k in range(_POINTS):
                batch.points[line * _POINTS + k, j] = middle + reach * (2 * k / (_POINTS - 1) - 1)
    return SIZE


@part
def has_hills(batch: Batch) -> bool:
    values, hills = batch.values, 0
    for i in range(SIZE):
        if 0 < i % _POINTS < _POINTS - 1:
            hills += values[i] > max(values[i - 1], values[i + 1])
    return hills >= _MIN_HILLS
