"""Text and categorical columns, which a selector takes as classes."""

from typing import Any

import numpy as np
import pandas as pd

from ...numerics.jit import Floats, Ints
from ..shared.names import target_names
from .columns import finite_columns

_MAX_CLASSES = 100  # of an input; the rarer ones count as one


def text_columns(X: Any) -> list[int]:
    """Their positions. Only a DataFrame has any."""
    if not isinstance(X, pd.DataFrame):
        return []
    return [j for j, kind in enumerate(X.infer_objects().dtypes) if kind.kind == "O"]


def coded(X: Any) -> Any:
    """With classes numbered from the commonest, so that their spelling counts for nothing."""
    if text := text_columns(X):
        X = X.copy()
    for j in text:
        codes = pd.factorize(X.iloc[:, j], use_na_sentinel=False)[0]
        X.isetitem(j, np.argsort(-np.bincount(codes), kind="stable").argsort()[codes])
    return X


def features_of(X: Floats, text: list[int]) -> tuple[Floats, Ints]:
    """`coded` columns with a 0/1 feature for each class, and each feature's column."""
    blocks = [X[:, j, None] for j in range(X.shape[1])]
    for j in text:
        blocks[j] = blocks[j] == np.arange(min(blocks[j].max() + 1, _MAX_CLASSES))
    widths = [block.shape[1] for block in blocks]
    return np.hstack(blocks, dtype=np.float64), np.repeat(np.arange(len(blocks)), widths)


def targets_of(y: Any) -> dict[str, pd.DataFrame]:
    """Each target as numbers: itself, or a 0/1 column for each of its classes."""
    if y is None:
        raise ValueError("a selector requires y to be passed, but the target y is None")
    table = pd.DataFrame(y if isinstance(y, pd.Series | pd.DataFrame) else np.asarray(y))
    text, targets = text_columns(table), {}
    for k, name in enumerate(target_names(y)):
        column = table.iloc[:, k].reset_index(drop=True)
        if k not in text:
            targets[name] = pd.DataFrame(finite_columns(column, name), columns=[name])
        elif column.isna().any():
            raise ValueError(f"{name} has no class at row {column.isna().argmax()}")
        elif column.nunique() > max(len(column) / 2, 20):
            raise ValueError(f"{name} is text, with too many different values to be classes")
        else:
            targets[name] = pd.get_dummies(column.astype(str), name, "=", dtype=float)
    return targets
