"""What more of one output costs, and what less of it saves."""

import math

import numpy as np

from ...numerics.arrays import Floats
from ...optim.api import pareto
from .search import Candidates, RecipeSearch, cheapest, is_acceptable

_MOST_LEVELS = 10
_EVALS_PER_INPUT = 200
_END_STARTS, _OTHER_STARTS = 12, 8  # for each end of the front, and for each level


def search_trade_off(
    search: RecipeSearch, best: Candidates, output: int, measured: Floats, may_cheapen: bool
) -> tuple[Candidates, Candidates]:
    """The best recipe, which may now be a cheaper one; and the trade-off, which includes it.

    Its other recipes are predicted to lie between the least and the most that was `measured`.
    """
    (low, high), predicted = search.aims[:, output], best.outputs[0, output]
    sign = 1.0 if predicted - low < high - predicted else -1.0  # by the end that holds it back
    points = np.vstack([best.points, _points(search, best, output, sign, measured)])
    found = search.evaluate(points)
    rivals = is_acceptable(found) & (found.costs < found.costs[0] - 1e-4 * abs(found.costs[0]))
    if may_cheapen and rivals.any():
        best = search.refined(points[np.where(rivals, found.costs, np.inf).argmin()])
        found = search.evaluate(points := np.vstack([best.points, points[1:]]))
    values = found.outputs[:, output]
    slack = 1e-6 * np.ptp(values)
    is_shown = (values >= measured[0] - slack) & (values <= measured[1] + slack)
    is_shown[0] = True
    kept = _undominated(found.costs[is_shown], sign * values[is_shown])
    return best, search.evaluate(points[is_shown][kept])


def _points(
    search: RecipeSearch, best: Candidates, output: int, sign: float, measured: Floats
) -> Floats:
    """For round levels of the output, the cheapest that keeps to every other target and limit.

    The front gives the span of the levels, and a start for each. Descents then cheapen those, as
    they did the recommended recipe.
    """
    free = search.aims.copy()
    free[:, output] = measured

    def objectives(points: Floats) -> tuple[Floats, Floats]:
        found = search.evaluate(points, free)
        return np.column_stack([found.costs, sign * found.outputs[:, output]]), cheapest(found)[1]

    def most_gain(found: Candidates) -> tuple[Floats, Floats]:
        return -sign * found.outputs[:, output], cheapest(found)[1]

    # A population seldom finds the front's ends along a narrow limit, and descents do.
    some = np.vstack([best.points, search.rng.choice(search.starts, _END_STARTS)])
    own_aims = free[None].repeat(len(some), axis=0)
    ends = [search.descend(goal, some, own_aims) for goal in (cheapest, most_gain)]
    starts = np.vstack([best.points, *ends, search.starts])
    front = pareto(
        objectives,
        search.space.bounds,
        maximize=[False, True],
        x0=starts,
        vectorized=True,
        noisy=False,
        max_evals=len(starts) + _EVALS_PER_INPUT * len(search.space.names),
        **search.options(cheapest),
    )
    if not front.success:
        return best.points
    costs, gains = front.F.T
    highest = gains.max() - 1e-3 * np.ptp(gains)  # with room for a descent
    levels = [min(sign * measured), *_round_levels(gains.min(), highest), highest]
    aims = free[None].repeat(len(levels), axis=0)
    aims[:, 0 if sign > 0 else 1, output] = sign * np.array(levels)
    on_front = front.X[[np.where(gains >= level, costs, np.inf).argmin() for level in levels]]
    others = search.rng.choice(search.starts, (len(levels), _OTHER_STARTS))
    points = _cheapened(search, np.concatenate([on_front[:, None], others], axis=1), aims)
    neighbours = [points, np.roll(points, 1, axis=0), np.roll(points, -1, axis=0)]
    return _cheapened(search, np.stack(neighbours, axis=1), aims)


def _round_levels(low: float, high: float) -> list[float]:
    """Between these, a step of 1, 2 or 5 times a power of ten apart."""
    if high - low <= 1e-9 * abs(high):
        return []
    power = 10.0 ** math.floor(math.log10((high - low) / _MOST_LEVELS))
    step = next(k * power for k in (1, 2, 5, 10, 20) if (high - low) / (k * power) <= _MOST_LEVELS)
    return [step * k for k in range(math.floor(low / step) + 1, math.ceil(high / step))]


def _cheapened(search: RecipeSearch, starts: Floats, aims: Floats) -> Floats:
    """For each level, the cheapest end of descents from its starts, of which the first meets it."""
    own_aims = aims.repeat(starts.shape[1], axis=0)
    ends = search.descend(cheapest, np.vstack(list(starts)), own_aims)
    found = search.evaluate(ends, own_aims)
    costs = np.where(is_acceptable(found), found.costs, np.inf).reshape(len(aims), -1)
    return ends.reshape(starts.shape)[np.arange(len(aims)), costs.argmin(axis=1)]


def _undominated(costs: Floats, gains: Floats) -> list[int]:
    """By rising cost. The first recipe always stays, and displaces any that is nearly the same."""
    kept, most, near = [], -math.inf, 1e-3 * np.ptp(gains)
    for i in np.lexsort([-gains, costs]).tolist():
        if i == 0 or (gains[i] > most + near and abs(gains[i] - gains[0]) > near):
            kept.append(i)
            most = max(most, gains[i])
    return kept
