"""Mutations and crossovers of a permutation, in place, on its even random keys.

Each kind keeps something else of the parent. Reversals keep which items are adjacent, as a route
needs; insertions keep which comes first, as a schedule needs; swaps keep each item's place, as a
layout needs.
"""

import math

from ....numerics.jit import Floats, Ints, inline, part
from ....numerics.random_keys import key_at, make_even, place_of
from ....numerics.rng import Rng, below, two_below, uniform

REVERSAL, INSERTION, SWAP, BLOCK, REVERSED_BLOCK = range(5)
N_MUTATIONS = 5
ORDER_CROSSOVER, SEGMENT_CROSSOVER, MAPPED_CROSSOVER = range(3)
N_CROSSOVERS = 3


@inline
def two_places(n: int, near: bool, rng: Rng) -> tuple[int, int]:
    """Different ones. If `near`, the gap between them is log-uniform, and mostly short."""
    if not near:
        first, second = two_below(rng, n, n - 1)
        return first, second + (second >= first)
    gap = min(int(math.exp(uniform(rng) * 0.5 * math.log(2 * n))), n - 1)
    low, rising = two_below(rng, n - gap, 2)
    return (low, low + gap) if rising else (low + gap, low)


@inline
def block_length(n: int, rng: Rng) -> int:
    """From 2 up, with lengths of 2 and 3 taking half of the draws."""
    return int(2.0 / (1.0 - uniform(rng) * (1.0 - 2.0 / n)))


@part
def move(keys: Floats, kind: int, target: int, source: int, length: int) -> None:
    """Bring the item at place `source` to place `target`; or, by a reversal, next to it.

    A block takes along the items beyond it, up to `length` in all.
    """
    n = len(keys)
    if kind == SWAP:
        for item in range(n):
            place = place_of(keys[item], n)
            keys[item] = key_at(target + source - place if place in (target, source) else place, n)
        return
    start, middle, stop = segments(n, kind, target, source, length)
    if kind == REVERSAL or (kind == REVERSED_BLOCK and target < source):
        _reverse(keys, middle, stop - 1)
    elif kind == REVERSED_BLOCK:
        _reverse(keys, start, middle - 1)
    if start < middle:
        _exchange(keys, start, middle, stop)


@inline
def segments(n: int, kind: int, target: int, source: int, length: int) -> tuple[int, int, int]:
    """Where the two segments that change places start, meet and stop. A reversal has only one."""
    if kind == REVERSAL:
        stays = 1 if abs(target - source) > 1 else 0
        start = target + stays if target < source else source
        return start, start, source + 1 if target < source else target + 1 - stays
    count = 1 if kind == INSERTION else length
    if target < source:
        return target, source, min(source + count, n)
    return max(source + 1 - count, 0), source + 1, target + 1


@inline
def _reverse(keys: Floats, first: int, last: int) -> None:
    n = len(keys)
    for item in range(n):
        place = place_of(keys[item], n)
        keys[item] = key_at(first + last - place if first <= place <= last else place, n)


@inline
def _exchange(keys: Floats, start: int, middle: int, stop: int) -> None:
    """The two segments on either side of `middle` change places."""
    n = len(keys)
    for item in range(n):
        place = place_of(keys[item], n)
        shift = stop - middle if place < middle else start - middle
        keys[item] = key_at(place + shift if start <= place < stop else place, n)


@part
def cross(keys: Floats, donor: Floats, kind: int, first: int, last: int, order: Ints) -> None:
    """Take from the donor's even keys, over the places `first` to `last`. `order` is scratch.

    The order crossover sorts the items there as the donor has them. The segment crossover makes
    the donor's items there adjacent, behind the first of them. The partially mapped crossover
    (Goldberg and Lingle's PMX) swaps the donor's items into those places.
    """
    n, lead = len(keys), 0.0
    for item in range(n):
        order[place_of(keys[item], n)] = item
        if place_of(donor[item], n) == first:
            lead = keys[item]
    for item in range(n):
        own, given = place_of(keys[item], n), place_of(donor[item], n)
        if kind == ORDER_CROSSOVER and first <= own <= last:
            keys[item] = (first + donor[item]) / n
        elif kind == SEGMENT_CROSSOVER and first <= given <= last:
            keys[item] = lead + 0.5 * donor[item] / n
        elif kind == MAPPED_CROSSOVER and first <= given <= last:
            other = order[given]
            order[own], order[given] = other, item
            keys[other], keys[item] = keys[item], keys[other]
    make_even(keys, order)


@part
def mutate(keys: Floats, kind: int, near: bool, order: Ints, rng: Rng) -> None:
    """One random move of this kind, on any keys. `order` is scratch, of the same length."""
    make_even(keys, order)
    target, source = two_places(len(keys), near, rng)
    move(keys, kind, target, source, block_length(len(keys), rng))


@part
def recombine(keys: Floats, donor: Floats, kind: int, order: Ints, rng: Rng) -> None:
    """One random crossover of this kind, on any keys. The donor's are made even too."""
    make_even(donor, order)
    make_even(keys, order)
    a, b = two_places(len(keys), below(rng, 2) == 0, rng)
    cross(keys, donor, kind, min(a, b), max(a, b), order)
