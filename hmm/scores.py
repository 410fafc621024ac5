"""Taking a model's log scores, and laying them out for the kernels."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dfree.kernels.checks import as_frames, first_place
from dfree.kernels.nbest import Graph
from dfree.kernels.vector import VECTOR_BYTES


class Layout(NamedTuple):
    """How states lie in vectors. States that pad a vector are forbidden."""

    lanes: int
    block: int  # vectors that are worked on together
    small: bool  # one block holds all the states, and stays in registers
    sparse: bool


def log_scores(values: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
    scores = np.ascontiguousarray(as_frames(values, f"{name} scores"), np.float64)
    if shape is not None and scores.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {scores.shape}")
    check_finite(scores, name)
    return scores


def check_finite(scores: np.ndarray, name: str) -> None:
    if not scores.max(initial=0) < np.inf:
        index, place = first_place(~(scores < np.inf))
        raise ValueError(
            f"{name} holds {scores[index]} at {place}; log scores are finite, or -inf to forbid"
        )


class Chain:
    """Start, transition and end scores. A sparse matrix stores the log scores that are allowed."""

    def __init__(self, start: ArrayLike, transition: Any, end: ArrayLike | None = None) -> None:
        self.start = log_scores(start, "start")
        self.states = count = len(self.start)
        if self.start.shape != (count,) or not count:
            raise ValueError(f"start needs one score for each state, not shape {self.start.shape}")
        self.end = np.zeros(count) if end is None else log_scores(end, "end", (count,))
        sparse = hasattr(transition, "tocoo")
        if sparse:
            entries = transition.tocoo(copy=True)
            entries.sum_duplicates()
            if entries.shape != (count, count):
                raise ValueError(f"transition must have shape {count, count}, not {entries.shape}")
            self._entries = entries.row, entries.col, log_scores(entries.data, "transition")
        else:
            self.dense = log_scores(transition, "transition", (count, count))
        size = 1 << max(count - 1, 1).bit_length()
        lanes = min(size, VECTOR_BYTES // 8)
        block = 1 if sparse else min(size // lanes, 4)
        self.layout = Layout(lanes, block, not sparse and size <= min(lanes * block, 16), sparse)
        self.padded = math.ceil(count / (lanes * block)) * lanes * block

    def pad(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[-1] == self.padded:
            return np.ascontiguousarray(scores)
        padded = np.full((self.padded,) * scores.ndim, -np.inf)
        padded[(slice(self.states),) * scores.ndim] = scores
        return padded

    @functools.cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        source, target = np.nonzero(self.dense > -np.inf)
        return source, target, self.dense[source, target]

    def _graph(self, source: np.ndarray, target: np.ndarray) -> Graph:
        order = np.lexsort((source, target))
        source, target = (states[order].astype(np.int64) for states in (source, target))
        return Graph(
            np.searchsorted(target, np.arange(self.padded + 1)),
            source,
            self._entries[2][order],
            target,
        )

    @functools.cached_property
    def into(self) -> Graph:
        return self._graph(*self._entries[:2])

    @functools.cached_property
    def out_of(self) -> Graph:
        """The graph with every edge turned round."""
        return self._graph(*self._entries[1::-1])

    @functools.cached_property
    def links(self) -> tuple[np.ndarray, ...]:
        """Scores, first edges and sources: forwards, then backwards. Dense scores are a matrix."""
        if self.layout.sparse:
            return tuple(x for g in (self.into, self.out_of) for x in (g.weight, g.first, g.source))
        none = np.zeros(0, np.int64)
        return self.pad(self.dense).ravel(), none, none, self.pad(self.dense.T).ravel(), none, none


class Batch:
    """Emission scores as (sequence, step, state), with each sequence's length."""

    def __init__(self, emission: ArrayLike, states: int, lengths: ArrayLike | None = None) -> None:
        given = as_frames(emission, "emission scores")
        if given.ndim < 2 or given.shape[-1] != states:
            raise ValueError(f"emission must have shape (..., steps, {states}), not {given.shape}")
        self.shape, self.steps = given.shape[:-2], given.shape[-2]
        self.scores = np.ascontiguousarray(given, np.float64).reshape(
            math.prod(self.shape), self.steps, states
        )
        self.lengths = np.full(len(self.scores), self.steps)
        if lengths is not None:
            wanted = np.asarray(lengths)
            fits = wanted.dtype.kind in "iu" and wanted.shape == self.shape
            if not fits or not ((wanted >= 0) & (wanted <= self.steps)).all():
                raise ValueError(
                    f"lengths must be whole numbers from 0 to {self.steps}, of shape {self.shape}"
                )
            self.lengths[:] = wanted.ravel()
        if not self.scores.max(initial=0) < np.inf:  # steps past a length may hold anything
            used = (np.arange(self.steps) < self.lengths[:, None]).reshape(*given.shape[:-1], 1)
            check_finite(np.where(used, given, 0), "emission")

    def shaped(self, results: np.ndarray) -> np.ndarray:
        return results.reshape((*self.shape, *results.shape[1:]))[()]

    def name(self, row: int) -> str:
        return (
            f"sequence {', '.join(map(str, np.unravel_index(row, self.shape)))}"
            if self.shape
            else "the sequence"
        )
