"""Aiming inside each target, since a recipe that only just meets one usually misses it."""

from collections.abc import Mapping

import numpy as np

from ...checks import check_number
from ...notes import WarningNote
from ...numerics.arrays import Floats
from ...optim.optimizer import Optimizer
from .result import Output
from .search import Candidates, RecipeSearch, is_acceptable, is_allowed

_MARGINS = (2.0, 1.0)  # in held-out RMSEs: docs/measurements.md has the figures
_MOST_INSET = 0.4  # of a range, for a margin that nobody asked for

Errors = Mapping[str, float | None]


def solve(
    search: RecipeSearch,
    errors: Errors,
    margin: float | None,
    optimizer: str | Optimizer,
    budget: int,
) -> tuple[Candidates, bool]:
    """The best recipe, and whether even the least default margin was out of reach.

    The search's aims begin as the targets, and end as those that the recipe is judged by.
    """
    targets = search.aims
    scores = {
        n: errors[n] for n, ends in zip(errors, targets.T, strict=True) if np.isfinite(ends).any()
    }
    if margin is not None or not any(scores.values()):
        margin = check_number("margin", margin or 0.0, 0, 100)
        if margin and (unscored := [name for name in scores if scores[name] is None]):
            raise ValueError(
                f"a margin needs held-out scores of {unscored[0]}, which `fit_table` makes"
            )
        search.aims = _inset(targets, errors, margin, strict=True)
        return search.solve(optimizer, budget), False
    for margin in _MARGINS:
        search.aims = _inset(targets, errors, margin, strict=False)
        if is_acceptable(best := search.solve(optimizer, budget))[0]:
            return best, False
    # What came closest to the margin is the safest recipe, if it meets the targets themselves.
    search.aims = targets
    best = search.evaluate(best.points)
    if is_allowed(best)[0] and not is_acceptable(best)[0] and len(scores) > 1:
        best = search.solve(optimizer, budget)
    return best, True


def _inset(targets: Floats, errors: Errors, margin: float, strict: bool) -> Floats:
    aims = targets.copy()
    for name, aim in zip(errors, aims.T, strict=True):
        inset, width = margin * (errors[name] or 0.0), aim[1] - aim[0]
        if strict and 2 * inset > width:
            raise ValueError(f"the range of {name} has no room for a margin of {inset:.3g}")
        aim += np.array([1, -1]) * (inset if strict else min(inset, _MOST_INSET * width))
    return aims


def notes(outputs: Mapping[str, Output]) -> list[str]:
    """How far inside its target each prediction lies, in held-out RMSEs."""
    found: list[str] = []
    for name, one in outputs.items():
        ends = [end for end in (one.at_least, one.at_most) if end is not None]
        if not (ends and one.met):
            continue
        if one.rmse is None:
            found.append(
                WarningNote(
                    f"{name} has no margin, which needs the held-out scores that `fit_table` "
                    "makes. A recipe that only just meets a target usually misses it."
                )
            )
        elif one.rmse:
            room = min(abs(one.predicted - end) for end in ends) / one.rmse
            found.append(f"{name} is predicted {room:.1f} held-out RMSEs inside its target.")
            if round(room, 1) < _MARGINS[0]:
                found[-1] = WarningNote(f"{found[-1]} With so small a margin it may miss.")
    if found:
        found.append("A search finds where a model is too optimistic, so try the recipe first.")
    return found
