"""Tilted channels, under which an error event is as likely to win as to lose.

Let v be what the decoder receives, signed towards the sent bit. The tilted density of v is the
true one times exp(-s·v) / Z, with the s that makes Z least. For true LLRs, s is 1/2 and Z is the
Bhattacharyya parameter. A decoder that adds up v errs only if some event has Σ v ≤ 0.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from dfree.channel import AWGN, BEC, BSC, Channel, Quantiser, Rice


class Tilt(NamedTuple):
    s: float
    z: float
    draw: Callable[[np.ndarray], np.ndarray]  # tilted values from uniform numbers


def tilt_of(channel: Channel, quantiser: Quantiser | None) -> Tilt | None:
    """The tilt of the channel that the decoder sees, or None if we know of none."""
    if isinstance(channel, BSC) and 0 < channel.p < 0.5:
        return _discrete(np.array([-1, 1]), np.log([channel.p, 1 - channel.p]))
    if isinstance(channel, BEC):
        return Tilt(1000.0, channel.p, np.zeros_like)
    if isinstance(channel, AWGN) and channel.memoryless:
        mean, deviation = 4 * channel.snr, math.sqrt(8 * channel.snr)
        draw = lambda u: deviation * special.ndtri(u)  # noqa: E731
        log_cdf = lambda llr: special.log_ndtr((llr - mean) / deviation)  # noqa: E731
    elif isinstance(channel, Rice) and channel.k == 0 and channel.memoryless:
        # The LLR's density is exp(L/2 - |L|/b) up to a factor, so the tilted one is Laplace's.
        b = 2 / math.sqrt(1 + 1 / channel.snr)
        draw = lambda u: b * np.sign(0.5 - u) * np.log(2 * np.minimum(u, 1 - u))  # noqa: E731
        log_cdf = lambda llr: _rayleigh_log_cdf(llr, b)  # noqa: E731
    else:
        return None
    if quantiser is None:
        return Tilt(0.5, float(channel.laplace(1)), draw)
    below = np.array([-np.inf, *log_cdf(quantiser.thresholds), 0.0])
    with np.errstate(divide="ignore"):
        return _discrete(quantiser.levels, below[1:] + np.log(-np.expm1(below[:-1] - below[1:])))


def _rayleigh_log_cdf(llr: np.ndarray, b: float) -> np.ndarray:
    negative = (1 - b / 2) / 2
    left = math.log(negative) + np.minimum(llr, 0) * (1 / b + 0.5)
    return np.where(llr < 0, left, np.log1p((negative - 1) * np.exp(abs(llr) * (0.5 - 1 / b))))


def _discrete(levels: np.ndarray, log_chances: np.ndarray) -> Tilt:
    low, high = 0.0, 800.0
    for _ in range(60):  # Z is least where the tilted mean is zero
        s = (low + high) / 2
        terms = log_chances - s * levels
        chances = np.exp(terms - terms.max())
        low, high = (s, high) if chances @ levels > 0 else (low, s)
    cumulative = np.cumsum(chances)[:-1] / chances.sum()
    z = math.exp(terms.max()) * chances.sum()
    return Tilt(s, z, lambda u: levels[np.searchsorted(cumulative, u)])
