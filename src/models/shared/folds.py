"""Forward validation: rows in time order are tested after training on earlier ones."""

from typing import Any

import numpy as np
import pandas as pd

from ...numerics.arrays import Flags, Ints

_MIN_TRAINING_ROWS = 4


def time_ranks(times: Any, n_rows: int) -> Ints | None:
    """Dates or numbers as 0, 1, 2 and so on from the earliest, where equal times share a rank."""
    if times is None:
        return None
    if np.shape(times) != (n_rows,):
        raise ValueError(f"times must hold {n_rows} values, not shape {np.shape(times)}")
    values = pd.Series(times).infer_objects()
    if values.dtype.kind not in "iufmM" or values.isna().any():
        raise ValueError("times must be numbers or dates, with no gaps")
    return pd.factorize(values, sort=True)[0]


def forward_folds(times: Ints | None, count: int) -> list[tuple[Flags, Flags]]:
    """The later half of the rows in up to `count` blocks, each after the rows that precede it.

    Rows of one time share a block. With no times, or too few different ones, there are no folds.
    """
    if times is None:
        return []
    _, places, sizes = np.unique(times, return_inverse=True, return_counts=True)
    n_earlier = sizes.cumsum() - sizes
    middles = (n_earlier + sizes / 2) / len(times)
    blocks = np.floor((2 * middles - 1) * count).astype(int)
    blocks = np.where(n_earlier < _MIN_TRAINING_ROWS, -1, blocks)[places]
    return [(blocks < block, blocks == block) for block in np.unique(blocks[blocks >= 0])]
