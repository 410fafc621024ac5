"""Fitting the burst channel to a measured error trace."""

import numpy as np
from numpy.typing import ArrayLike

from dfree.channel import GilbertElliott
from dfree.hmm import HMM, Categorical
from dfree.kernels.checks import as_bits, rows_of


def fit_burst_channel(errors: ArrayLike) -> GilbertElliott:
    """The Gilbert-Elliott channel that best explains traces (..., T) with a 1 at each wrong bit.

    Sweep it with `channel=fitted.text, p=fitted.error_rate()`.
    """
    traces = rows_of(as_bits(errors, "an error trace"))
    rate = float(traces.mean()) if traces.size else 0.0
    if not 0 < rate < 1:
        raise ValueError("a trace needs both right and wrong bits to fit a channel to")
    # The first guess: bursts of ten bits that hold most of the errors.
    high, to_bad = max(0.4, (1 + rate) / 2), min(rate / 4, 0.05)
    emissions = Categorical([0, 1], [[1 - rate / 10, rate / 10], [1 - high, high]])
    guess = HMM(["good", "bad"], [1 - rate, rate], [[1 - to_bad, to_bad], [0.1, 0.9]], emissions)
    model = guess.fit(traces, iterations=300, tolerance=0.01)
    assert isinstance(model.emissions, Categorical)
    wrong = model.emissions.chances[:, 1]
    good, bad = np.argsort(wrong).tolist()
    return GilbertElliott(
        *map(
            float,
            (model.transition[good, bad], model.transition[bad, good], wrong[good], wrong[bad]),
        )
    )
