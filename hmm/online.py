"""Viterbi decoding of a sequence that arrives in pieces."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dfree.hmm.paths import check_alive, refuse_ending, survivor_scores
from dfree.hmm.scores import Batch, Chain
from dfree.kernels.compiler import jit

_ALWAYS_LOOK = 256  # unsettled steps; past this, it looks again when they have grown by a sixteenth


class OnlineViterbi:
    """Releases each state once all survivors agree on it. Together they are `viterbi`'s path.

    >>> decoder = OnlineViterbi([0, 0], [[0, -1], [-1, 0]])
    >>> decoder.push([[0, -9], [0, -9], [-1, 0]]).tolist(), decoder.flush().tolist()
    ([0, 0], [0])
    """

    def __init__(self, start: ArrayLike, transition: Any, end: ArrayLike | None = None) -> None:
        self._chain = Chain(start, transition, end)
        self._reset()

    def _reset(self) -> None:
        self._start, self._history = self._chain.pad(self._chain.start), list[np.ndarray]()
        self._steps = self._released = self._looked = 0

    def push(self, emission: ArrayLike) -> np.ndarray:
        """Take steps (T, N), or one (N,), and return the states that are now settled."""
        given = np.asarray(emission)
        batch = Batch(
            given.reshape(-1, given.size or self._chain.states) if given.ndim == 1 else given,
            self._chain.states,
        )
        if batch.shape:
            raise ValueError(f"an online decoder takes one sequence, not shape {given.shape}")
        if batch.steps:
            history, start = survivor_scores(self._chain, self._start, batch.scores[0])
            check_alive(history, self._steps, "the sequence")
            self._history.append(history)
            self._start, self._steps = start, self._steps + batch.steps
        waiting = self._steps - self._released
        if not batch.steps or _ALWAYS_LOOK < waiting < self._looked * 17 / 16:
            return np.zeros(0, np.int64)
        return self._release(np.flatnonzero(self._history[-1][-1] > -np.inf), 1)

    def flush(self) -> np.ndarray:
        """The rest of the best path. The decoder is then ready for a new sequence."""
        path = np.zeros(0, np.int64)
        if self._steps:
            final = self._history[-1][-1, : self._chain.states] + self._chain.end
            if final.max() == -np.inf:
                refuse_ending("the sequence", self._steps - 1)
            path = self._release(final.argmax(keepdims=True), 0)
        self._reset()
        return path

    def _release(self, alive: np.ndarray, kept: int) -> np.ndarray:
        """The path that all these states share. The last `kept` steps stay in the history."""
        history = np.concatenate(self._history)
        done = len(history) - (self._steps - self._released)
        path = np.empty(len(history), np.int64)
        settled = _shared_path(*self._chain.into[:3], history, alive, path)
        self._history = [history[min(settled, len(history) - kept) :].copy()]
        self._released += max(settled - done, 0)
        self._looked = self._steps - self._released
        return path[done:settled]


@jit
def _shared_path(
    first: np.ndarray,
    source: np.ndarray,
    weight: np.ndarray,
    history: np.ndarray,
    alive: np.ndarray,
    path: np.ndarray,
) -> int:
    """Trace all the survivors back. Returns the steps that they share, which are put in `path`."""
    count, settled, seen = len(alive), 0, np.full(history.shape[1], -1)
    for step in range(len(history) - 1, -1, -1):
        if count == 1:
            path[step], settled = alive[0], max(settled, step + 1)
        distinct = 0
        for i in range(count if step else 0):
            best, top = 0, -np.inf
            for edge in range(first[alive[i]], first[alive[i] + 1]):
                score = history[step - 1, source[edge]] + weight[edge]
                best, top = (source[edge] if score > top else best), max(score, top)
            alive[distinct] = best
            distinct += seen[best] != step
            seen[best] = step
        count = distinct
    return settled
