"""Segmental (semi-Markov) Viterbi: states that last, with a score for each duration."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dfree.hmm.paths import check_alive, refuse_ending
from dfree.hmm.scores import Batch, Chain, log_scores
from dfree.kernels.compiler import jit


class Segments(NamedTuple):
    path: np.ndarray
    score: Any
    begins: np.ndarray  # True at the first step of each segment


def segmental_viterbi(
    start: ArrayLike,
    transition: Any,
    emission: ArrayLike,
    duration: ArrayLike,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
) -> Segments:
    """The best split of each sequence into segments of one state.

    `duration[state, d - 1]` scores a segment of d steps, so its width is the longest duration.
    A transition is scored between segments only. Ties go to the lowest state and the shortest.

    >>> segmental_viterbi([0, -9], [[-9, 0], [0, -9]], np.zeros((4, 2)), [[-5, 0]] * 2).path
    array([0, 0, 1, 1])
    """
    chain, durations = Chain(start, transition, end), log_scores(duration, "duration")
    if durations.ndim != 2 or len(durations) != chain.states or not durations.size:
        raise ValueError(
            f"duration must have shape ({chain.states}, longest), not {durations.shape}"
        )
    batch = Batch(emission, chain.states, lengths)
    paths, scores = np.full(batch.scores.shape[:2], -1), np.zeros(len(batch.scores))
    begins = np.zeros(paths.shape, bool)
    model = (*chain.into[:3], chain.start.copy(), chain.end.copy(), durations.T.copy())
    for row in np.flatnonzero(batch.lengths).tolist():
        steps = np.array(batch.scores[row, : batch.lengths[row]])
        reach = np.full((len(steps), 1), -np.inf)
        scores[row] = _search(*model, steps, reach, paths[row], begins[row])
        if scores[row] == -np.inf:
            check_alive(reach, 0, batch.name(row))
            refuse_ending(batch.name(row), len(steps) - 1)
    return Segments(batch.shaped(paths), batch.shaped(scores), batch.shaped(begins))


@jit
def _search(
    first: np.ndarray,
    source: np.ndarray,
    weight: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    duration: np.ndarray,
    emission: np.ndarray,
    reach: np.ndarray,
    path: np.ndarray,
    begins: np.ndarray,
) -> float:
    """`reach` becomes 0 at each step that some path gets through."""
    (steps, states), longest = emission.shape, len(duration)
    running = np.full((longest, states), -np.inf)  # open segments, by their first step in a ring
    lasted, came_from = np.zeros((steps, states), np.int32), np.zeros((steps, states), np.int32)
    closed = np.empty(states)
    for step in range(steps):
        for state in range(states):
            top = start[state] if step == 0 else -np.inf
            for edge in range(first[state], first[state + 1] if step else 0):
                if closed[source[edge]] + weight[edge] > top:
                    top, came_from[step, state] = closed[source[edge]] + weight[edge], source[edge]
            running[step % longest, state] = top
        for state in range(states):
            closed[state] = -np.inf
        for age in range(min(longest, step + 1)):
            row, alive = running[(step - age) % longest], False
            for state in range(states):
                row[state] += emission[step, state]
                score, alive = row[state] + duration[age, state], alive | (row[state] > -np.inf)
                lasted[step, state] = age if score > closed[state] else lasted[step, state]
                closed[state] = max(score, closed[state])
            reach[step, 0] = 0.0 if alive else reach[step, 0]
    state = 0
    for other in range(states):
        state = other if closed[other] + end[other] > closed[state] + end[state] else state
    score, step = closed[state] + end[state], steps - 1
    while step >= 0 and score > -np.inf:
        begin = step - lasted[step, state]
        for inside in range(begin, step + 1):
            path[inside] = state
        begins[begin], state, step = True, came_from[begin, state], begin - 1
    return score
