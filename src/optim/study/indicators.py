"""Scoring a run that has several objectives: by hypervolume as it goes on, and by IGD+ at its end.

Each objective is scaled to the reference front's range, and the reference point is at 1.1.
"""

import math
from collections.abc import Sequence

import numpy as np

from ...numerics.arrays import Floats
from ..fronts.geometry import spread
from .journal import CURVE_POINTS, Record, curve_counts

LEAST_GAP = 1e-4  # a reference front is no finer than this
MOST_EXACT_OBJECTIVES = 4  # past this, hypervolume is estimated
_REFERENCE_POINT, _DIRECTIONS, _MOST_POINTS = 1.1, 2**13, 1_000
_SHARES = [0.01, 0.02, 0.05, *np.linspace(0.1, 1, 10)]  # of the budget, at which a run is scored
_POSITIONS = np.abs(curve_counts(10**6)[:, None] / 10**6 - _SHARES).argmin(axis=0)


def fronts_over_time(objectives: Floats, max_evals: int) -> list[Floats]:
    """The non-dominated rows so far, at each share of the budget. Infeasible rows are inf."""
    fronts = [objectives[:0]]
    for part in np.split(objectives, curve_counts(max_evals)[_POSITIONS])[:-1]:
        fronts.append(_nondominated([fronts[-1], part[np.isfinite(part).all(axis=1)]]))
    return fronts[1:]


def thinned(front: Floats) -> Floats:
    return front[spread(front, _MOST_POINTS)]


def scored(record: Record, fronts: Sequence[Floats], reference: Floats) -> Record:
    """With the hypervolume gap as its value and its curve."""
    import moocore

    low, span = reference.min(axis=0), np.ptp(reference, axis=0)
    span = np.where(span > 0, span, np.maximum(abs(low), 1.0))
    ideal, curve = (reference - low) / span, np.full(CURVE_POINTS, np.nan)
    most, volume = _hypervolume(ideal), 0.0
    for position, front in zip(_POSITIONS, fronts, strict=True):
        if len(front):
            volume = _hypervolume((front - low) / span)
            curve[position:] = max(1 - volume / most, LEAST_GAP)
    distance = moocore.igd_plus((fronts[-1] - low) / span, ideal) if len(fronts[-1]) else math.nan
    return record._replace(
        curve=curve.tolist(),
        value=curve[-1].item(),
        hypervolume=volume,
        igd_plus=distance,
        fronts=(),
    )


def scored_together(runs: list[list[Record]]) -> list[list[Record]]:
    """One function's runs. With no front known, the best points of them all are the reference."""
    lasts = [np.array(r.fronts[-1]) for row in runs for r in row if r.fronts and r.fronts[-1]]
    if not lasts:
        return runs
    pooled = _nondominated(lasts)
    pooled = pooled if pooled.shape[1] == 2 else pooled[spread(pooled, 5 * _MOST_POINTS)]
    return [
        [scored(r, list(map(np.array, r.fronts)), pooled) if r.fronts else r for r in row]
        for row in runs
    ]


def _nondominated(parts: list[Floats]) -> Floats:
    import moocore

    points = np.vstack(parts)
    return points[moocore.is_nondominated(points)] if len(points) else points


def _hypervolume(points: Floats) -> float:
    import moocore

    points = points[(points < _REFERENCE_POINT).all(axis=1)]
    corner = np.full(points.shape[1], _REFERENCE_POINT)
    if not len(points):
        return 0.0
    if len(corner) <= MOST_EXACT_OBJECTIVES:
        return moocore.hypervolume(points, corner)
    return moocore.hv_approx(points, corner, nsamples=_DIRECTIONS)
