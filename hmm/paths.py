"""The best paths through a hidden Markov model."""

import math
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from dfree.hmm.beam import beam_paths
from dfree.hmm.scores import Batch, Chain
from dfree.hmm.steps import viterbi_paths
from dfree.kernels import limits
from dfree.kernels.checks import check_count, check_scratch
from dfree.kernels.nbest import best_paths

_HISTORY_BYTES = 64 << 20  # past this, scores are made again from checkpoints
_NO_PATHS = np.zeros((0, 0), np.int64)


def viterbi(
    start: ArrayLike,
    transition: Any,
    emission: ArrayLike,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    beam: int | None = None,
    threshold: float | None = None,
) -> tuple[np.ndarray, Any]:
    """The best path (..., T) and its score (...). Ties go to the lowest state.

    The scores are logs, need not be normalised, and are -inf to forbid: `start` and `end` (N,),
    `transition` (N, N) from row to column, dense or scipy sparse, and `emission` (..., T, N).
    Past its entry in `lengths`, a path holds -1. `beam` keeps so many states a step, and
    `threshold` those within so much of the best; with either the result is approximate.

    >>> path, score = viterbi([0, -9], [[-2, 0], [0, -1]], [[0, 0]] * 3)
    >>> path.tolist(), float(score)
    ([0, 1, 0], 0.0)
    """
    chain = Chain(start, transition, end)
    batch = Batch(emission, chain.states, lengths)
    paths, scores = (
        np.empty((len(batch.scores), batch.steps), np.int64),
        np.zeros(len(batch.scores)),
    )
    if lengths is not None:
        paths.fill(-1)
    if beam is None and threshold is None:
        block = max(
            min(max(_HISTORY_BYTES // (8 * chain.padded), math.isqrt(batch.steps)), batch.steps), 1
        )
        _run(chain, chain.pad(chain.start), batch.scores, batch.lengths, block, paths, scores)
    else:
        beam_paths(chain, batch, beam, threshold, paths, scores)
    refuse_forbidden(chain, batch, scores)
    return batch.shaped(paths), batch.shaped(scores)


def nbest(
    start: ArrayLike,
    transition: Any,
    emission: ArrayLike,
    count: int,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Exactly the `count` best paths (..., count, T) and their scores (..., count), best first.

    If the model allows fewer, the rest hold -1 and score -inf.
    """
    chain, count = (
        Chain(start, transition, end),
        check_count(count, "the list's size", 1, limits.LIST_SIZE),
    )
    batch = Batch(emission, chain.states, lengths)
    check_scratch(
        batch.steps * (8 * chain.padded + 20 * count), f"{count} paths of {batch.steps} steps"
    )
    paths, scores = (
        np.full((len(batch.scores), count, batch.steps), -1),
        np.full((len(batch.scores), count), -np.inf),
    )
    scores[:, 0] = 0
    for row in np.flatnonzero(batch.lengths):
        steps = np.array(batch.scores[row, : batch.lengths[row]])
        history, _ = survivor_scores(chain, chain.pad(chain.start), steps)
        alpha, local, into = history[None, ..., None], steps[None, 1:, :, None], chain.into
        nodes, last, found = best_paths(
            into, into.source, alpha, local, chain.end[None], np.full(1, -np.inf), count
        )
        scores[row], real = found[0], found[0] > -np.inf
        paths[row, real, : len(steps)] = np.column_stack([nodes[0, real], last[0, real]])
    refuse_forbidden(chain, batch, scores[:, 0])
    return batch.shaped(paths), batch.shaped(scores)


def _run(
    chain: Chain,
    start: np.ndarray,
    emission: np.ndarray,
    lengths: np.ndarray,
    block: int,
    paths: np.ndarray,
    scores: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    history, following = np.empty((block, chain.padded)), np.empty(chain.padded)
    arrays = (start, chain.pad(chain.end), emission, lengths, history, following, paths, scores)
    viterbi_paths(chain.layout).run(*chain.links, *arrays)
    return history, following


def survivor_scores(
    chain: Chain, start: np.ndarray, emission: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The score of each state's survivor at each step, and the `start` of the steps that follow."""
    return _run(
        chain,
        start,
        emission[None],
        np.array([len(emission)]),
        len(emission),
        _NO_PATHS,
        np.zeros(1),
    )


def refuse_forbidden(chain: Chain, batch: Batch, scores: np.ndarray) -> None:
    """If a sequence has no path, say at which step the last one died."""
    for row in np.flatnonzero(~(scores > -np.inf))[:1].tolist():
        start, size = chain.pad(chain.start), max(_HISTORY_BYTES // (8 * chain.padded), 1)
        for first in range(0, batch.lengths[row], size):
            history, start = survivor_scores(
                chain, start, batch.scores[row, : batch.lengths[row]][first : first + size]
            )
            check_alive(history, first, batch.name(row))
        if (history[-1, : chain.states] + chain.end).max() > -np.inf:
            raise ValueError(
                f"the beam dropped every path of {batch.name(row)} that could go on; widen it"
            )
        refuse_ending(batch.name(row), batch.lengths[row] - 1)


def check_alive(history: np.ndarray, first_step: int, name: str) -> None:
    if not history[-1].max() > -np.inf:
        step = first_step + (history.max(axis=1) == -np.inf).argmax()
        raise ValueError(f"the model forbids {name}: no path gets through step {step}")


def refuse_ending(name: str, step: int) -> NoReturn:
    raise ValueError(f"the model forbids {name}: no path may end at step {step}, its last")
