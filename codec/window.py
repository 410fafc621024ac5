"""The first bits under a traceback window that is shorter than the registers."""

import numpy as np

from dfree.codec.code import Code
from dfree.codec.precision import size_class
from dfree.codec.searcher import frame_span, searcher_for


def mend_opening(
    code: Code, received: np.ndarray, hard: bool, depth: int, bits: np.ndarray, phase: int = 0
) -> None:
    """Redo the bits that are read before every state can be reached from state 0.

    The kernel picks the best of all states. The best reachable one ends the best truncated path.
    """
    inputs = code.inputs
    for step in range(min(code.constraint_length - depth - 2, bits.shape[1] // inputs)):
        heard = step + depth + 1
        symbols = code.sent(phase + heard) - code.sent(phase)
        if symbols > received.shape[1]:
            return
        searcher = searcher_for(code, size_class(received, hard))
        path = np.empty((len(received), heard * inputs), np.uint8)
        span = frame_span(code, heard, first_step=phase)
        searcher.run(received[:, :symbols], span, path)
        bits[:, step * inputs : (step + 1) * inputs] = path[:, step * inputs : (step + 1) * inputs]
