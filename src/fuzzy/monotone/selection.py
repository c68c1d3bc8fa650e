"""Stepwise selection of rules that keep the directions, under weighted least squares.

A rule is a row of its sign and its ramps' numbers, in descending order and filled up with UNUSED.
Its weight is positive. A ramp of a directed input may only be in rules of one sign, so every rule
is monotone, and so is their sum.

As in Friedman's Fast MARS, a step tries each ramp as one more condition of only a few parents.
"""

import numpy as np

from ...numerics.jit import Floats, Ints, allocating_part, fitness_kernel, fitness_part, inline
from .ramps import Ramps
from .ridge import Ridge, add_column, drop_column, new_ridge, try_column, worth, write_residuals
from .system import MAX_CONDITIONS, UNUSED

_PARENTS = 5  # of a step, besides the empty one
_PATIENCE, _SWAPS = 4, 12  # steps
_KEEP = 0.7  # of its cost is what a rule must be worth to stay, so that none goes in and out


@fitness_kernel
def select_rules(
    ramps: Ramps,
    start: Ints,
    response: Floats,
    precisions: Floats,
    penalty: float,
    costs: Floats,
    most: int,
) -> tuple[Ints, Floats]:
    """Add, drop and swap rules from `start`. Returns at most `most` rules, and their weights.

    A rule of k + 1 conditions must raise the log likelihood by `costs[k]`, and none has more
    conditions than there are costs.
    """
    count, capacity = len(start), max(len(start), most) + 1
    ridge = new_ridge(response, precisions, capacity)
    rules = np.full((capacity, 1 + MAX_CONDITIONS), UNUSED)
    for r in range(count):
        _copy(rules[r], start[r])
        _write_firing(ramps, rules[r], ridge.columns[r])
        add_column(ridge, r, penalty)
    count = _prune(ridge, rules, count, costs, most)

    residuals, parent = np.empty(len(response)), np.empty(1 + MAX_CONDITIONS, np.int64)
    failures = turn = 0
    for _ in range(2 * (most - count) + _SWAPS):
        write_residuals(ridge, count, residuals)
        best = 0.0
        for p in range(1 + _PARENTS if count and len(costs) > 1 else 1):
            if p == 0:
                parent[:] = UNUSED
            elif p == _PARENTS and best > 0:
                _copy(parent, rules[count])
            else:
                turn += 1
                _write_parent(parent, rules[turn * 7919 % count], turn // count)
            if _size(parent) < len(costs):
                cost = costs[_size(parent)]
                best = _extend(ramps, ridge, rules, count, parent, residuals, penalty, cost, best)
        failures += 1
        if best > 0:
            _copy(parent, rules[count])
            _write_firing(ramps, parent, ridge.columns[count])
            add_column(ridge, count, penalty)
            count = _prune(ridge, rules, count + 1, costs, most)
            failures = 0 if _is_among(parent, rules, count) else failures
        if failures >= (_PATIENCE if len(costs) > 1 else 1):
            break
    return rules[:count].copy(), ridge.weights[:count].copy()


@allocating_part
def _extend(
    ramps: Ramps,
    ridge: Ridge,
    rules: Ints,
    count: int,
    parent: Ints,
    residuals: Floats,
    penalty: float,
    cost: float,
    best: float,
) -> float:
    """Put a child of `parent` in `rules[count]` if its gain beats `best`. Returns the best gain.

    Each input's ramps are ranked as if no other rule were there, and only the first is tried.
    """
    n_rows, sign = len(residuals), _sign_required(ramps, parent)
    terms, child = np.empty((3, n_rows)), np.empty_like(parent)
    parent[0] = 1
    _write_firing(ramps, parent, terms[0])
    slope = mass = square = precision = 0.0
    for i in range(n_rows):
        firing, root = terms[0, i], ridge.roots[i]
        terms[0, i] = firing * root * residuals[i]
        terms[1, i] = firing * root**2
        terms[2, i] = (firing * root) ** 2
        slope, mass, square = slope + terms[0, i], mass + terms[1, i], square + terms[2, i]
        precision += root**2

    slopes, masses, squares = terms[0], terms[1], terms[2]
    top, chosen, chosen_sign = 0.0, UNUSED, 0
    for pair in range(len(ramps.inputs)):
        j, heights = ramps.inputs[pair], ramps.heights[pair]
        if _uses(ramps, parent, j):
            continue
        a = b = c = d = 0.0
        for i in range(n_rows):
            a, b = a + slopes[i] * heights[i], b + masses[i] * heights[i]
            c, d = c + squares[i] * heights[i] ** 2, d + squares[i] * heights[i]
        for low in range(2 if _size(parent) else 1):
            if low:
                a, b, c = slope - a, mass - b, square - 2 * d + c
            gain, own = a * a / (c - b * b / precision + penalty), 1 if a > 0 else -1
            if gain > top and own * sign >= 0 and own * _sign_of(ramps, 2 * pair + low) >= 0:
                _write_child(child, parent, 2 * pair + low, own)
                if not _is_among(child, rules, count):
                    top, chosen, chosen_sign = gain, 2 * pair + low, own
        if top > 0 and (pair + 1 == len(ramps.inputs) or ramps.inputs[pair + 1] != j):
            _write_child(child, parent, chosen, chosen_sign)
            _write_firing(ramps, child, ridge.columns[count])
            weight, certainty = try_column(ridge, count, penalty)
            gain = weight * abs(weight) * certainty / 2 - cost
            if gain > best:
                best = gain
                _copy(rules[count], child)
            top = 0.0
    return best


@fitness_part
def _prune(ridge: Ridge, rules: Ints, count: int, costs: Floats, most: int) -> int:
    """Drop the rules that do not pay, or that there is no room for. Returns how many are left."""
    while count:
        weakest, least = 0, np.inf
        for r in range(count):
            surplus = worth(ridge, r) - _KEEP * costs[_size(rules[r]) - 1]
            if surplus < least:
                weakest, least = r, surplus
        if least > 0 and count <= most:
            break
        drop_column(ridge, count, weakest)
        count -= 1
        _copy(rules[weakest], rules[count])
    return count


@fitness_part
def _write_firing(ramps: Ramps, rule: Ints, firing: Floats) -> None:
    """Times the rule's sign."""
    firing[:] = rule[0]
    for c in range(1, 1 + _size(rule)):
        heights, low = ramps.heights[rule[c] // 2], rule[c] % 2
        for i in range(len(firing)):
            firing[i] *= low + (1 - 2 * low) * heights[i]


@inline
def _write_parent(parent: Ints, rule: Ints, variant: int) -> None:
    """The rule, or the rule less one condition; or for a single ramp, it or its complement."""
    _copy(parent, rule)
    if _size(rule) == 1:
        parent[1] ^= variant % 2
        return
    left_out = 1 + variant % MAX_CONDITIONS
    if left_out <= _size(rule):
        for c in range(left_out, MAX_CONDITIONS):
            parent[c] = parent[c + 1]
        parent[MAX_CONDITIONS] = UNUSED


@inline
def _write_child(child: Ints, parent: Ints, ramp: int, sign: int) -> None:
    child[0] = sign
    for c in range(1, 1 + MAX_CONDITIONS):
        child[c], ramp = max(ramp, parent[c]), min(ramp, parent[c])


@inline
def _sign_of(ramps: Ramps, ramp: int) -> int:
    """That of the rules which may use this ramp, or 0 for any."""
    return ramps.directions[ramp // 2] * (1 - 2 * (ramp % 2))


@inline
def _sign_required(ramps: Ramps, rule: Ints) -> int:
    total = 0
    for c in range(1, 1 + _size(rule)):
        total += _sign_of(ramps, rule[c])
    return total


@inline
def _uses(ramps: Ramps, rule: Ints, j: int) -> bool:
    found = False
    for c in range(1, 1 + _size(rule)):
        found |= ramps.inputs[rule[c] // 2] == j
    return found


@inline
def _is_among(rule: Ints, rules: Ints, count: int) -> bool:
    found = False
    for r in range(count):
        found |= (rules[r, 1] == rule[1]) & (rules[r, 2] == rule[2]) & (rules[r, 3] == rule[3])
    return found


@inline
def _size(rule: Ints) -> int:
    return (rule[1] != UNUSED) + (rule[2] != UNUSED) + (rule[3] != UNUSED)


@inline
def _copy(target: Ints, source: Ints) -> None:
    for c in range(len(source)):
        target[c] = source[c]
