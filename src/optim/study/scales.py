"""The limits and ticks of a study's small panels."""

import math
import re

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator

from ...numerics.arrays import Floats
from ...reporting.panel import Scale
from .tables import digits_to_tell_apart


def count_scale(end: float, budget: int) -> Scale:
    """A scale that runs to the budget names it."""
    ticks = MaxNLocator(3, steps=[1, 2, 5], integer=True).tick_values(0, end)
    if end == budget:
        ticks = [0, end // 2, end]
    label = EngFormatter(sep="").format_eng
    return Scale(0, end, {tick: label(tick) for tick in ticks if 0 <= tick <= end})


def value_scale(limits: Floats, values: Floats, most_ticks: int) -> tuple[Scale, Floats]:
    """A scale for this range, which is logarithmic past a factor of ten, and the values on it."""
    if limits[1] - limits[0] <= 1e-11 * abs(limits[0]):
        margin = abs(limits[0]) / 2 or 1.0
        return Scale(
            limits[0] - margin, limits[1] + margin, {limits[0]: _tick_text(limits[0], 5)}
        ), values
    if not 0 < 10 * limits[0] < limits[1]:
        return _linear_scale(*_padded(limits), most_ticks), values
    low, high = _padded(np.log10(limits))
    powers = range(math.ceil(low), math.floor(high) + 1)
    ticks: dict[float, str] = {p: f"1e{p}" for p in powers[:: math.ceil(len(powers) / most_ticks)]}
    if high - low < 2:
        steps = (digit * 10.0**p for p in range(powers[0] - 1, powers[-1] + 1) for digit in (1, 3))
        ticks = {math.log10(s): _tick_text(s, 1) for s in steps if low <= math.log10(s) <= high}
    return Scale(low, high, ticks), np.log10(np.maximum(values, limits[0] / 10))


def _linear_scale(low: float, high: float, most_ticks: int) -> Scale:
    ticks = np.array(MaxNLocator(most_ticks).tick_values(low, high))
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    digits = digits_to_tell_apart(ticks, 2) + 1
    if digits > 5:  # the labels are long
        ticks = ticks[[0, -1] if digits < 9 else [len(ticks) // 2]]
    return Scale(low, high, {tick: _tick_text(tick, digits) for tick in ticks})


def _tick_text(value: float, digits: int) -> str:
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{float(f'{value:.{digits}g}'):.{max(digits, 5)}g}")


def _padded(limits: Floats) -> tuple[float, float]:
    low, high = limits
    margin = 0.06 * (high - low)
    return low - margin, high + margin
