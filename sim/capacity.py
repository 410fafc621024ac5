"""References that no one code is held to: limits for a rate, a length or a constraint length.

All are for BPSK on AWGN, with `soft` or `hard` decisions.
"""

import functools
import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


def solve(rising: Callable[[float], float], low: float, high: float) -> float:
    """Where a rising function passes zero: NaN if it does not between `low` and `high`."""
    if not rising(low) <= 0 < rising(high):
        return math.nan
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) <= 0 else (low, middle)
    return (low + high) / 2


@functools.cache
def _normal_nodes() -> tuple[np.ndarray, np.ndarray]:
    x = np.linspace(-12, 12, 481)
    return x, np.exp(-x * x / 2) / np.exp(-x * x / 2).sum()


def _llrs(ebn0_db: float, rate: float, decision: str) -> tuple[np.ndarray, np.ndarray]:
    """The LLRs towards the sent bit, and their chances."""
    if decision not in ("soft", "hard") or not 0 < rate <= 1:
        raise ValueError(f"give soft or hard and a rate up to 1, not {decision!r} and {rate}")
    snr = rate * 10 ** (ebn0_db / 10)
    if decision == "hard":
        logs = special.log_ndtr(np.array([1, -1]) * math.sqrt(2 * snr))
        return logs - logs[::-1], np.exp(logs)
    x, chances = _normal_nodes()
    return 4 * snr + math.sqrt(8 * snr) * x, chances


def _information(ebn0_db: float, rate: float, decision: str) -> tuple[float, float]:
    """The mean and variance of the information density: capacity and dispersion, in bits."""
    llr, chances = _llrs(ebn0_db, rate, decision)
    density = 1 - np.logaddexp(0, -llr) / math.log(2)
    return density @ chances, (density - density @ chances) ** 2 @ chances


def _gallager(rho: ArrayLike, ebn0_db: float, rate: float, decision: str) -> np.ndarray:
    """E0(ρ) in bits. E0(1) is the cutoff rate."""
    (llr, chances), rho = _llrs(ebn0_db, rate, decision), np.asarray(rho)[..., None]
    halves = np.logaddexp(0, -llr / (1 + rho)) - math.log(2)
    return -special.logsumexp(rho * halves, b=chances, axis=-1) / math.log(2)


def capacity_limit(rate: float | Fraction, decision: str = "soft") -> float:
    """The Eb/N0 in dB at which C = 1 - E[log2(1 + exp(-LLR))] equals the rate; NaN at rate 1.

    Below it no code of any length is reliable.

    >>> round(capacity_limit(1 / 2), 2)
    0.19
    """
    return solve(
        lambda db: _information(db, float(rate), decision)[0] - float(rate) - 1e-12, -2, 15
    )


def cutoff_limit(rate: float | Fraction, decision: str = "soft") -> float:
    """The Eb/N0 in dB at which R0 = 1 - log2(1 + Z) equals the rate.

    Near it the union bounds of long codes diverge. It limits no code.
    """
    return solve(
        lambda db: float(_gallager(1, db, float(rate), decision)) - float(rate) - 1e-12, -2, 15
    )


def normal_approximation(
    frame_bits: int, symbols: int, ebn0_db: ArrayLike, decision: str = "soft"
) -> np.ndarray:
    """About the least FER of any code that sends k = `frame_bits` in n = `symbols`.

    FER ≈ Q((nC - k + log2(n)/2) / sqrt(nV)), after Polyanskiy, Poor and Verdú (2010). It is an
    approximation, good from about 100 symbols, and no bound.
    """

    def fer(db: float) -> float:
        capacity, dispersion = _information(db, frame_bits / symbols, decision)
        margin = symbols * capacity - frame_bits + math.log2(symbols) / 2
        return special.ndtr(-margin / math.sqrt(symbols * dispersion + 1e-300))

    return np.vectorize(fer, [float])(ebn0_db)[()]


def ensemble_bound(
    constraint_length: ArrayLike, rate: float | Fraction, ebn0_db: ArrayLike, decision: str = "soft"
) -> np.ndarray:
    """Viterbi's 1967 bound on the mean BER of all time-varying codes of rate R = 1/n.

    BER ≤ min over ρ in (0, 1] of 2^(-K·E0(ρ)/R) / (1 - 2^(ρ - E0(ρ)/R))², and inf below the
    capacity limit. It shows how BER falls with K, and bounds no particular code.
    """
    rho = np.linspace(0.005, 1, 200)

    def ber(length: float, db: float) -> float:
        exponent = _gallager(rho, db, float(rate), decision) / float(rate)
        good = exponent > rho
        values = 2 ** (-length * exponent[good]) / (1 - 2 ** (rho - exponent)[good]) ** 2
        return values.min(initial=np.inf)

    return np.vectorize(ber, [float])(constraint_length, ebn0_db)[()]
