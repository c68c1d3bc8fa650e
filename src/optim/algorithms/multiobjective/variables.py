"""What variation must know of the kinds of variable: whole numbers, and permutations."""

import math
from typing import NamedTuple

import numpy as np

from ....numerics.elementary import clip
from ....numerics.jit import Floats, Ints, inline, part
from ....numerics.linalg import copy
from ....numerics.rng import Rng, below, uniform
from ...problem import Problem
from ..permutations import moves

# The kinds of reordering are the far mutations, the near ones, and then the crossovers.
FIRST_CROSSOVER = 2 * moves.N_MUTATIONS
N_REORDERINGS = FIRST_CROSSOVER + moves.N_CROSSOVERS


class Variables(NamedTuple):
    levels: Floats
    numbers: Ints  # the columns that are not a permutation's
    whole: Ints  # those of them that have levels
    permutations: Ints
    order: Ints  # scratch

    @classmethod
    def of(cls, problem: Problem) -> "Variables":
        is_number = np.ones(problem.dim, bool)
        for start, stop in problem.permutations:
            is_number[start:stop] = False
        whole = np.flatnonzero(is_number & np.isfinite(problem.levels))
        order = np.zeros(problem.dim, np.int64)
        return cls(problem.levels, np.flatnonzero(is_number), whole, problem.permutations, order)


@inline
def snap(variables: Variables, point: Floats) -> None:
    """Move each whole number to the middle of its level, so that equal values have equal genes."""
    for j in variables.whole:
        levels = variables.levels[j]
        point[j] = (clip(np.floor(point[j] * levels), 0.0, levels - 1) + 0.5) / levels


@inline
def any_number(variables: Variables, rng: Rng) -> int:
    return variables.numbers[below(rng, len(variables.numbers))]


@inline
def is_same(first: Floats, second: Floats) -> bool:
    j = 0
    while j < len(first) and first[j] == second[j]:
        j += 1
    return j == len(first)


@part
def shift(variables: Variables, point: Floats, j: int, step: float) -> None:
    """Add to one variable. A whole number always changes its level."""
    level = 1 / variables.levels[j]
    step = math.copysign(max(abs(step), level), step)
    is_blocked = point[j] <= 0.75 * level if step < 0 else point[j] >= 1 - 0.75 * level
    point[j] = clip(point[j] + (-step if is_blocked else step), 0.0, 1.0)


@inline
def inherit_permutations(variables: Variables, child: Floats, parent: Floats) -> None:
    """Undo what an operator for numbers did to the random keys."""
    for k in range(len(variables.permutations)):
        start, stop = variables.permutations[k, 0], variables.permutations[k, 1]
        copy(child[start:stop], parent[start:stop])


@part
def reorder(variables: Variables, child: Floats, donor: Floats, kind: int, rng: Rng) -> None:
    """Change one permutation."""
    k = below(rng, len(variables.permutations))
    start, stop = variables.permutations[k, 0], variables.permutations[k, 1]
    keys, order, mutations = child[start:stop], variables.order[: stop - start], moves.N_MUTATIONS
    if kind < FIRST_CROSSOVER:
        moves.mutate(keys, kind % mutations, kind >= mutations, order, rng)
    else:
        moves.recombine(keys, donor[start:stop], kind - FIRST_CROSSOVER, order, rng)


@part
def breed_permutations(
    variables: Variables, child: Floats, parent: Floats, donor: Floats, rng: Rng
) -> None:
    """For a genetic algorithm: the parent's orders after a mutation, and perhaps a crossover."""
    inherit_permutations(variables, child, parent)
    if len(variables.numbers) and uniform(rng) < 0.5:  # let the numbers improve on their own
        return
    if uniform(rng) < 0.5:
        crossover = FIRST_CROSSOVER + below(rng, moves.N_CROSSOVERS)
        reorder(variables, child, donor, crossover, rng)
    reorder(variables, child, donor, below(rng, moves.N_MUTATIONS), rng)
