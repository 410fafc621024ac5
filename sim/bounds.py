"""Bounds on the error rates of maximum-likelihood decoding, from the distance spectrum.

Each function takes one of `ebn0_db`, `esn0_db` and `p`, and returns an array of that shape. They
hold on `awgn`, `bsc`, `bec`, and `rayleigh` or `rice` with a new gain for each symbol, for `soft`
and `hard` decisions. Without `frame_bits` they are for the unterminated code. With it they are
for zero-terminated frames, and Eb/N0 charges the tail.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dfree.channel import BEC, BSC, Channel
from dfree.channel.gaussian import Gaussian, craig_nodes
from dfree.codec import Code, spectrum
from dfree.codec.code import as_code
from dfree.codec.distances import frame_distance
from dfree.codec.events import fits_event_graph
from dfree.codec.spectrum import whole_series
from dfree.sim.link import Link, canonical_link
from dfree.sim.plan import levels, the_axis


class Pairwise(NamedTuple):
    """P(d), the chance that a path at distance d wins, as (1/π) ∫ D(θ)^d dθ from 0 to π/2.

    A tie counts half, so under hard decisions an odd d is as likely as the next even one.
    """

    z: float  # D(π/2): the Bhattacharyya parameter
    nodes: np.ndarray  # D(θ) / z at Craig's angles
    hard: bool

    @staticmethod
    def on(channel: Channel) -> "Pairwise | None":
        square = np.sin(craig_nodes()[0]) ** 2
        if isinstance(channel, BSC):
            z = 2 * math.sqrt(channel.p * (1 - channel.p))
            return Pairwise(z, np.sqrt(square / (square * z * z + 1 - z * z)), True)
        if isinstance(channel, BEC):
            return Pairwise(channel.p, np.ones_like(square), False)
        if isinstance(channel, Gaussian) and channel.memoryless:
            z = float(channel.laplace(1))
            return Pairwise(z, channel.laplace(1 / square) / (z or 1), False)
        return None

    def share(self, distances: np.ndarray) -> np.ndarray:
        """P(d) / z^d."""
        odd = distances % 2 * self.hard
        return self.z**odd * (self.nodes ** (distances + odd)[:, None] @ craig_nodes()[1])


def union_bound(
    code: Code | str,
    ebn0_db: ArrayLike | None = None,
    decision: str = "soft",
    *,
    rate: str = "ber",
    frame_bits: int | None = None,
    **channel: Any,
) -> np.ndarray:
    """BER ≤ Σ B_d · P(d) / (k · period), and FER ≤ steps / period · Σ A_d · P(d), over every d.

    It is inf where the series diverges. The other keywords are `esn0_db`, `p` and `channel`.

    >>> print(f"{union_bound('k7', ebn0_db=6):.3e}")
    5.609e-09
    """
    return _evaluate(_union, code, ebn0_db, decision, rate, frame_bits, **channel)


def chernoff_bound(
    code: Code | str,
    ebn0_db: ArrayLike | None = None,
    decision: str = "soft",
    *,
    rate: str = "ber",
    frame_bits: int | None = None,
    **channel: Any,
) -> np.ndarray:
    """The transfer-function bound: `union_bound` with P(d) ≤ Z^d.

    Z is exp(-Es/N0) on AWGN, 2·sqrt(p(1 - p)) on the BSC, and p on the BEC.
    """
    return _evaluate(_chernoff, code, ebn0_db, decision, rate, frame_bits, **channel)


def lower_bound(
    code: Code | str,
    ebn0_db: ArrayLike | None = None,
    decision: str = "soft",
    *,
    rate: str = "ber",
    frame_bits: int | None = None,
    **channel: Any,
) -> np.ndarray:
    """BER ≥ P(d_free) / (k · period), and FER ≥ P(d_free), for any decoder.

    Even told that one of two nearest paths was sent, a decoder errs that often. In a frame, the
    BER counts only the places where such a pair fits.
    """
    return _evaluate(_lower, code, ebn0_db, decision, rate, frame_bits, **channel)


def bound_for(link: Link, axis: str, values: ArrayLike, rate: str = "ber") -> np.ndarray | None:
    """The union bound over a simulated curve, or None if it does not hold for that link."""
    code = link.the_code
    exact = link.maximum_likelihood and code.termination == "zero" and not link.crc
    if not exact or link.kind == "user" or not fits_event_graph(code):
        return None
    try:
        return _over(_union, link, link.bits_a_symbol, link.frame_bits, rate, axis, values)
    except ValueError:  # the channel has memory, or the events cannot be counted
        return None


Formula = Callable[[Code, Pairwise, str, int | None], float]


def _evaluate(
    formula: Formula,
    code: Code | str,
    ebn0_db: ArrayLike | None,
    decision: str,
    rate: str,
    frame_bits: int | None,
    esn0_db: ArrayLike | None = None,
    p: ArrayLike | None = None,
    channel: str | None = None,
) -> np.ndarray:
    code, (axis, values) = as_code(code), the_axis(ebn0_db=ebn0_db, esn0_db=esn0_db, p=p)
    if decision not in ("soft", "hard"):
        raise ValueError(f"bounds hold for soft and hard decisions, not for {decision!r}")
    if rate not in ("ber", "fer"):
        raise ValueError(f"the rate is ber or fer, not {rate!r}")
    if rate == "fer" and frame_bits is None:
        raise ValueError("a bound on the FER needs the frame's length; give frame bits")
    if frame_bits is not None and code.termination != "zero":
        raise ValueError(f"these bounds hold only for zero-terminated frames, not for {code.short}")
    channel = channel or ("bsc" if axis == "p" else "awgn")
    link = canonical_link(code, channel, 1 if frame_bits is None else frame_bits, decision=decision)
    per_symbol = float(code.rate) if frame_bits is None else link.bits_a_symbol
    return _over(formula, link, per_symbol, frame_bits, rate, axis, values)


def _over(
    formula: Formula,
    link: Link,
    bits_a_symbol: float,
    frame_bits: int | None,
    rate: str,
    axis: str,
    values: ArrayLike,
) -> np.ndarray:
    given, code = np.asarray(values, float), link.the_code
    steps, bounds = frame_bits and frame_bits // code.inputs, []
    for value in given.ravel().tolist():
        channel = link.channel_at(*levels(link.kind, bits_a_symbol, axis, value)[1:])
        pairwise = Pairwise.on(link.seen(channel))
        if pairwise is None:
            raise ValueError(f"no bound holds on {link.channel}, because it has memory")
        bounds.append(formula(code, pairwise, rate, steps) if pairwise.z else 0.0)
    return np.reshape(bounds, given.shape)[()]


def _union(
    code: Code, pairwise: Pairwise, rate: str, steps: int | None, tight: bool = True
) -> float:
    series = whole_series(code)
    log_ratio = series.log_growth + series.lag * math.log(pairwise.z)
    if not log_ratio < 0:
        return math.inf
    logs = series.log_counts[:, int(rate == "ber")] + series.distances * math.log(pairwise.z)
    # P(d + lag) ≤ z^lag · P(d), so all the uncounted terms lie under a geometric series.
    logs = logs - series.last_lag * math.log(-math.expm1(log_ratio))
    terms, large = np.exp(logs), logs > logs.max() - 40
    if tight:
        terms[large] *= pairwise.share(series.distances[large])
    periods = math.ceil(steps / code.period) / steps if steps else 1 / code.period
    return float(terms.sum()) * periods * ((steps or 0) if rate == "fer" else 1 / code.inputs)


def _chernoff(code: Code, pairwise: Pairwise, rate: str, steps: int | None) -> float:
    return _union(code, pairwise, rate, steps, tight=False)


@functools.lru_cache(16)
def _free_distance(code: Code) -> int:
    return spectrum(code, 1).free_distance


def _lower(code: Code, pairwise: Pairwise, rate: str, steps: int | None) -> float:
    if steps is None:
        distance, share = _free_distance(code), 1 / code.period
    else:
        distance, starts = frame_distance(code, steps)
        share = starts / steps
    chance = pairwise.z**distance * pairwise.share(np.array([distance]))[0]
    return chance if rate == "fer" else chance * share / code.inputs
