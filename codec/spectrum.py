"""Distance spectra: how many error events there are of each weight."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from dfree.codec.code import Code, as_code
from dfree.codec.events import event_graph
from dfree.kernels import limits
from dfree.kernels.checks import check_count
from dfree.kernels.compiler import jit


class Spectrum(NamedTuple):
    """Term i is for distance `free_distance + i`. Punctured terms sum over the starting phases."""

    free_distance: int
    events: list[int]
    bit_errors: list[int]


def spectrum(code: Code | str, terms: int = 10) -> Spectrum:
    """The first terms of the distance spectrum, as exact integers of any size.

    >>> spectrum("7,5", 4)
    Spectrum(free_distance=5, events=[1, 2, 4, 8], bit_errors=[1, 4, 12, 32])
    """
    terms = check_count(terms, "terms", 1, limits.SPECTRUM_TERMS)
    counter, distance = _Counter(as_code(code)), 0
    while not (first := counter.advance(1))[0, 0]:
        distance += 1
    exact = np.concatenate([first, counter.advance(terms - 1)])
    if not exact.max() < 2**53:
        exact = _by_remainders(counter, distance + terms)
    events, bit_errors = ([int(count) for count in column] for column in exact[-terms:].T)
    return Spectrum(distance, events, bit_errors)


def _by_remainders(counter: "_Counter", distances: int) -> np.ndarray:
    """Counts too large for floats, from their remainders by several coprime numbers."""
    counter.restart()
    bits = counter.advance_in_logs(distances).max() / math.log(2) + 2
    counts, product, candidates = np.zeros((distances, 2), object), 1, itertools.count(2**48, -1)
    while product.bit_length() < bits:
        modulus = next(m for m in candidates if math.gcd(m, product) == 1)
        counter.restart()
        rest = counter.advance(distances, modulus).astype(np.int64).astype(object)
        counts += (rest - counts) * pow(product, -1, modulus) % modulus * product
        product *= modulus
    return counts


_STAGE = 48  # distances between rescalings: even, and short enough that no count overflows


class Series(NamedTuple):
    """The whole spectrum: many terms, and a proven limit on the growth of all the rest."""

    distances: np.ndarray
    log_counts: np.ndarray  # (term, 2): of events and of bit errors
    lag: int  # an even number of distances
    log_growth: float  # no later count exceeds the one `lag` before it by more than this factor
    last_lag: np.ndarray  # which terms lie in the last `lag` distances counted


@functools.lru_cache(64)
def whole_series(code: Code) -> Series:
    """The counts obey a linear recurrence with no negative coefficient. So if its state grows by
    at most some factor over `lag` distances, it does so for ever after."""
    counter = _Counter(code)
    log_counts = counter.advance_in_logs(38 * _STAGE)
    gaps = np.diff(np.flatnonzero(np.isfinite(log_counts[:, 0])))
    lag = math.lcm(_STAGE, math.gcd(*gaps.tolist()) or 1)
    before = counter.log_window()
    log_counts = np.concatenate([log_counts, counter.advance_in_logs(lag)])
    after = counter.log_window()
    growth = np.max(after[after > -np.inf] - before[after > -np.inf], initial=-np.inf)
    distances = np.flatnonzero(log_counts[:, 0] > -np.inf)
    return Series(distances, log_counts[distances], lag, growth, distances >= len(log_counts) - lag)


class _Counter:
    """Counts the paths to each node, and their message ones, one distance after another."""

    def __init__(self, code: Code) -> None:
        self.edges, nodes = event_graph(code)
        self.recent = np.zeros((code.outputs + 1, nodes, 2))  # a ring, by distance
        self.restart()

    def restart(self) -> None:
        self.recent[:], self.distance, self.log_scale = 0, 0, 0.0

    def advance(self, distances: int, modulus: float = 0) -> np.ndarray:
        counts = np.empty((distances, 2))
        _count(*self.edges, self.recent, self.distance, float(modulus), counts)
        self.distance += distances
        return counts

    def advance_in_logs(self, distances: int) -> np.ndarray:
        """The logarithms of counts that may pass the range of floats."""
        logs = []
        for done in range(0, distances, _STAGE):
            logs.append(self._log(self.advance(min(_STAGE, distances - done))))
            largest = max(self.recent.max(), 1.0)
            self.recent /= largest
            self.log_scale += math.log(largest)
        return np.concatenate(logs)

    def log_window(self) -> np.ndarray:
        return self._log(np.roll(self.recent, -self.distance, axis=0))

    def _log(self, counts: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(counts) + self.log_scale


@jit
def _count(
    source: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    ones: np.ndarray,
    recent: np.ndarray,
    first: int,
    modulus: float,
    counts: np.ndarray,
) -> None:
    for i in range(len(counts)):
        now = (first + i) % len(recent)
        for node in range(recent.shape[1]):
            recent[now, node, 0] = recent[now, node, 1] = 0
        recent[now, 0, 0] = first + i == 0
        for edge in range(len(source)):
            before, start, end = now - weight[edge], source[edge], target[edge]
            paths = recent[before, start, 0]
            recent[now, end, 0] += paths
            recent[now, end, 1] += recent[before, start, 1] + ones[edge] * paths
            if modulus:
                recent[now, end, 0] %= modulus
                recent[now, end, 1] %= modulus
        counts[i, 0], counts[i, 1] = recent[now, -1, 0], recent[now, -1, 1]
