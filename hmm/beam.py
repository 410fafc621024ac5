"""Viterbi with pruning. The work goes with the transitions out of the states that are kept."""

import numpy as np

from dfree.hmm.scores import Batch, Chain
from dfree.kernels.checks import check_count
from dfree.kernels.compiler import jit
from dfree.kernels.pruning import cut_off


def beam_paths(
    chain: Chain,
    batch: Batch,
    beam: int | None,
    threshold: float | None,
    paths: np.ndarray,
    scores: np.ndarray,
) -> None:
    width = chain.states if beam is None else min(check_count(beam, "beam", 1), chain.states)
    if threshold is not None and not threshold >= 0:
        raise ValueError(
            f"threshold is how far below the best a kept score may be, not {threshold}"
        )
    margin, (first, target, weight, _) = (
        np.inf if threshold is None else float(threshold),
        chain.out_of,
    )
    start, end, emission = (
        np.require(x, requirements="W") for x in (chain.start, chain.end, batch.scores)
    )
    for row in np.flatnonzero(batch.lengths):
        steps = emission[row, : batch.lengths[row]]
        scores[row] = _search(first, target, weight, start, end, steps, width, margin, paths[row])


@jit
def _search(
    first: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    emission: np.ndarray,
    width: int,
    margin: float,
    path: np.ndarray,
) -> float:
    steps, states = emission.shape
    arriving, origin = start.copy(), np.zeros(states, np.int64)
    reached, count = np.arange(states), states
    costs, work, kept_scores = np.empty(states), np.empty(states), np.empty(width)
    kept, size = np.zeros((4 * states, 2), np.int64), 0  # a state, and its predecessor's entry
    for step in range(steps):
        lowest = np.inf
        for i in range(count):
            costs[i] = -arriving[reached[i]] - emission[step, reached[i]]
            costs[i] -= end[reached[i]] if step == steps - 1 else 0.0
            arriving[reached[i]], lowest = -np.inf, min(lowest, costs[i])
        if lowest == np.inf:
            return -np.inf
        limit, ties = cut_off(costs[:count], width, work)
        if size + width > len(kept):
            kept = np.concatenate((kept, kept))
        begin = size
        for i in range(count):
            ties -= costs[i] == limit
            if (costs[i] < limit or (costs[i] == limit and ties >= 0)) and costs[
                i
            ] <= lowest + margin:
                kept[size, 0], kept[size, 1], kept_scores[size - begin] = (
                    reached[i],
                    origin[reached[i]],
                    -costs[i],
                )
                size += 1
        count = 0
        for entry in range(begin, size):
            state = kept[entry, 0]
            for edge in range(first[state], first[state + 1]):
                score, to = kept_scores[entry - begin] + weight[edge], target[edge]
                if arriving[to] == -np.inf < score:
                    reached[count] = to
                    count += 1
                if score > arriving[to] or (score == arriving[to] and state < kept[origin[to], 0]):
                    arriving[to], origin[to] = score, entry
    best = -1
    for entry in range(begin, size):
        if kept_scores[entry - begin] == -lowest and (best < 0 or kept[entry, 0] < kept[best, 0]):
            best = entry
    for step in range(steps - 1, -1, -1):
        path[step], best = kept[best, 0], kept[best, 1]
    return -lowest
