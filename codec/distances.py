"""Distances of paths that are cut off, and the weights of whole frames."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from dfree.codec.code import Code, as_code
from dfree.codec.spectrum import spectrum
from dfree.codec.trellis import sent_masks, trellis
from dfree.kernels import limits


def _lightest(code: Code, ends: np.ndarray, last_step: int) -> Iterator[np.ndarray]:
    """Going backwards from `last_step`: the least weight to an end, by state and first message."""
    (next_state, label, _), masks = trellis(code), sent_masks(code)
    for step in itertools.count(last_step, -1):
        options = np.bitwise_count(label & masks[step % code.period]) + ends[next_state]
        ends = options.min(axis=1)
        yield options


def column_distances(code: Code | str, count: int | None = None) -> list[int]:
    """The least weight of the first 1, 2, ... steps of a path that starts with a message one.

    By default there are K of them. A punctured code is taken at its worst phase.

    >>> column_distances("7,5", 6)
    [2, 3, 3, 4, 4, 5]
    """
    code = as_code(code)
    count, ends = count or code.constraint_length, np.zeros(len(trellis(code).tail))
    by_phase = [
        [options[0, 1:].min() for options in itertools.islice(_lightest(code, ends, phase), count)]
        for phase in range(code.period)
    ]
    return np.min(by_phase, axis=0).astype(int).tolist()


def lossless_depth(code: Code | str) -> int:
    """A traceback depth that loses nothing in practice.

    Every path that is still apart after the window weighs more than the free distance. That is
    enough at high SNR. Twice that keeps the loss to a few percent of the BER at useful lower ones.
    """
    code = as_code(code)
    free, (next_state, label, _), masks = (
        spectrum(code, 1).free_distance,
        trellis(code),
        sent_masks(code),
    )
    weights = np.bitwise_count(label & masks[:, None, None]).astype(float)
    weights[:, next_state == 0] = np.inf  # a path that rejoins is no longer apart
    apart, steps = np.zeros((code.period, code.states)), 0
    while apart[:, 0].min() <= free:
        apart, steps = (weights + np.roll(apart, -1, axis=0)[:, next_state]).min(axis=2), steps + 1
    return 2 * steps if code.states > 1 else 0


@functools.lru_cache(64)
def frame_distance(code: Code, steps: int) -> tuple[int, int]:
    """The minimum distance of a zero-terminated frame, and the steps at which it can begin."""
    (next_state, label, tail), masks = trellis(code), sent_masks(code)
    ends, states = np.zeros(code.states), np.arange(code.states)
    for step in reversed(range(steps, steps + code.tail_steps)):
        ends = (
            np.bitwise_count(label[states, tail] & masks[step % code.period])
            + ends[next_state[states, tail]]
        )
    # Far from the end nothing changes from one period to the next.
    near = min(steps, 64 * code.constraint_length * code.period)
    least = np.array(
        [o[0, 1:].min() for o in itertools.islice(_lightest(code, ends, steps - 1), near)]
    )
    best = least == least.min()
    return int(least.min()), int(
        best.sum() + best[-code.period :].sum() * ((steps - near) // code.period)
    )


def frame_weights(code: Code | str, length: int) -> np.ndarray:
    """How many zero-terminated codewords of `length` message bits have each weight, as floats.

    >>> frame_weights("7,5", 2)
    array([1., 0., 0., 0., 0., 2., 1., 0., 0.])
    """
    code = as_code(code).replace(termination="zero")
    symbols, steps = code.coded_length(length), length // code.inputs
    if length > limits.WEIGHT_FRAME_BITS or code.states * symbols * length > 2**33:
        raise ValueError(
            f"{length} bits of {code.short} are too many to weigh: the limits are"
            f" {limits.WEIGHT_FRAME_BITS} bits, and 2^33 for states × bits × symbols"
        )
    (next_state, label, tail), masks, pad = trellis(code), sent_masks(code), code.outputs
    counts = np.zeros((code.states, pad + symbols + 1))  # by state, and weight to the end
    counts[:, pad] = 1
    for step in reversed(range(steps + code.tail_steps)):
        shifted = np.lib.stride_tricks.sliding_window_view(counts, symbols + 1, axis=1)
        ways = shifted[next_state, pad - np.bitwise_count(label & masks[step % code.period])]
        counts[:, pad:] = ways.sum(axis=1) if step < steps else ways[np.arange(code.states), tail]
    return counts[0, pad:]
