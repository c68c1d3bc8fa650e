"""Bean's random keys: a number in [0, 1] for each item, whose rising order is a permutation."""

from typing import Any

from .jit import Floats, inline, part


@inline
def key_at(place: int, n: int) -> float:
    """The *even* keys are these, one in each of n equal steps."""
    return (place + 0.5) * (1.0 / n)


@inline
def place_of(key: float, n: int) -> int:
    """For even keys."""
    return max(0, min(int(key * n), n - 1))


@part
def order_by(keys: Floats, order: Any) -> None:
    """Fill `order`, of floats or ints, with the items by rising key. Even keys need no sort."""
    n, collides = len(keys), False
    for place in range(n):
        order[place] = -1
    for item in range(n):
        order[place_of(keys[item], n)] = item
    for place in range(n):
        collides |= order[place] < 0
    if collides:
        _shell_sort(keys, order)


@inline
def _shell_sort(keys: Floats, order: Any) -> None:
    for item in range(len(keys)):
        order[item] = item
    stride = len(keys)
    while stride > 1:
        stride = max(stride // 3, 1)
        for last in range(stride, len(keys)):
            item, place = int(order[last]), last
            while place >= stride:
                other = int(order[place - stride])
                if (keys[other], other) < (keys[item], item):
                    break
                order[place], place = other, place - stride
            order[place] = item


@part
def make_even(keys: Floats, order: Any) -> None:
    """Give the same permutation even keys, and leave it in `order`."""
    order_by(keys, order)
    for place in range(len(keys)):
        keys[int(order[place])] = key_at(place, len(keys))
