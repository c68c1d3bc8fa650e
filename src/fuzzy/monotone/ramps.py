"""The ramps that rules may use: each rises between two quantiles of an input."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ...numerics.jit import Floats, Ints
from .system import UNUSED, fire

Spans = Sequence[tuple[float, float]]


def spans(parts: int, *widths: int) -> Spans:
    """Pairs of quantile levels, each some of so many parts wide. Neighbours overlap by half."""
    return [
        (start / parts, (start + width) / parts)
        for width in widths
        for start in range(0, parts - width + 1, max(width // 2, 1))
    ]


class Ramps(NamedTuple):
    """Pairs of ramps, input by input. Ramp 2k is pair k's "high", and 2k + 1 its complement."""

    inputs: Ints
    knots: Floats
    """The foot and the shoulder of each "high" ramp."""
    directions: Ints
    """That of each pair's input."""
    heights: Floats
    """Of each "high" ramp, as [pair, row]."""

    @classmethod
    def over(cls, X: Floats, levels: Spans, directions: Ints, ends: Floats) -> Self:
        """No knot lies past `ends`, which is [end, input]. A constant input has no ramps."""
        ordered = np.sort(X, axis=0)
        places = np.rint(np.multiply(levels, len(X) - 1)).astype(np.int64)
        quantiles = ordered[places].clip(*ends).transpose(2, 0, 1).tolist()
        inputs, knots = [], []
        for j, own in enumerate(quantiles):
            found = [pair for pair in dict.fromkeys(map(tuple, own)) if pair[0] < pair[1]]
            if not found and ordered[0, j] < ordered[-1, j]:  # nearly every row has one value
                found = [(ordered[0, j], ordered[-1, j])]
            inputs += [j] * len(found)
            knots += found
        columns = np.array(inputs, np.int64)
        heights = fire(X.T.copy(), columns.reshape(-1, 1), np.reshape(knots, (-1, 1, 2)))
        return cls(columns, np.reshape(knots, (-1, 2)), directions[columns], heights)

    def premises(self, numbers: Ints) -> tuple[Ints, Floats]:
        """The `inputs` and `knots` of a `RampSystem`, for ramp numbers as [rule, condition]."""
        knots, low = self.knots[numbers // 2], numbers % 2 == 1
        knots[low] = knots[low, ::-1]
        knots[numbers == UNUSED] = 0.0
        return np.where(numbers == UNUSED, UNUSED, self.inputs[numbers // 2]), knots


def tidied(inputs: Ints, knots: Floats, X: Floats) -> Floats:
    """Knots that read well, and that the rules can print in full.

    They are rounded to a tenth of their ramp's width or finer, and lie within their input's range.
    An input with only two values, such as a category, has those as its knots.
    """
    result = knots.copy()
    for j in np.unique(inputs[inputs != UNUSED]):
        low, high = X[:, j].min(), X[:, j].max()
        two_valued = ((X[:, j] == low) | (X[:, j] == high)).all()
        for rule, condition in np.argwhere(inputs == j):
            pair = result[rule, condition]
            if two_valued:
                pair[:] = (low, high) if pair[0] < pair[1] else (high, low)
            else:
                pair[:] = pair.clip(low, high)
                digits = 1 - int(np.floor(np.log10(abs(pair[1] - pair[0]))))
                pair[:] = [round(knot, digits) + 0.0 for knot in pair.tolist()]
    return result
