"""Windows over a series. A window is named by its origin: its last row."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...numerics.jit import Flags, Floats, Ints

_BLOCK_CELLS = 2**18


def windows(series: Floats, window: int) -> Floats:
    """A view of [row, channel] as [origin − window + 1, lag, channel]."""
    return sliding_window_view(series, window, axis=0).swapaxes(1, 2)


def blocks(series: Floats, window: int, origins: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Origins and their windows, so few at a time that memory never grows with the window."""
    size = max(_BLOCK_CELLS // (window * max(series.shape[1], 16)), 64)
    for start in range(0, len(origins), size):
        some = origins[start : start + size]
        yield some, windows(series, window)[some - window + 1]


def unbroken(known: Flags, window: int) -> Flags:
    """Whether each row ends a run of `window` known rows."""
    rows = np.arange(len(known))
    return rows - np.maximum.accumulate(np.where(known, -1, rows)) >= window


def ahead(y: Floats, steps: Ints) -> Floats:
    """[origin, step]: the value that many rows later, or NaN."""
    padded = np.concatenate([y, np.full(steps[-1] + 1, np.nan)])
    return sliding_window_view(padded, len(steps))[steps[0] : steps[0] + len(y)]
