"""Elementary functions on vectors, as polynomials that are exact to the type's rounding."""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from dfree.kernels.vector import Operand, Value, call, cast, maximum, minimum, select


@functools.cache
def _fit(function: Callable, low: float, high: float, degree: int) -> list[float]:
    """Coefficients, lowest first, of the polynomial through the function's Chebyshev points."""
    series = Chebyshev.interpolate(function, degree, [low, high])
    return [float(x.real) for x in series.convert(kind=Polynomial).coef]


def _polynomial(x: Value, function: Callable, low: float, high: float, *degrees: int) -> Value:
    """`function(x)` between `low` and `high`, with the degrees for float32 and for float64."""
    terms: list[Operand] = [*_fit(function, low, high, degrees[x.dtype.itemsize // 8])]
    while len(terms) > 1:  # Estrin's scheme: few of its operations wait for each other
        pairs = [call("fmuladd", x, b, a) for a, b in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = [*pairs, *terms[2 * len(pairs) :]], x * x
    return cast(terms[0], x.dtype, x.lanes)


def _log1p_ratio(x: np.ndarray) -> np.ndarray:
    return np.log1p(x) / x


def _sine_ratio(square: np.ndarray) -> np.ndarray:
    return np.sinc(np.sqrt(square) / np.pi)


def _cosine(square: np.ndarray) -> np.ndarray:
    return np.cos(np.sqrt(square))


def log(x: Value, exponent: int = 0) -> Value:
    """The logarithm of x · 2^exponent, for positive, normal floats."""
    whole, shift = np.dtype(f"i{x.dtype.itemsize}"), np.finfo(x.dtype).nmant
    power = x.view(whole) - int(np.array(0.5**0.5, x.dtype).view(whole)) >> shift
    rest = (x.view(whole) - (power << shift)).view(x.dtype) - 1
    ratio = _polynomial(rest, _log1p_ratio, 0.5**0.5 - 1, 2**0.5 - 1, 7, 17)
    return call("fmuladd", rest, ratio, (power + exponent).astype(x.dtype) * math.log(2))


def exp(x: Value) -> Value:
    """e^x, held just inside the normal floats: denormal arithmetic is slow."""
    info, whole = np.finfo(x.dtype), np.dtype(f"i{x.dtype.itemsize}")
    power = minimum(info.maxexp - 2, maximum(info.minexp + 2, x * math.log2(math.e)))
    rounder = 1.5 * 2.0**info.nmant  # adding it leaves the nearest integer in the low bits
    shifted = power + rounder
    fraction = _polynomial(power - (shifted - rounder), np.exp2, -0.5, 0.5, 5, 11)
    return (fraction.view(whole) + (shifted.view(whole) << info.nmant)).view(x.dtype)


def log_add(a: Value, b: Value) -> Value:
    """log(e^a + e^b), where either may be -inf."""
    high = maximum(a, b)
    gap = minimum(a, b) - high
    small = exp(maximum(gap, -20 if gap.dtype.itemsize == 4 else -40))
    return select(gap > -40, high + small * _polynomial(small, _log1p_ratio, 0, 1, 7, 17), high)


def sine_cosine(angle: Value) -> tuple[Value, Value]:
    """For float32 angles within ±π/2."""
    square, top = angle * angle, (math.pi / 2) ** 2
    return angle * _polynomial(square, _sine_ratio, 0, top, 4), _polynomial(
        square, _cosine, 0, top, 4
    )
