"""Uniform quantisation of LLRs to a few bits."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dfree.kernels.checks import as_frames, check_count, check_no_nan
from dfree.kernels.compiler import kernel
from dfree.kernels.flow import loop
from dfree.kernels.memory import Array
from dfree.kernels.vector import Value, clip

_ROUNDER = 1.5 * 2**23  # adding it leaves a float32's nearest integer in its low bits


@dataclass(frozen=True)
class Quantiser:
    """Turns LLRs into `int8` levels whose thresholds are `step` apart.

    Up to 7 bits the 2^bits levels are ±1, ±3, and so on. 8 bits give -127 to 127.

    >>> Quantiser(3, step=1.0)([-9.0, -0.2, 0.2, 1.5])
    array([-7, -1,  1,  3], dtype=int8)
    """

    bits: int
    step: float

    def __post_init__(self) -> None:
        check_count(self.bits, "a quantiser's bits", 1, 8)
        if not 1e-30 < self.step < 1e30:
            raise ValueError(f"a quantiser's step must be a positive number, not {self.step}")

    @classmethod
    def suited(cls, bits: int, sizes: np.ndarray, log_weights: ArrayLike = 0.0) -> "Quantiser":
        """The quantiser that is best for true LLRs of these sizes, in these proportions.

        It has the least Chernoff parameter, min over s of E[exp(-s·level)], which sets how fast
        errors fall with distance for a decoder that adds levels.
        """
        log_right = log_weights - np.logaddexp(0, -sizes)  # a true LLR knows its own error rate
        top = 2 ** (bits - 1)
        best = (np.inf, 1.0)
        for step in float(sizes.max()) / top * 2.0 ** np.arange(0, -8, -1 / 6):
            level = np.minimum(sizes // step, top - 1) + 0.5
            for s in step * np.array([0.35, 0.5, 0.6, 0.75, 1.0]):
                terms = np.concatenate([log_right - s * level, log_right - sizes + s * level])
                best = min(best, (terms.max() + np.log(np.exp(terms - terms.max()).sum()), step))
        return cls(bits, float(best[1]))

    @property
    def levels(self) -> np.ndarray:
        return (
            np.arange(-127, 128) if self.bits == 8 else np.arange(1 - 2**self.bits, 2**self.bits, 2)
        )

    @property
    def thresholds(self) -> np.ndarray:
        """The LLRs between neighbouring levels."""
        count = len(self.levels) - 1
        return (np.arange(count) - (count - 1) / 2) * self.step

    def __call__(self, llr: ArrayLike) -> np.ndarray:
        values = np.ascontiguousarray(as_frames(llr, "LLRs"), np.float32)
        check_no_nan(values)
        out = np.empty(values.shape, np.int8)
        _quantise_all(self.bits == 8).run(self.settings, values.ravel(), out.ravel())
        return out

    @property
    def settings(self) -> np.ndarray:
        return np.array([1 / self.step, min(2 ** (self.bits - 1) - 1, 127)], np.float32)


def quantise(llr: Value, settings: Array, has_zero: bool) -> Value:
    """The levels of a vector of LLRs, in a traced kernel."""
    scaled, top = llr * settings[0], settings[1]
    if has_zero:
        return (clip(scaled, -top, top) + _ROUNDER).view(np.int32).astype(np.int8)
    below = (clip(scaled - 0.5, -top - 1, top) + _ROUNDER).view(np.int32).astype(np.int8)
    return 2 * below + 1


@kernel
def _quantise_all(has_zero: bool, settings: Array, llr: Array, out: Array) -> None:
    for at in loop(0, llr.size, 16):
        levels = quantise(llr.load_within(at, 16, 0, llr.size), settings, has_zero)
        out.store_within(at, levels, 0, out.size)
