"""What a point has counted, and the 95% intervals that follow."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

_TAIL = 0.025


class Counts(NamedTuple):
    """Counts and weighted sums over frames. A frame's weight is in units of `scale`.

    Plain sampling has weight and scale 1. Under importance sampling the scale is the largest
    weight that a wrong frame can have, so the sums stay in range at any error rate.
    """

    frames: int = 0
    bit_errors: int = 0
    frame_errors: int = 0
    ber_sum: float = 0.0  # Σ weight · wrong bits
    ber_squares: float = 0.0
    fer_sum: float = 0.0  # Σ weight, over wrong frames
    fer_squares: float = 0.0
    scale: float = 1.0

    @staticmethod
    def of(frames: int, errors: np.ndarray, weights: np.ndarray, scale: float = 1.0) -> "Counts":
        """From the wrong bits and the weight of each wrong frame."""
        bits = errors * weights
        sums = (bits.sum(), np.sum(bits * bits), weights.sum(), np.sum(weights * weights))
        return Counts._make([frames, int(errors.sum()), len(errors), *map(float, sums), scale])

    def plus(self, other: "Counts") -> "Counts":
        """Both together. Where scales differ, a frame counts in inverse proportion to its own."""
        sums = [a + b for a, b in zip(self[:-1], other[:-1], strict=True)]
        scale = other.scale
        if self.frames and self.scale != other.scale:
            scale = sums[0] / (self.frames / self.scale + other.frames / other.scale)
        return Counts._make([*sums, scale])


class Estimate(NamedTuple):
    value: float  # NaN when there has been no error: there is then only an upper limit
    low: float
    high: float

    @property
    def precision(self) -> float:
        """The further end of the interval, as a fraction of the value."""
        return (
            max(self.high / self.value - 1, 1 - self.low / self.value)
            if self.value > 0
            else math.inf
        )


def frame_error_rate(counts: Counts) -> Estimate:
    """Clopper and Pearson's exact binomial interval, unless the frames are weighted."""
    wrong, frames = counts.frame_errors, counts.frames
    if counts.scale != 1 or counts.fer_sum != wrong:
        return _weighted(counts, counts.fer_sum, counts.fer_squares, 1, 1)
    low = special.betaincinv(wrong, frames - wrong + 1, _TAIL) if wrong else 0.0
    high = special.betaincinv(wrong + 1, frames - wrong, 1 - _TAIL) if wrong < frames else 1.0
    return Estimate(wrong / frames if wrong else math.nan, float(low), float(high))


def bit_error_rate(counts: Counts, frame_bits: int, burst: float) -> Estimate:
    """`burst` is a generous guess at the wrong bits in a wrong frame, for when few are seen."""
    return _weighted(counts, counts.ber_sum, counts.ber_squares, burst, frame_bits)


def _weighted(counts: Counts, total: float, squares: float, burst: float, trials: int) -> Estimate:
    """An interval from gamma laws that match the sum over frames in mean and variance.

    Such a sum is skewed when errors are few. As in Fay and Feuer's interval for weighted counts
    (Statistics in Medicine 16, 1997), the upper end allows for one more wrong frame.
    """
    frames, wrong = counts.frames, counts.frame_errors
    unit = counts.scale / (frames * trials)
    widen = (special.stdtrit(max(frames - 1, 1), _TAIL) / special.ndtri(_TAIL)) ** 2
    if not total > 0:
        return Estimate(math.nan, 0.0, min(-math.log(_TAIL) * burst * unit, 1.0))
    variance = (squares - total * total / frames) * frames / (frames - 1) if frames > 1 else squares
    unseen = squares / total * max(1 - wrong / frames, 1 / frames) + burst / (wrong + 1) ** 2
    variance = max(variance, (total / frames) ** 2 / frames) * widen
    low = _gamma_quantile(total, variance, _TAIL)
    high = _gamma_quantile(total + unseen, variance + unseen * unseen, 1 - _TAIL)
    return Estimate(total * unit, min(low * unit, 1.0), max(min(high * unit, 1.0), total * unit))


def _gamma_quantile(mean: float, variance: float, share: float) -> float:
    return float(special.gammaincinv(mean * mean / variance, share)) * variance / mean
