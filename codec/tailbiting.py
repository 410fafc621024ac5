"""Maximum-likelihood decoding of tail-biting frames.

One search from equal metrics gives a lower bound on the best circle through each state. Mostly
its best path is a circle, and so the answer. Otherwise states are tried in the order of their
bounds until none can win. A tie goes to the lower-numbered state.
"""

import numpy as np
from numba.extending import register_jitable

from dfree.codec.searcher import ANY, Searcher, Span
from dfree.kernels.compiler import jit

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
        bits[rows], cost = _best_circles(searcher, received[rows], span, together)
        finite &= bool(np.isfinite(cost).all())
    return finite


def _best_circles(
    searcher: Searcher, received: np.ndarray, span: Span, together: int
) -> tuple[np.ndarray, np.ndarray]:
    """The bits and cost of each row's best circle."""
    frames, count = len(received), searcher.shape.states
    bits = np.empty((frames, span.steps * searcher.code.inputs), np.uint8)
    bounds = np.empty((frames, count))
    searcher.search(received, span, bits, ANY, ANY, metrics=bounds)
    cost, best = np.full(frames, np.inf), np.zeros(frames, np.int64)
    room = max(min(together, (1 << 24) // max(received.shape[1], 1)), frames)
    frame, state, tries = np.empty(room, np.int64), np.empty(room, np.int64), 1
    while chosen := _choose(bounds, cost, best, tries, frame, state):
        paths, costs = _circles(
            searcher, received[frame[:chosen]], span, state[:chosen], bits.shape[1]
        )
        _keep_better(frame, state, paths, costs, bits, cost, best)
        tries = min(3 * tries, count)  # so that the few hard frames need few rounds
    return bits, cost


@register_jitable
def _beats(cost: float, state: int, other_cost: float, other_state: int) -> bool:
    return cost < other_cost or (cost == other_cost < np.inf and state < other_state)


@jit
def _choose(
    bounds: np.ndarray,
    cost: np.ndarray,
    best: np.ndarray,
    tries: int,
    frames: np.ndarray,
    states: np.ndarray,
) -> int:
    """List up to `tries` states a frame that may still win, and strike them off `bounds`."""
    chosen = 0
    for frame in range(len(bounds)):
        for _ in range(min(tries, len(frames) - chosen) * (bounds[frame, 0] != -np.inf)):
            state, lowest = 0, np.inf
            for other in range(bounds.shape[1]):
                if bounds[frame, other] < lowest:
                    state, lowest = other, bounds[frame, other]
            if not _beats(lowest, state, cost[frame], best[frame]):
                bounds[frame, 0] = -np.inf  # marks the frame as done
                break
            frames[chosen], states[chosen], bounds[frame, state] = frame, state, np.inf
            chosen += 1
    return chosen


@jit
def _keep_better(
    frames: np.ndarray,
    states: np.ndarray,
    paths: np.ndarray,
    costs: np.ndarray,
    bits: np.ndarray,
    cost: np.ndarray,
    best: np.ndarray,
) -> None:
    for i in range(len(costs)):
        frame = frames[i]
        if _beats(costs[i], states[i], cost[frame], best[frame]):
            cost[frame], best[frame] = costs[i], states[i]
            for t in range(paths.shape[1]):
                bits[frame, t] = paths[i, t]


def _circles(
    searcher: Searcher, received: np.ndarray, span: Span, state: np.ndarray, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best path from each row's state back to it, and its cost: inf if there is none."""
    bits, edges = np.empty((len(state), length), np.uint8), np.empty((len(state), 4), np.int64)
    metrics = np.empty((len(state), 1))
    searcher.search(received, span, bits, state, state, edges, metrics)
    # In a frame shorter than the registers, not every state can come round again.
    return bits, np.where((edges[:, 0] == state) & (metrics[:, 0] < np.inf), metrics[:, 0], np.inf)
