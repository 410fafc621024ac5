"""Gray-mapped constellations of unit mean energy, and the LLRs of their bits."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dfree.kernels.checks import as_bits, check_no_nan, rows_of
from dfree.kernels.compiler import kernel
from dfree.kernels.flow import loop
from dfree.kernels.functions import log_add
from dfree.kernels.memory import Array
from dfree.kernels.shuffles import gather
from dfree.kernels.vector import Value, cast, maximum, select, shuffle, tree

MODULATIONS = {"bpsk": 1, "qpsk": 2, "8psk": 3, "16qam": 4, "64qam": 6, "256qam": 8}


class Part(NamedTuple):
    """Bits that can be demapped alone: those of one axis of a QAM, or all those of 8-PSK."""

    bits: range
    axes: tuple[int, ...]
    points: np.ndarray  # (label, axis); a label's top bit is the first


@dataclass(frozen=True)
class Modulation:
    """A constellation by name. A QAM symbol's first bits choose I and the rest Q.

    >>> (Modulation("qpsk").map([0, 1]) * 2**0.5).round()
    array([1.-1.j], dtype=complex64)
    """

    name: str = "bpsk"

    def __post_init__(self) -> None:
        if self.name not in MODULATIONS:
            raise ValueError(f"{self.name!r} is no modulation; use {', '.join(MODULATIONS)}")

    @property
    def bits(self) -> int:
        return MODULATIONS[self.name]

    @property
    def axes(self) -> int:
        return min(self.bits, 2)

    @functools.cached_property
    def parts(self) -> list[Part]:
        bits = 3 if self.name == "8psk" else self.bits // self.axes
        place = np.arange(1 << bits)
        by_label = np.argsort(place ^ place >> 1)
        if self.name == "8psk":
            angle = by_label * np.pi / 4
            return [Part(range(3), (0, 1), np.stack([np.cos(angle), np.sin(angle)], axis=1))]
        level = (1 << bits) - 1 - 2.0 * by_label
        points = level[:, None] / np.sqrt(self.axes * np.mean(level**2))
        return [Part(range(i * bits, (i + 1) * bits), (i,), points) for i in range(self.axes)]

    @property
    def points(self) -> np.ndarray:
        """The complex point of each label. A label's top bit is the first to be sent."""
        labels, points = np.arange(1 << self.bits), np.zeros((1 << self.bits, 2))
        for part in self.parts:
            points[:, part.axes] = part.points[
                (labels >> self.bits - part.bits.stop) % len(part.points)
            ]
        return points @ [1, 1j]

    def map(self, bits: ArrayLike) -> np.ndarray:
        """Symbols for bits, (..., N) -> (..., ceil(N / bits)) `complex64`. Zeros pad the last."""
        given = as_bits(bits)
        count = -(-given.shape[-1] // self.bits)
        padded = np.zeros((*given.shape[:-1], count * self.bits), np.uint8)
        padded[..., : given.shape[-1]] = given
        labels = padded[..., :: self.bits].copy()
        for i in range(1, self.bits):
            labels += labels + padded[..., i :: self.bits]
        return self.points.astype(np.complex64).take(labels)

    def demap(
        self, symbols: ArrayLike, esn0_db: float, gain: ArrayLike = 1.0, max_log: bool = False
    ) -> np.ndarray:
        """The `float32` LLRs of received symbols, (..., M) -> (..., M · bits).

        LLR = log Σ exp(-|y - gain·x|² / N0) over the points x whose bit is 0, less the same over
        those whose bit is 1. With `max_log` each sum keeps only its largest term.
        """
        received, gains = np.atleast_1d(symbols), np.asarray(gain)
        matched = np.ascontiguousarray(received * gains.conj(), np.complex64)
        check_no_nan(np.abs(matched), "symbols and gains")
        power = np.ascontiguousarray(np.broadcast_to(abs(gains) ** 2, matched.shape), np.float32)
        llr = np.empty((*matched.shape[:-1], matched.shape[-1] * self.bits), np.float32)
        snr = np.float32(10 ** (esn0_db / 10))
        _demap_all((self, max_log)).run(
            snr, matched.ravel().view(np.float32), power.ravel(), rows_of(llr)
        )
        return llr

    def map_vector(self, serial: Value) -> list[Value]:
        """In a traced kernel: each axis of the symbols that a vector of serial bits makes."""
        bits = [
            shuffle(serial, None, range(i, serial.lanes, self.bits)) != 0 for i in range(self.bits)
        ]
        axes = []
        for part in self.parts:
            for column in part.points.T:
                values = [cast(x, np.float32) for x in column]
                for bit in reversed(part.bits):
                    pairs = zip(values[::2], values[1::2], strict=True)
                    values = [select(bits[bit], one, zero) for zero, one in pairs]
                axes += values
        return axes

    def demap_vector(
        self, axes: list[Value], weight: Value, power: Value, max_log: bool
    ) -> list[Value]:
        """Traced: serial LLRs from weight·axes = 2·conj(gain)·y / N0 and |gain|² / N0."""
        combine, planes = maximum if max_log else log_add, []
        for part in self.parts:
            if len(part.points) == 2:
                planes.append(axes[part.axes[0]] * (weight * (2 * part.points[0, 0])))
                continue
            scores = []
            for point in part.points:
                terms = (axes[axis] * weight * x for axis, x in zip(part.axes, point, strict=True))
                scores.append(sum(terms, start=power * -(point @ point)))
            for shift in reversed(range(len(part.bits))):
                zero, one = (
                    [s for i, s in enumerate(scores) if i >> shift & 1 == b] for b in (0, 1)
                )
                planes.append(tree(combine, zero) - tree(combine, one))
        lanes = planes[0].lanes
        picks = [divmod(i, self.bits)[::-1] for i in range(lanes * self.bits)]
        return [gather(planes, picks[i : i + lanes]) for i in range(0, len(picks), lanes)]


@kernel
def _demap_all(
    variant: tuple[Modulation, bool], snr: Value, matched: Array, power: Array, llr: Array
) -> None:
    modulation, max_log = variant
    for at in loop(0, power.size, 16):
        pairs = matched.load_within(2 * at, 32, 0, matched.size)
        axes = [shuffle(pairs, None, range(i, 32, 2)) for i in range(2)]
        vectors = modulation.demap_vector(
            axes, 2 * snr, power.load_within(at, 16, 0, power.size) * snr, max_log
        )
        for i, vector in enumerate(vectors):
            llr.store_within(at * modulation.bits + 16 * i, vector, 0, llr.size)
