"""Finding out which code a recording holds."""

import functools
import itertools

import numpy as np
from numpy.typing import ArrayLike

from dfree.codec.code import Code, as_code
from dfree.codec.encoder import one_dimensional
from dfree.codec.lock import LOCK, Detector, as_real, levels
from dfree.codec.names import NAMES, STANDARDS
from dfree.kernels.checks import as_soft, check_no_nan

_FINALISTS = 6
_FIRST_GAP, _WIDEST_GAP = 8192, 1 << 20


def identify(received: ArrayLike, qpsk: bool = False) -> Code | None:
    """The code in some LLRs, or None. It tries the standards' codes and `k3` to `k9`, at each rate,
    with their outputs in any order and inversion."""
    values, paired = as_real(received)
    values = one_dimensional(as_soft(values))
    check_no_nan(values)
    return Identifier(qpsk or paired).look(values, 0, True)


class Identifier:
    """Looks at windows of a recording, further apart the longer it has found nothing."""

    def __init__(self, qpsk: bool) -> None:
        self.detectors = [Detector(code, qpsk) for code in _candidates()]
        self.size = max(detector.window for detector in self.detectors)
        self.place = _FIRST_GAP // 2  # where the next windows end

    def look(self, symbols: np.ndarray, first: int, last: bool) -> Code | None:
        """Try the windows that lie in `symbols`, which start at symbol `first`."""
        while (stop := self.place - first) <= len(symbols):
            if code := self._best(symbols[max(stop - self.size, 0) : stop]):
                return code
            self.place += min(max(self.place // 8 * 2, _FIRST_GAP), _WIDEST_GAP)
        return (
            self._best(symbols[: len(symbols) // 2 * 2][-self.size :])
            if last and len(symbols) > 1
            else None
        )

    def _best(self, symbols: np.ndarray) -> Code | None:
        """All windows end together, so the shorter are the first to lie wholly in a signal."""
        trials, scaled = [], functools.cache(lambda size: levels(symbols[-size:]))
        for detector in self.detectors:
            if len(window := scaled(detector.window)) >= detector.shortest:
                misfits = detector.misfits(window[None])[0]
                # A code of a higher rate may hold all the true code's words, and fit as well.
                score = misfits.min() / (np.median(misfits) + 1e-9) + 0.3 * detector.code.rate
                trials.append((score, detector, window, misfits))
        trials.sort(key=lambda trial: round(trial[0], 2))  # a tie goes to the better-known code
        for _, detector, window, misfits in trials[:_FINALISTS]:
            if detector.certainty(window, misfits) > LOCK:
                return detector.code
        return None


@functools.cache
def _candidates() -> list[Code]:
    names = [*STANDARDS, *(f"k{length}" for length in range(3, 10))]
    texts = (text for name in names for text in NAMES[name].values())
    # A feedback code has the codewords of a feedforward one, so symbols cannot tell them apart.
    named = [as_code(text).replace(termination="zero") for text in texts if "fb" not in text]
    variants = [
        code.replace(generators=(order,), inverted=(False, *inverted))
        for code in named
        if code.outputs <= 3 and code.period <= 7
        for order in itertools.permutations(code.generators[0])
        for inverted in itertools.product([False, True], repeat=code.outputs - 1)
    ]
    return list(dict.fromkeys([*named, *variants]))
