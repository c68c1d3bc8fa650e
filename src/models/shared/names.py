"""The user's names for a model's inputs and outputs."""

import keyword
from typing import Any

import numpy as np


def input_names(fitted: Any) -> list[str]:
    numbered = [f"x{j}" for j in range(fitted.n_features_in_)]
    return list(getattr(fitted, "feature_names_in_", numbered))


def category_of(fitted: Any, j: int) -> tuple[str, str] | None:
    """The column and the category, if input j is an indicator named COLUMN=CATEGORY."""
    column, _, category = input_names(fitted)[j].partition("=")
    is_indicator = np.isin(fitted.input_spread_[:, j], (0, 0.5, 1)).all()
    return (column, category) if column and category and is_indicator else None


def source_columns(fitted: Any) -> list[str]:
    """The column that each input came from, which the categories of a text column share."""
    return [(category_of(fitted, j) or [name])[0] for j, name in enumerate(input_names(fitted))]


def target_names(y: Any) -> list[str]:
    names = list(getattr(y, "columns", [getattr(y, "name", None)]))
    if all(isinstance(name, str) for name in names):
        return names
    shape = np.asarray(y).shape
    return [f"y{k}" for k in range(shape[1])] if len(shape) > 1 else ["y"]


def quoted(name: str) -> str:
    """A column's name as a formula spells it: in backticks, unless Python would take it as is."""
    plain = name.isidentifier() and not keyword.iskeyword(name) and name not in ("min", "max")
    return name if plain else f"`{name.replace('`', '``')}`"
