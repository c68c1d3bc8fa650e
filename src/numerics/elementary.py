"""exp, log, tanh, sin and cos as inlined polynomials, good to a few units in the last place.

numba's own versions call the C library one number at a time, which stops a loop vectorising.
These work only inside kernels.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float64, int64
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import inline
from .lanes import where

# Taylor coefficients, lowest power first.
_EXP = tuple(1 / math.factorial(k) for k in range(14))
_SIN_OVER_X = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10))
_ATANH_OVER_X = tuple(1 / (2 * k + 1) for k in range(10))

# exp(2x) ≈ (even + odd) / (even − odd)
_PADE_EVEN, _PADE_ODD_OVER_X = (1.0, 4 / 9, 1 / 63), (1.0, 1 / 9, 1 / 945)

# A constant's leading bits, whose small multiples are exact, and the rest of it.
_LN2_HEAD, _LN2_TAIL = 0.6931471803691238, 1.9082149292705877e-10
_PI_HEAD, _PI_TAIL = 3.1415926534682512, 1.2154201013012384e-10

_ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, and leaves that in the low bits
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@intrinsic
def _polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Estrin's scheme, whose steps overlap where Horner's would wait on each other."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        double = ir.DoubleType()
        signature = ir.FunctionType(double, [double] * 3)
        multiply_add = builder.module.declare_intrinsic("llvm.fmuladd", [double], signature)
        power, terms = values[0], cgutils.unpack_tuple(builder, values[1])
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            joined = [builder.call(multiply_add, [high, power, low]) for low, high in pairs]
            power, terms = builder.fmul(power, power), joined + terms[2 * len(joined) :]
        return terms[0]

    return float64(float64, coefficients), generate


def _reinterpreter(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(target))

    return intrinsic(lambda _, x: (target(source), generate))


bits_of = _reinterpreter(float64, int64)
from_bits = _reinterpreter(int64, float64)


@inline
def clip(x: float, low: float, high: float) -> float:
    """NaN becomes `low`. Like `reflect`, it takes lanes too."""
    x = where(x > low, x, low)
    return where(x < high, x, high)


@inline
def reflect(x: float, high: float) -> float:
    """Bounce back into [0, high]; what overshoots by more than the range ends at 0."""
    x = high - abs(high - abs(x))
    return where(x > 0.0, x, 0.0)


@inline
def exp(x: float) -> float:
    """Saturates beyond ±708, so it is never 0 or inf. NaN stays NaN."""
    x = -708.0 if x < -708.0 else x
    x = 708.0 if x > 708.0 else x
    rounded = x * (1 / math.log(2.0)) + _ROUNDER
    k = rounded - _ROUNDER
    two_to_the_k = from_bits((bits_of(rounded) + 1023) << 52)
    return _polynomial(x - k * _LN2_HEAD - k * _LN2_TAIL, _EXP) * two_to_the_k


@inline
def tanh(x: float) -> float:
    """Good to 1e-15 absolutely. Padé's quotient for exp shares its one division with tanh's."""
    x = -20.0 if x < -20.0 else x
    x = 20.0 if x > 20.0 else x
    rounded = x * (2 / math.log(2.0)) + _ROUNDER
    r = x - (rounded - _ROUNDER) * (math.log(2.0) / 2)
    even, odd = _polynomial(r * r, _PADE_EVEN), r * _polynomial(r * r, _PADE_ODD_OVER_X)
    above, below = (even + odd) * from_bits((bits_of(rounded) + 1023) << 52), even - odd
    return (above - below) / (above + below)


@inline
def log(x: float) -> float:
    """For positive, normal x."""
    # The exponent stays unsigned and goes through _ROUNDER: AVX2 has no quicker way to a float.
    biased = np.int64(np.uint64(bits_of(x) - _SQRT_HALF_BITS + (1023 << 52)) >> np.uint64(52))
    k = from_bits(biased + bits_of(_ROUNDER)) - (_ROUNDER + 1023)
    mantissa = from_bits(bits_of(x) - ((biased - 1023) << 52))  # in [√½, √2)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return k * math.log(2.0) + 2.0 * s * _polynomial(s * s, _ATANH_OVER_X)


@inline
def sin_near_zero(x: float) -> float:
    """For |x| ≤ π/2."""
    return x * _polynomial(x * x, _SIN_OVER_X)


@inline
def sin(x: float) -> float:
    """For |x| up to about 1e6; past that it loses a digit for each digit of x."""
    rounded = x * (1 / math.pi) + _ROUNDER
    k = rounded - _ROUNDER
    remainder = clip(x - k * _PI_HEAD - k * _PI_TAIL, -2.0, 2.0)
    return from_bits(bits_of(sin_near_zero(remainder)) ^ (bits_of(rounded) << 63))


@inline
def cos(x: float) -> float:
    return sin(x + math.pi / 2)
