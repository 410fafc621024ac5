"""Telling a code from noise, and finding how it lies in the symbols.

A window's *misfit* is the share of its total size that the best path contradicts. Noise has a
misfit too, the smaller the higher the rate, so every threshold is measured on the code itself.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dfree.codec.code import Code
from dfree.codec.monitor import BLOCK, COUNT, POWER, SIZE, WRONG_SIZE
from dfree.codec.searcher import ANY, Span, searcher_for

_CHECKS = 512  # redundant symbols in a window
_FEWEST_CHECKS = 100
LOCK, _HOLD = 6.5, 2.5  # standard deviations below the misfit of noise, to lock and to stay locked


class Alignment(NamedTuple):
    """How received symbols become the code's. Pairs of I and Q start at even symbols."""

    offset: int  # a puncturing period starts at this symbol
    inverted: bool
    swapped: bool = False  # I and Q
    conjugated: bool = False  # Q is negated, after any swap

    def rotate(self, symbols: np.ndarray) -> np.ndarray:
        """Undo the swap and the conjugation on whole pairs."""
        if not (self.swapped or self.conjugated):
            return symbols
        turned = np.empty_like(symbols)
        turned[..., ::2], q = symbols[..., self.swapped :: 2], symbols[..., 1 - self.swapped :: 2]
        if self.conjugated:
            q = -(np.maximum(q, -np.iinfo(q.dtype).max) if q.dtype.kind == "i" else q)
        turned[..., 1::2] = q
        return turned

    def __str__(self) -> str:
        turn = 90 * (self.swapped and self.conjugated) + 180 * self.inverted
        words = ["I and Q swapped"] * (self.swapped and not self.conjugated)
        words += ["Q negated"] * (self.conjugated and not self.swapped)
        words += ["inverted"] if turn == 180 else [f"rotated {turn}°"] * bool(turn)
        return ", ".join([f"offset {self.offset}", *words])


def as_real(symbols: ArrayLike) -> tuple[np.ndarray, bool]:
    """Complex symbols as I, Q, I, Q and so on, and whether they were complex."""
    values = np.asarray(symbols)
    if values.dtype.kind != "c":
        return values, False
    return np.ascontiguousarray(values).view(values.real.dtype), True


def inverse(code: Code) -> Code:
    """The code that reads each symbol with the other sign."""
    return code.replace(inverted=tuple(not flag for flag in code.inverted))


def is_transparent(code: Code) -> bool:
    """Whether negated symbols decode, without complaint, to the negated message."""
    _, label = code.registers.open_loop().step(code.states - 1, 2**code.inputs - 1)
    return label == 2**code.outputs - 1 and all(loop.bit_count() % 2 for loop in code.feedback)


class Detector:
    def __init__(self, code: Code, qpsk: bool = False) -> None:
        if code.rate == 1:
            raise ValueError(f"{code.short} has no redundancy to synchronise on")
        self.code, self.searcher, self.period = (
            code,
            searcher_for(code, 128, True),
            code.sent(code.period),
        )
        self.window = BLOCK * math.ceil(
            max(_CHECKS / (1 - float(code.rate)), 8 * self.period) / BLOCK
        )
        self.shortest = math.ceil(_FEWEST_CHECKS / (1 - code.rate)) + 2 * self.period
        turns = list(itertools.product([False, True], repeat=2))[: 4 if qpsk else 1]
        self.alignments = [
            Alignment(offset, inverted, *turn)
            for turn in turns
            for inverted in (False, True)
            for offset in range(self.period)
        ]

    def misfits(self, windows: np.ndarray) -> np.ndarray:
        """(window, alignment) for rows of `levels`. Offsets count from each row's start."""
        length = (windows.shape[1] // self.period - 1) * self.period
        turned = functools.cache(lambda a: a.rotate(windows) * np.int8(1 - 2 * a.inverted))
        rows = [
            turned(a._replace(offset=0))[:, a.offset : a.offset + length] for a in self.alignments
        ]
        return self._misfit(np.stack(rows, axis=1).reshape(-1, length)).reshape(len(windows), -1)

    def _misfit(self, rows: np.ndarray) -> np.ndarray:
        steps = rows.shape[1] // self.period * self.code.period
        rows = np.ascontiguousarray(rows[:, : self.code.sent(steps)])
        bits, cost = np.empty((len(rows), 0), np.uint8), np.empty((len(rows), 1))
        self.searcher.search(rows, Span(steps, steps), bits, ANY, ANY, metrics=cost)
        size, total = np.abs(rows).sum(axis=1, dtype=np.int32), rows.sum(axis=1, dtype=np.int32)
        return np.where(size, (cost[:, 0] + (size - total) / 2) / np.maximum(size, 1), 1)

    def find(self, windows: np.ndarray) -> tuple[int, Alignment] | None:
        """The first row of `levels` that holds the code beyond doubt, and how."""
        misfits, sizes = self.misfits(windows), np.abs(windows).astype(float)
        count = windows.shape[1]
        noise = self.noise_misfit(count, sizes.sum(axis=1), np.einsum("ij,ij->i", sizes, sizes))
        for row in np.flatnonzero(misfits.min(axis=1) < noise * (1 - 5 * self.spread(count))):
            if self.certainty(windows[row], misfits[row]) > LOCK:
                return int(row), self.alignments[misfits[row].argmin()]
        return None

    def certainty(self, window: np.ndarray, misfits: np.ndarray) -> float:
        """How many standard deviations the best alignment lies below noise that looks the same.

        It must also stand out from the other offsets, which a constant does not.
        """
        best = int(misfits.argmin())
        alignment = self.alignments[best]
        turned = alignment.rotate(_lookalikes(window[: len(window) // 2 * 2]))
        shuffled = self._misfit(turned[:, alignment.offset :] * np.int8(1 - 2 * alignment.inverted))
        deviation = max(shuffled.std(), self.spread(len(window)) * shuffled.mean(), 1e-9)
        others = np.sort(misfits[best - alignment.offset :][: self.period])[self.period // 2]
        return min(shuffled.mean() - misfits.min(), 1.5 * (others - misfits.min())) / deviation

    @functools.cached_property
    def _noise(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The misfit of noise against how even its sizes are, and its relative spread."""
        rng = np.random.default_rng(0)
        x = rng.standard_normal((16, self.window))
        sizes = [
            abs(x) ** 3,
            x * x,
            abs(x) ** 1.4,
            abs(x),
            *(abs(1 + s * x) for s in (0.7, 0.5, 0.3, 0.15, 0)),
        ]
        rows = np.array([levels(size * rng.choice([-1, 1], x.shape)) for size in sizes])
        misfit = self._misfit(rows.reshape(-1, self.window)).reshape(len(sizes), -1)
        evenness = np.abs(rows).mean(axis=(1, 2)) ** 2 / (rows**2.0).mean(axis=(1, 2))
        mean = misfit.mean(axis=1)
        return np.append(0, evenness), np.append(0, mean), (misfit[2:] / mean[2:, None])[:4].std()

    def noise_misfit(
        self, count: int | np.ndarray, size: np.ndarray, power: np.ndarray
    ) -> np.ndarray:
        return np.interp(size * size / np.maximum(count * power, 1e-300), *self._noise[:2])

    def spread(self, count: int) -> float:
        return self._noise[2] * math.sqrt(self.window / count)

    def noisy_windows(self, sums: np.ndarray) -> np.ndarray:
        """Those of a monitor's blocks from which a whole window looks like noise."""
        blocks, totals = (
            self.window // BLOCK,
            np.cumsum(np.concatenate([0 * sums[:1], sums]), axis=0),
        )
        return np.flatnonzero(self.excess(totals[blocks:] - totals[:-blocks]) > 0)

    def excess(self, sums: np.ndarray) -> np.ndarray:
        """For rows of a monitor's sums, a number that is positive where they look like noise."""
        noise = self.noise_misfit(sums[..., COUNT], sums[..., SIZE], sums[..., POWER])
        limit = sums[..., SIZE] * noise * (1 - _HOLD * self._noise[2])
        return np.where(limit > 0, sums[..., WRONG_SIZE] / np.maximum(limit, 1e-300) - 1, 1)


def _lookalikes(window: np.ndarray) -> np.ndarray:
    """Reorderings of the values with about the same spectrum, so that a tone stays a tone."""
    spectrum = np.fft.rfft(window)
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random((32, len(spectrum))))
    rows = np.empty((32, len(window)), np.int8)
    np.put_along_axis(
        rows, np.fft.irfft(spectrum * phases).argsort(axis=1), np.sort(window), axis=1
    )
    return rows


def levels(windows: np.ndarray) -> np.ndarray:
    """Each row as `int8` of a standard size, so that the input's scale does not matter."""
    values = np.clip(windows.astype(np.float64), -1e300, 1e300)
    typical = np.quantile(np.abs(values[..., ::7]), 0.9, axis=-1, keepdims=True, method="higher")
    typical = np.where(typical, typical, np.abs(values).max(axis=-1, keepdims=True) + 1e-300)
    return np.rint(np.clip(values, -2 * typical, 2 * typical) / typical * 63).astype(np.int8)
