"""What all channels have in common."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dfree.channel.draws import Draws
from dfree.channel.quantiser import Quantiser
from dfree.kernels.checks import as_bits, rows_of


class Channel:
    """Call a channel on coded bits, (..., N) -> (..., N). `rng` is as numpy takes it."""

    hard: ClassVar[bool] = False  # it returns bits, not LLRs

    def __call__(self, coded: ArrayLike, rng: Any = None) -> np.ndarray:
        bits = as_bits(coded, "coded bits")
        rows = bits.reshape(1, -1) if self.memoryless else rows_of(bits)
        return self.send(rows, Draws.of(rng)).reshape(bits.shape)

    @property
    def memoryless(self) -> bool:
        """Whether every bit meets the same symmetric channel, independently of the others."""
        return True

    def send(
        self, rows: np.ndarray, draws: Draws, quantiser: Quantiser | None = None
    ) -> np.ndarray:
        """Pass frames of checked bits through, each with its own random numbers."""
        raise NotImplementedError

    def quantiser(self, bits: int) -> Quantiser:
        """A quantiser whose step suits the LLRs of this channel."""
        draws = Draws(0)
        sizes = np.abs(self.send(draws.bits(256, 240), draws)).ravel()
        sizes = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)]).astype(float)
        if not sizes.size:  # only known bits and erasures: any step will do
            return Quantiser(bits, 1.0)
        # The few small LLRs matter most, so they are kept more densely than the rest.
        cuts = np.unique(np.geomspace(1, len(sizes) + 1, 300).astype(int)) - 1
        return Quantiser.suited(bits, sizes[(cuts[:-1] + cuts[1:]) // 2], np.log(np.diff(cuts)))

    def error_rate(self) -> float:
        """The bit error rate without a code: NaN if no formula gives it."""
        return np.nan


def check_probability(value: float, name: str) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} is a probability, from 0 to 1, not {value}")
