"""Offspring of the archive's members, by operators that are chosen for their recent gains."""

import math
from typing import NamedTuple

import numpy as np

from ....numerics.arrays import Matrix, Vector
from ....numerics.elementary import clip, exp, log
from ....numerics.jit import Floats, Ints, inline, part
from ....numerics.lanes import load, steps, store
from ....numerics.linalg import add_scaled, copy, dot, multiply
from ....numerics.methods import method, method_if
from ....numerics.rng import Rng, below, fill_normals, uniform
from .archive import Archive, survey
from .variables import (
    FIRST_CROSSOVER,
    N_REORDERINGS,
    Variables,
    any_number,
    inherit_permutations,
    is_same,
    reorder,
    shift,
    snap,
)

# Along the line to a neighbour, and then a Gaussian step from that line.
BETWEEN, BEYOND, ACROSS = range(3)
# In every variable.
DIFFERENCE, TOWARD, CROSSOVER, GAUSSIAN = range(3, 7)
# In one variable or, where a constraint may hold each back alone, in two.
ONE_COPIED, ONE_DIFFERENCE, ONE_FAR, ONE_NEAR, TWO_SHIFTED = range(7, 12)
REORDERING = 12  # the first of those for permutations

_MEMORY = 300  # evaluations
_PRIOR = 1.5  # uses with the mean gain, which each operator is credited with
_PATIENCE = 3  # tries for each variable
_STRETCH = 2.5  # a brood's tournaments cover the archive so many times


class Variation(NamedTuple):
    variables: Variables
    allowed: Floats  # 1 for each operator that suits the variables
    gains: Floats  # a fading sum for each
    uses: Floats  # likewise
    shares: Floats  # cumulative
    operators: Ints  # for each child of the brood
    step: Floats  # one row of scratch


def new_variation(variables: Variables, brood: int) -> Variation:
    allowed = np.zeros(REORDERING + N_REORDERINGS)
    allowed[:REORDERING] = len(variables.numbers) > 0
    allowed[REORDERING:] = len(variables.permutations) > 0
    return Variation(
        variables,
        allowed,
        gains=np.zeros(len(allowed)),
        uses=np.ones(len(allowed)),
        shares=allowed.cumsum(),
        operators=np.zeros(brood, np.int64),
        step=np.zeros((1, len(variables.levels))),
    )


@method
def breed(variation: Variation, archive: Archive, children: Matrix, rng: Rng) -> int:
    variables, brood = variation.variables, len(variation.operators)
    for i in range(brood):
        chance, operator = uniform(rng) * variation.shares[-1], 0
        while variation.shares[operator] < chance or not variation.allowed[operator]:
            operator += 1
        variation.operators[i] = operator
        member = neighbour = _choose_parent(archive, brood, rng)
        if operator <= ACROSS or operator >= REORDERING + FIRST_CROSSOVER:
            neighbour = _choose_neighbour(archive, member, operator == BEYOND, rng)
        child, mate = children[i], archive.points[neighbour]
        is_stale = operator > ACROSS and _is_stale(archive.tries[member], len(child), rng)
        former = archive.former[below(rng, len(archive.former))]
        parent = former if is_stale else archive.points[member]
        copy(child, parent)
        if operator >= REORDERING:
            _reorder(variation, child, mate, operator - REORDERING, rng)
            if operator >= REORDERING + FIRST_CROSSOVER and is_same(child, parent):
                _reorder(variation, child, mate, below(rng, FIRST_CROSSOVER), rng)
            continue
        if operator <= ACROSS:
            _follow_line(variation.step, operator, child, mate, rng)
        else:
            _mutate(variation, archive, operator, child, rng)
        for j in steps(len(child)):
            store(child, j, clip(load(child, j), 0.0, 1.0))
        inherit_permutations(variables, child, parent)
        snap(variables, child)
        if is_same(child, parent) or is_same(child, mate):
            shift(variables, child, any_number(variables, rng), _signed(0.003, 0.3, rng))
    return brood


@method_if(lambda variation: len(variation.variables.permutations))
def _reorder(variation: Variation, child: Vector, mate: Vector, kind: int, rng: Rng) -> None:
    reorder(variation.variables, child, mate, kind, rng)


@inline
def _choose_parent(archive: Archive, brood: int, rng: Rng) -> int:
    """In a random stretch of the archive, the member with the most volume for its tries."""
    size = archive.now[0].size
    length = 1 + int(size * _STRETCH / brood)
    start = below(rng, size + length - 1) - length + 1
    start, stop = max(start, 0), min(start + length, size)
    volumes, tries = archive.volumes[start:stop], archive.tries[start:stop]
    best, most = 0, 0.0
    for q in range(len(volumes)):
        if volumes[q] > most * (2 + tries[q]):
            best, most = q, volumes[q] / (2 + tries[q])
    tries[best] += 1
    return start + best


@inline
def _is_stale(tries: float, dim: int, rng: Rng) -> bool:
    """A member that was tried often may be a local optimum, so former ones share its turns."""
    return uniform(rng) < 0.5 * tries / (tries + _PATIENCE * dim)


@inline
def _choose_neighbour(archive: Archive, member: int, near: bool, rng: Rng) -> int:
    """Most often the farthest, or the nearest. A lone member is its own neighbour."""
    survey(archive, member)
    chosen, best = member, 0.0
    for k in range(len(archive.neighbours)):
        side = archive.sides[k, member]
        score = uniform(rng) * (1 / side if near else side)
        if archive.neighbours[k] >= 0 and score > best:
            chosen, best = archive.neighbours[k], score
    return chosen


@inline
def _follow_line(scratch: Floats, operator: int, child: Floats, mate: Floats, rng: Rng) -> None:
    step = scratch[0]
    copy(step, mate)
    add_scaled(step, -1.0, child)
    reach = -abs(_signed(0.5, 5.0, rng)) if operator == BEYOND else 0.35 + 0.3 * uniform(rng)
    add_scaled(child, reach, step)
    if operator == ACROSS:
        _scatter(scratch, child, math.sqrt(dot(step, step)) * _signed(0.1, 2.0, rng), rng)


@inline
def _mutate(variation: Variation, archive: Archive, operator: int, child: Floats, rng: Rng) -> None:
    variables, former = variation.variables, archive.former
    member, past = archive.points[below(rng, archive.now[0].size)], former[below(rng, len(former))]
    j = any_number(variables, rng)
    if operator == DIFFERENCE:
        factor = _signed(0.05, 1.5, rng)
        add_scaled(child, factor, former[below(rng, len(former))] if below(rng, 2) else member)
        add_scaled(child, -factor, past)
    elif operator == TOWARD:
        reach = 1.2 * uniform(rng) - 0.5
        multiply(child, 1 - reach)
        add_scaled(child, reach, member)
    elif operator == CROSSOVER:
        donor = member if uniform(rng) < 0.8 else past
        for j in variables.numbers:
            child[j] = donor[j] if below(rng, 2) else child[j]
    elif operator == GAUSSIAN:
        _scatter(variation.step, child, _signed(0.003, 0.3, rng), rng)
    elif operator == ONE_COPIED:
        child[j] = member[j]
    elif operator == ONE_DIFFERENCE:
        shift(variables, child, j, member[j] - past[j])
    elif operator == ONE_FAR:  # often as far as a bound, where many designs are best
        shift(variables, child, j, _signed(0.08, 1.5, rng))
    elif operator == ONE_NEAR:
        shift(variables, child, j, _signed(0.002, 0.1, rng))
    else:
        shift(variables, child, j, _signed(0.01, 0.3, rng))
        for _ in range(4):  # prefer one that is where the first has gone, so that bits are swapped
            other = any_number(variables, rng)
            if abs(child[other] - child[j]) <= 0.25:
                break
        shift(variables, child, other, _signed(0.01, 0.3, rng))


@part
def _scatter(scratch: Floats, child: Floats, length: float, rng: Rng) -> None:
    fill_normals(rng, scratch, 1)
    add_scaled(child, length / math.sqrt(len(child)), scratch[0])


@part
def _signed(low: float, high: float, rng: Rng) -> float:
    """Of either sign, and log-uniform in size."""
    chance = 2 * uniform(rng) - 1
    return math.copysign(low * exp(abs(chance) * log(high / low)), chance)


@part
def adapt(variation: Variation, brood_gains: Floats) -> None:
    """Probability matching: each operator's share follows its gain for one use."""
    gains, uses, fading = variation.gains, variation.uses, exp(-len(brood_gains) / _MEMORY)
    for i in range(len(brood_gains)):
        gains[variation.operators[i]] += brood_gains[i]
        uses[variation.operators[i]] += 1
    multiply(gains, fading)
    multiply(uses, fading)
    mean, share = dot(gains, variation.allowed) / dot(uses, variation.allowed) + 1e-100, 0.0
    for k in range(len(gains)):
        share += variation.allowed[k] * (gains[k] / mean + _PRIOR) / (uses[k] + _PRIOR)
        variation.shares[k] = share
