"""Searching for good codes: the largest free distance, then the fewest bit errors term by term."""

import functools
import itertools
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dfree.codec.code import Code, as_code
from dfree.codec.events import is_catastrophic
from dfree.codec.spectrum import Spectrum, spectrum
from dfree.codec.trellis import check_size
from dfree.kernels import limits
from dfree.kernels.checks import check_count
from dfree.kernels.compiler import jit

_TERMS = 12
_SHORT_MESSAGE = 13  # bits; events of such messages bound a candidate's spectrum from below
_MOST_PATTERNS = 200_000


class Found(NamedTuple):
    code: Code
    spectrum: Spectrum

    @property
    def rank(self) -> tuple[int, ...]:
        return (-self.spectrum.free_distance, *self.spectrum.bit_errors)


def search_codes(
    constraint_length: int, rate: str | Fraction = "1/2", best: int = 5
) -> list[Found]:
    """The best feedforward codes of rate 1/n, from every candidate, best first.

    Catastrophic codes are dropped, and so are a code's reorderings, shifts and time reversal.

    >>> search_codes(5)[0].code
    Code('23,35:zero')
    """
    length, best = check_count(constraint_length, "K", 2, 14), check_count(best, "best", 1, 1000)
    fraction = _fraction(rate)
    if fraction.numerator != 1 or not 1 < fraction.denominator <= limits.OUTPUTS:
        raise ValueError(
            f"generators are searched at rate 1/n, not {rate};"
            f" to puncture a code instead, name it, as in k{length}"
        )
    outputs = fraction.denominator
    # Delaying one output changes no distance, so every generator may tap the current input.
    generators = np.arange(1 << length - 1, 1 << length)
    if (count := math.comb(len(generators) + outputs - 1, outputs)) > limits.SEARCH_CANDIDATES:
        raise ValueError(
            f"K={length} at rate {rate} has {count:.1e} candidates;"
            f" the limit is {limits.SEARCH_CANDIDATES:.0e}"
        )
    weights, ones = _short_events(generators, length)
    heller = min(2 ** (i - 1) * (length + i - 1) * outputs // (2**i - 1) for i in range(1, 12))
    leaders: list[Found] = []
    for distance in range(heller, 0, -1):
        for optimistic, picks in _candidates(weights, ones, outputs, distance):
            if len(leaders) == best and optimistic > leaders[-1].rank[: len(optimistic)]:
                return leaders
            row = tuple(generators[picks].tolist())
            if _is_canonical(row, length) and functools.reduce(_gcd, map(_without_delay, row)) == 1:
                leaders = _ranked(
                    [*leaders, _evaluate(as_code(",".join(f"{g:o}" for g in row)))], best
                )
        if len(leaders) == best and leaders[-1].spectrum.free_distance >= distance:
            break
    return leaders


def search_puncturing(mother: Code | str, rate: str | Fraction, best: int = 5) -> list[Found]:
    """The best patterns of the shortest period that take a mother code to `rate`, best first.

    Catastrophic patterns are dropped, and so are rotations by whole steps.

    >>> search_puncturing("k7", "2/3")[0].spectrum.free_distance
    6
    """
    mother, fraction, best = as_code(mother), _fraction(rate), check_count(best, "best", 1, 1000)
    check_size(mother)
    if 0 in mother.puncture or not mother.rate < fraction < 1:
        raise ValueError(
            f"puncturing takes an unpunctured code to a higher rate below 1,"
            f" not {mother.short} to {rate}"
        )
    steps = math.lcm(fraction.numerator, mother.inputs) // mother.inputs
    size, sent = steps * mother.outputs, int(steps * mother.inputs / fraction)
    if (
        size > 64
        or math.comb(size, sent) * mother.states > _MOST_PATTERNS * 256
        or math.comb(size, sent) > _MOST_PATTERNS
    ):
        raise ValueError(
            f"rate {rate} has too many patterns to try on {mother.short}; choose a shorter period"
        )
    patterns = (
        tuple(int(i in kept) for i in range(size))
        for kept in itertools.combinations(range(size), sent)
    )
    turns = range(0, size, mother.outputs)
    codes = (mother.replace(puncture=p) for p in patterns if all(p >= p[i:] + p[:i] for i in turns))
    return _ranked((_evaluate(code) for code in codes if not is_catastrophic(code)), best)


def _fraction(rate: str | Fraction) -> Fraction:
    try:
        return Fraction(rate).limit_denominator(1000)
    except (ValueError, ZeroDivisionError, OverflowError):
        raise ValueError(f"a rate is a fraction such as 1/2, not {rate!r}") from None


def _evaluate(code: Code) -> Found:
    return Found(code, spectrum(code, _TERMS))


def _ranked(found: Iterable[Found], best: int) -> list[Found]:
    return sorted(found, key=lambda x: x.rank)[:best]


def _without_delay(generator: int) -> int:
    return generator // (generator & -generator)


def _is_canonical(row: tuple[int, ...], length: int) -> bool:
    """Whether the row uses all its cells, and comes no later than its time reversal."""
    mirrored = (int(f"{_without_delay(g):b}"[::-1].ljust(length, "0"), 2) for g in row)
    return any(g & 1 for g in row) and row <= tuple(sorted(mirrored))


def _gcd(a: int, b: int) -> int:
    """Of binary polynomials. A code is catastrophic if its generators share a factor."""
    while b:
        a, b = (b, a) if a < b else (a ^ b << a.bit_length() - b.bit_length(), b)
    return a


def _short_events(generators: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Each generator's output weight for each short message that makes one event, and its ones."""
    messages = np.array(
        [m for m in range(1, 1 << _SHORT_MESSAGE, 2) if "0" * (length - 1) not in f"{m:b}"],
        np.uint32,
    )
    product = np.zeros((len(generators), len(messages)), np.uint32)
    for delay in range(length):
        product ^= (generators[:, None] >> delay & 1).astype(np.uint32) * (messages << delay)
    return np.bitwise_count(product), np.bitwise_count(messages)


def _candidates(
    weights: np.ndarray, ones: np.ndarray, outputs: int, distance: int
) -> Iterable[tuple[tuple[int, ...], np.ndarray]]:
    """The rows whose lightest short event weighs `distance`, from the most hopeful rank on."""
    found = np.empty((1 << 16, outputs + 2), np.int64)
    while (count := _sieve(weights, ones, distance, found)) > len(found):
        found = np.empty((count, outputs + 2), np.int64)
    for row in found[np.lexsort((found[:count, 1], found[:count, 0]))]:
        yield (-distance, int(row[0]), int(row[1])), row[2:]


@jit
def _sieve(weights: np.ndarray, ones: np.ndarray, distance: int, found: np.ndarray) -> int:
    outputs = found.shape[1] - 2
    picks, count = np.zeros(outputs, np.int64), 0
    while True:
        at_distance = beyond = 0
        for message in range(len(ones)):
            weight = 0
            for pick in picks:
                weight += weights[pick, message]
            if weight < distance:
                at_distance = 0
                break
            at_distance += ones[message] * (weight == distance)
            beyond += ones[message] * (weight == distance + 1)
        if at_distance and count < len(found):
            found[count, 0], found[count, 1] = at_distance, beyond
            for i in range(outputs):
                found[count, 2 + i] = picks[i]
        count += at_distance > 0
        place = outputs - 1  # on to the next row of picks that never fall
        while picks[place] == len(weights) - 1:
            place -= 1
            if place < 0:
                return count
        value = picks[place] + 1
        for i in range(place, outputs):
            picks[i] = value
