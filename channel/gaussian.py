"""Channels with Gaussian noise, with and without fading. They return `float32` LLRs."""

import functools
import math
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dfree.channel.base import Channel
from dfree.channel.draws import BLOCK, LANES, Draws, Purpose, blocks, half_turn, store_all
from dfree.channel.modulation import Modulation
from dfree.channel.quantiser import Quantiser, quantise
from dfree.kernels.checks import check_count
from dfree.kernels.compiler import kernel
from dfree.kernels.functions import sine_cosine
from dfree.kernels.memory import Array
from dfree.kernels.vector import Value, call

_NO_GAINS, _NO_SETTINGS = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
_MOST_DB = 200


@dataclass(frozen=True)
class Gaussian(Channel):
    """y = gain · x + noise, with Es/N0 for each modulation symbol and the gain known."""

    esn0_db: float
    _: KW_ONLY
    modulation: str = "bpsk"
    max_log: bool = False

    def __post_init__(self) -> None:
        if np.ndim(self.esn0_db) or not abs(self.esn0_db) <= _MOST_DB:
            raise ValueError(f"Es/N0 must be one number within ±{_MOST_DB} dB, not {self.esn0_db}")
        _modulation(self.modulation)

    @property
    def snr(self) -> float:
        return 10 ** (self.esn0_db / 10)

    @property
    def memoryless(self) -> bool:
        return self.modulation == "bpsk"

    def laplace(self, s: ArrayLike) -> np.ndarray:
        """E[exp(-s · |gain|² · Es/N0)], from which error rates and bounds follow."""
        return np.exp(-np.asarray(s) * self.snr)

    def gains(self, draws: Draws, frames: int, symbols: int) -> np.ndarray:
        """|gain| for each symbol. With the gain known, its phase changes nothing."""
        return _NO_GAINS

    def send(
        self, rows: np.ndarray, draws: Draws, quantiser: Quantiser | None = None
    ) -> np.ndarray:
        modulation = _modulation(self.modulation)
        gains = self.gains(draws, len(rows), -(-rows.shape[1] // modulation.bits))
        levels = ("with zero" if quantiser.bits == 8 else "odd") if quantiser else None
        variant = _Variant(modulation, self.max_log, gains is not _NO_GAINS, levels)
        out = np.empty(rows.shape, np.int8 if quantiser else np.float32)
        settings = quantiser.settings if quantiser else _NO_SETTINGS
        _transmit(variant).run(*draws, np.float32(self.snr), settings, gains, rows, out)
        return out

    def error_rate(self) -> float:
        """The exact uncoded bit error rate of nearest-point decisions."""
        part = _modulation(self.modulation).parts[0]
        count = len(part.points)
        gray = np.arange(count) ^ np.arange(count) >> 1
        wrong = np.bitwise_count(gray[:, None] ^ gray) / len(part.bits)
        if self.modulation == "8psk":
            # Each boundary, crossed in either direction, changes the mean count of wrong bits.
            rise = np.diff([np.mean(wrong[range(8), np.roll(range(8), i)]) for i in range(5)])
            angles = (2 * np.arange(4) + 1) * np.pi / 8
            return sum(
                2 * r * self._beyond(a, np.sin(a) ** 2) for r, a in zip(rise, angles, strict=True)
            )
        spacing = np.abs(part.points).min()
        rises = (np.sum(wrong.diagonal(i + 1) - wrong.diagonal(i)[:-1]) for i in range(count - 1))
        crossing = (self._beyond(np.pi / 2, ((2 * i + 1) * spacing) ** 2) for i in range(count - 1))
        return float(sum(4 / count * r * c for r, c in zip(rises, crossing, strict=True)))

    def _beyond(self, angle: float, distance_squared: float) -> float:
        """Craig's integral: the chance that noise turns a point by more than `angle`, one way."""
        theta, weights = craig_nodes()
        stretch = (np.pi - angle) / (np.pi / 2)
        values = self.laplace(distance_squared / np.sin(theta * stretch) ** 2)
        return float(values @ weights * stretch / 2)


@functools.cache
def craig_nodes() -> tuple[np.ndarray, np.ndarray]:
    """Angles and weights for (1/π) ∫ f(θ) dθ from 0 to π/2."""
    x, weights = np.polynomial.legendre.leggauss(128)
    return (x + 1) * np.pi / 4, weights / 4


@dataclass(frozen=True)
class AWGN(Gaussian):
    """Additive white Gaussian noise. With BPSK the LLR is 4 · Es/N0 · y, for y = ±1 + noise.

    >>> AWGN(esn0_db=20.0)([0, 1, 1], rng=1) > 0
    array([ True, False, False])
    """

    def quantiser(self, bits: int) -> Quantiser:
        if not self.memoryless:
            return super().quantiser(bits)
        mean, deviation = 4 * self.snr, math.sqrt(8 * self.snr)
        sizes = (np.arange(1024) + 0.5) / 1024 * (mean + 5 * deviation)
        log_density = -((sizes - mean) ** 2) / (2 * deviation**2) + np.logaddexp(0, -sizes)
        return Quantiser.suited(bits, sizes, log_density)


@dataclass(frozen=True)
class Rice(Gaussian):
    """Fading of unit mean power, `k` times as much of it direct as scattered (not in dB).

    The gain holds for `block` symbols, and each frame draws its own.
    """

    k: float = 1.0
    block: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.block, "block", 1)
        if not 0 <= self.k <= 1e20:
            raise ValueError(f"the Rice factor k is a ratio of powers, 0 to 1e20, not {self.k}")

    @property
    def memoryless(self) -> bool:
        return super().memoryless and self.block == 1

    def laplace(self, s: ArrayLike) -> np.ndarray:
        x = np.asarray(s) * self.snr / (1 + self.k)
        return np.exp(-self.k * x / (1 + x)) / (1 + x)

    def gains(self, draws: Draws, frames: int, symbols: int) -> np.ndarray:
        gains = np.empty((frames, -(-symbols // self.block)), np.float32)
        _fade(self.k > 0).run(*draws, np.float32(self.k), gains)
        return gains if self.block == 1 else gains.repeat(min(self.block, symbols), axis=1)


class Rayleigh(Rice):
    """Fading of unit mean power with no direct path. The gain holds for `block` symbols."""

    def __init__(
        self, esn0_db: float, block: int = 1, *, modulation: str = "bpsk", max_log: bool = False
    ) -> None:
        super().__init__(esn0_db, 0.0, block, modulation=modulation, max_log=max_log)


_modulation = functools.cache(Modulation)


class _Variant(NamedTuple):
    modulation: Modulation
    max_log: bool
    fading: bool
    levels: str | None


@kernel
def _fade(direct: bool, key: Value, first: Value, k: Value, out: Array) -> None:
    for block, offset in blocks(key, first, out, BLOCK):
        # The phase of the scattered part against the direct one.
        phases = block.words(Purpose.PHASE) if direct else []
        powers = block.exponentials(Purpose.STATE, block.words(Purpose.STATE))
        for i, phase in enumerate(phases):
            cross = call("sqrt", powers[i] * (4 * k)) * sine_cosine(half_turn(phase))[0]
            powers[i] = abs(powers[i] + k + cross) * (1 / (1 + k))
        store_all(out, offset, [call("sqrt", power) for power in powers])


@kernel
def _transmit(
    variant: _Variant,
    key: Value,
    first: Value,
    snr: Value,
    settings: Array,
    gains: Array,
    coded: Array,
    out: Array,
) -> None:
    modulation, root = variant.modulation, call("sqrt", snr)
    span, vectors = LANES * modulation.bits, 4 // modulation.axes
    for block, offset in blocks(key, first, out, vectors * span):
        row, llrs = block.frame - first, []
        # Zeros pad a frame's last symbol. With one bit a symbol, reading on does no harm.
        end = coded.size if modulation.bits == 1 else coded.offset((row + 1, 0))
        serial = [coded.load_within(offset + i * span, span, 0, end) for i in range(vectors)]
        amplitudes = [root] * vectors
        for i in range(vectors * variant.fading):
            place = gains.offset((row, (block.number * vectors + i) * LANES))
            amplitudes[i] = root * gains.load_within(place, LANES, 0, gains.size)
        noise = iter(block.normals(Purpose.NOISE))
        for bits, amplitude in zip(serial, amplitudes, strict=True):
            received = [
                call("fmuladd", x, amplitude, next(noise)) for x in modulation.map_vector(bits)
            ]
            llrs += modulation.demap_vector(
                received, 2 * amplitude, amplitude * amplitude, variant.max_log
            )
        if variant.levels:
            llrs = [quantise(llr, settings, variant.levels == "with zero") for llr in llrs]
        store_all(out, offset, llrs)
