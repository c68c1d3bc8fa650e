"""Which move to try next: mostly of the kinds that have paid lately."""

import math
from typing import NamedTuple

import numpy as np

from ....numerics.elementary import clip, reflect
from ....numerics.jit import Floats, Ints, Scalars, inline, part, scalars
from ....numerics.random_keys import make_even, place_of
from ....numerics.rng import Rng, as_normal, below, draw, uniform
from ...problem import Problem
from . import moves, surrogate

_STEP = moves.N_MUTATIONS  # the kind of move that changes a variable outside the permutations
_NEAR, _FAR, _GUIDED = range(3)  # a guided move is the surrogate's pick of several far ones
_CANDIDATES = 16  # for a guided move
_PRIOR_TRIALS = 20  # an operator starts with so many, of average success
_LEAST_MERIT = 0.02  # so that none dies out
_MEMORY = 30  # trials, for each variable


class Neighbourhood(NamedTuple):
    operators: Scalars  # each is one kind of move and one reach, on one permutation or on the rest
    cumulative: Floats  # their probabilities, not yet divided by the last
    permutations: Ints
    order: Ints  # for each permutation, the current point's items
    model: surrogate.Surrogate
    features: Ints  # scratch
    others: Ints  # the columns of the other variables
    levels: Floats
    step_sizes: Floats


def new_neighbourhood(problem: Problem) -> Neighbourhood:
    rows, is_other, longest = [], np.ones(problem.dim, bool), 1
    for start, stop in problem.permutations.tolist():
        is_other[start:stop], longest = False, max(longest, stop - start)
        for reach, share in ((_NEAR, 1), (_FAR, 1), (_GUIDED, 2)):
            rows += [(kind, reach, start, stop, share * (stop - start)) for kind in range(_STEP)]
    if count := np.count_nonzero(is_other):
        rows += [(_STEP, _NEAR, 0, 0, 15 * count), (_STEP, _FAR, 0, 0, 5 * count)]
    layout = scalars(kind=0, reach=0, start=0, stop=0, prior=0.0, gain=0.0, trials=0.0).dtype
    return Neighbourhood(
        operators=np.array([(*row, 0.0, 0.0) for row in rows], layout),
        cumulative=np.zeros(len(rows)),
        permutations=problem.permutations,
        order=np.zeros(problem.dim, np.int64),
        model=surrogate.new_surrogate(problem.dim, longest),
        features=np.zeros(surrogate.MOST_FEATURES, np.int64),
        others=np.flatnonzero(is_other),
        levels=problem.levels,
        step_sizes=np.full(problem.dim, 0.2),
    )


MOVE = np.dtype(
    [
        ("operator", np.int64),
        ("target", np.int64),  # an item, so that it means the same after other moves; or a column
        ("source", np.int64),
        ("length", np.int64),  # of a block
        ("unit", np.float64),  # where a step goes
        ("n_features", np.int64),
        ("features", np.int64, (surrogate.MOST_FEATURES,)),
    ]
)


@part
def centre_on(around: Neighbourhood, point: Floats) -> None:
    """Moves are drawn for this point from now on. Its keys are made even."""
    for k in range(len(around.permutations)):
        start, stop = around.permutations[k, 0], around.permutations[k, 1]
        make_even(point[start:stop], around.order[start:stop])


@part
def weigh_operators(around: Neighbourhood) -> None:
    """Probability matching, on how far each has lately moved the value for one trial."""
    trials = gains = total = 0.0
    for operator in around.operators:
        trials, gains = trials + operator.trials, gains + operator.gain
    kept = 0.8 if trials > _MEMORY * len(around.order) else 1.0
    for k, operator in enumerate(around.operators):
        share = operator.gain / gains if 0 < gains < math.inf else 0.0
        merit = (share * trials + _PRIOR_TRIALS) / (operator.trials + _PRIOR_TRIALS)
        total += operator.prior * (merit * math.sqrt(merit) + _LEAST_MERIT)
        around.cumulative[k] = total
        operator.gain, operator.trials = kept * operator.gain, kept * operator.trials


@part
def draw_move(around: Neighbourhood, move: Scalars, point: Floats, usual: float, rng: Rng) -> None:
    """Into the one row of `move`. `usual` is the size of a move's change in value."""
    drawn, k = uniform(rng) * around.cumulative[-1], 0
    while k < len(around.cumulative) - 1 and around.cumulative[k] <= drawn:
        k += 1
    new, operator = move[0], around.operators[k]
    new.operator, kind, near = k, operator.kind, operator.reach == _NEAR
    if kind == _STEP:
        new.target = around.others[below(rng, len(around.others))]
        new.unit = _step(around, new.target, point[new.target], near, rng)
        return
    order, features, lowest = around.order[operator.start : operator.stop], around.features, 0.0
    for candidate in range(_CANDIDATES if operator.reach == _GUIDED else 1):
        target, source = moves.two_places(len(order), near, rng)
        length = moves.block_length(len(order), rng) if kind >= moves.BLOCK else 1
        count = surrogate.describe(features, order, operator.start, kind, target, source, length)
        bound = surrogate.lower_bound(around.model, features[:count], usual)
        if candidate == 0 or bound < lowest:
            lowest, new.n_features = bound, count
            new.target, new.source, new.length = order[target], order[source], length
            for j in range(count):
                new.features[j] = features[j]


@inline
def _step(around: Neighbourhood, j: int, unit: float, near: bool, rng: Rng) -> float:
    levels, step = around.levels[j], around.step_sizes[j] * as_normal(draw(rng))
    if levels == math.inf:
        return reflect(unit + clip(step, -1.0, 1.0), 1.0) if near else uniform(rng)
    level = min(np.floor(unit * levels), levels - 1)
    if near:
        jump = math.copysign(1 + np.floor(min(abs(step), 0.49) * (levels - 1)), step)
        level += jump if 0 <= level + jump < levels else -jump
    else:
        level = (level + 1 + np.floor(uniform(rng) * (levels - 1))) % levels
    return clip((level + 0.5) / levels, 0.0, 1.0)


@part
def apply_move(around: Neighbourhood, move: Scalars, point: Floats) -> None:
    chosen = move[0]
    operator = around.operators[chosen.operator]
    if operator.kind == _STEP:
        point[chosen.target] = chosen.unit
        return
    keys, n = point[operator.start : operator.stop], operator.stop - operator.start
    target, source = place_of(keys[chosen.target], n), place_of(keys[chosen.source], n)
    moves.move(keys, operator.kind, target, source, chosen.length)


@part
def credit(around: Neighbourhood, move: Scalars, change: float, usual: float, passed: bool) -> None:
    """Learn from a move's change in value. A loss that passed counts too: it is a way out."""
    tried = move[0]
    operator = around.operators[tried.operator]
    change = clip(change, -10 * usual, 10 * usual)  # a failure, or a huge penalty
    operator.trials += 1.0
    operator.gain += abs(change) if passed else 0.0
    if operator.kind != _STEP:
        surrogate.learn(around.model, tried.features[: tried.n_features], change)
    elif operator.reach == _NEAR:
        factor = 1.44 if passed else 0.83  # they balance when a third of the steps pass
        around.step_sizes[tried.target] = clip(factor * around.step_sizes[tried.target], 1e-9, 0.5)
