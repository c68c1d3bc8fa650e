"""Counter-based random numbers: SplitMix64's output function applied to a counter.

No number depends on the one before it, so loops that draw them vectorise, and the whole state is
one integer. A loop reserves its numbers first and then reads them by position:

    block = reserve(rng, n)
    for j in range(n):
        x[j] = as_uniform(bits_at(block, j))
"""

import math

import numpy as np
from numpy.typing import NDArray

from .elementary import bits_of, from_bits, log, sin_near_zero
from .jit import Floats, inline, kernel
from .lanes import flat

Rng = NDArray[np.uint64]
Bits = np.uint64

_STRIDE = Bits(0x9E3779B97F4A7C15)
_ONE_AND_A_HALF = np.float64(1.5 + 2.0**-33).view(Bits)


def new_rng(source: np.random.Generator) -> Rng:
    return source.bit_generator.random_raw(1)


@inline
def mix(z: Bits) -> Bits:
    z = (z ^ (z >> Bits(30))) * Bits(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> Bits(27))) * Bits(0x94D049BB133111EB)
    return z ^ (z >> Bits(31))


@inline
def reserve(rng: Rng, count: int) -> Bits:
    block = rng[0]
    rng[0] = block + Bits(count) * _STRIDE
    return block


@inline
def bits_at(block: Bits, position: int) -> Bits:
    return mix(block + Bits(position) * _STRIDE)


@inline
def as_uniform(bits: Bits) -> float:
    """In [0, 1)."""
    return float(np.int64(bits >> Bits(11))) * 2.0**-53


@inline
def as_two_uniforms(bits: Bits) -> tuple[float, float]:
    """Independent, of 32 bits each, and strictly inside (0, 1)."""
    return _as_fraction(bits >> Bits(12)), _as_fraction(bits << Bits(20))


@inline
def _as_fraction(bits: Bits) -> float:
    """From the top 32 bits of a mantissa, which is quicker than converting an integer."""
    return from_bits(np.int64(bits & Bits(0xFFFFFFFF << 20) ^ _ONE_AND_A_HALF)) - 1.0


@inline
def as_normal(bits: Bits) -> float:
    """Box and Muller's transform."""
    radius, turn = as_two_uniforms(bits)
    return math.sqrt(-2.0 * log(radius)) * sin_near_zero(math.pi * (turn - 0.5))


@inline
def as_cauchy(bits: Bits) -> float:
    angle = math.pi * (as_two_uniforms(bits)[0] - 0.5)
    return sin_near_zero(angle) / sin_near_zero(math.pi / 2 - abs(angle))


@kernel
def fill_uniforms(rng: Rng, table: Floats, rows: int) -> None:
    """Fill the leading rows, with 32 bits a number. One long loop beats a short one a row."""
    cells = flat(table[:rows])
    half = len(cells) // 2
    first, second, block = cells[:half], cells[half:], reserve(rng, half + 1)
    cells[-1] = as_two_uniforms(bits_at(block, half))[0]
    for k in range(half):
        first[k], second[k] = as_two_uniforms(mix(block))
        block += _STRIDE  # `bits_at` would multiply


@kernel
def fill_normals(rng: Rng, table: Floats, rows: int) -> None:
    """In two loops, as the processor overlaps short chains of work better than a long one."""
    cells = flat(table[:rows])
    block = reserve(rng, len(cells))
    for k in range(len(cells)):
        cells[k], block = from_bits(np.int64(mix(block))), block + _STRIDE
    for k in range(len(cells)):
        cells[k] = as_normal(Bits(bits_of(cells[k])))


@inline
def draw(rng: Rng) -> Bits:
    return mix(reserve(rng, 1))


@inline
def uniform(rng: Rng) -> float:
    return as_uniform(draw(rng))


@inline
def two_below(rng: Rng, first_count: int, second_count: int) -> tuple[int, int]:
    """Two calls of `below` for the price of one, for counts far under 2³²."""
    bits, half = draw(rng), Bits(32)
    high, low = bits >> half, bits & Bits(0xFFFFFFFF)
    return int(np.int64(high * Bits(first_count) >> half)), int(
        np.int64(low * Bits(second_count) >> half)
    )


@inline
def below(rng: Rng, count: int) -> int:
    """One of 0 to count − 1."""
    return int(uniform(rng) * count)
