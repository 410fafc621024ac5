"""Maximum-likelihood decoding of tail-biting frames.

One search from equal metrics gives a lower bound on the best circle through each state. Mostly
its best path is a circle, and so the answer. Otherwise states are tried in the order of their
bounds until none can win. A tie goes to the lower-numbered state.
"""

import numpy as np

from dfree.codec.encoder import unscramble
from dfree.codec.searcher import ANY, Searcher, Span

_METRICS_AT_ONCE = 1 << 19


def bite_tails(searcher: Searcher, received: np.ndarray, bits: np.ndarray) -> bool:
    """Decode each row into `bits`. False if a frame has no circle of finite cost."""
    steps = bits.shape[1] // searcher.code.inputs
    span = Span(steps, steps)
    states = np.empty((len(received), 4), np.int64)
    finite = searcher.search(received, span, bits, ANY, ANY, states)
    unbitten = np.flatnonzero(states[:, 0] != states[:, 1])
    together = max(_METRICS_AT_ONCE // searcher.shape.states, 1)
    for first in range(0, len(unbitten) * finite, together):
        rows = unbitten[first : first + together]
        bits[rows], states[rows, 0], cost = _best_circles(searcher, received[rows], span, together)
        finite &= bool(np.isfinite(cost).all())
    unscramble(searcher.registers, bits, states[:, 0])
    return finite


def _best_circles(
    searcher: Searcher, received: np.ndarray, span: Span, together: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bits, state and cost of each row's best circle."""
    frames, count = len(received), searcher.shape.states
    bits = np.empty((frames, span.steps * searcher.code.inputs), np.uint8)
    bounds = np.empty((frames, count))
    searcher.search(received, span, bits, ANY, ANY, metrics=bounds)
    cost, best = np.full(frames, np.inf), np.zeros(frames, np.int64)
    rows, tries = np.arange(frames), 1
    together = max(min(together, (1 << 24) // max(received.shape[1], 1)), 1)
    while len(rows):
        # Frames that stay open try more states a round, so that hard ones need few rounds.
        width = min(tries, max(together // len(rows), 1), count)
        left = bounds[rows]
        picks = left.argmin(axis=1)[:, None] if width == 1 else left.argsort(axis=1)[:, :width]
        hopeful = _beats(np.take_along_axis(left, picks, 1), picks, cost[rows, None], best[rows, None])
        bounds[rows[:, None], picks] = np.inf
        frame, state = rows[hopeful.nonzero()[0]], picks[hopeful]
        paths, costs = _circles(searcher, received[frame], span, state, bits.shape[1])
        order = np.lexsort((state, costs, frame))
        leaders = order[np.diff(frame[order], prepend=-1) > 0]
        won = leaders[_beats(costs[leaders], state[leaders], cost[frame[leaders]], best[frame[leaders]])]
        bits[frame[won]], cost[frame[won]], best[frame[won]] = paths[won], costs[won], state[won]
        rows = rows[_beats(bounds[rows], np.arange(count), cost[rows, None], best[rows, None]).any(1)]
        tries *= 4
    return bits, best, cost


def _beats(cost: np.ndarray, state: np.ndarray, to_beat: np.ndarray, at: np.ndarray) -> np.ndarray:
    return (cost < to_beat) | (cost == to_beat) & (state < at) & (cost < np.inf)


def _circles(
    searcher: Searcher, received: np.ndarray, span: Span, state: np.ndarray, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best path from each row's state back to it, and its cost: inf if there is none."""
    bits, edges = np.empty((len(state), length), np.uint8), np.empty((len(state), 4), np.int64)
    metrics = np.empty((len(state), 1))
    searcher.search(received, span, bits, state, state, edges, metrics)
    # In a frame shorter than the registers, not every state can come round again.
    return bits, np.where((edges[:, 0] == state) & (metrics[:, 0] < np.inf), metrics[:, 0], np.inf)
