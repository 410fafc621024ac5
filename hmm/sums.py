"""Sums over all the paths of a hidden Markov model. The scores are as `viterbi` takes them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dfree.hmm.paths import refuse_forbidden
from dfree.hmm.scores import Batch, Chain
from dfree.hmm.steps import FLOOR, sum_paths

_NOTHING = np.zeros((0, 0, 0))


def forward(
    start: ArrayLike,
    transition: Any,
    emission: ArrayLike,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
) -> Any:
    """The log of all paths' total score (...): the log-likelihood, or a CRF's log partition."""
    chain = Chain(start, transition, end)
    batch = Batch(emission, chain.states, lengths)
    return batch.shaped(add_paths(chain, batch, _NOTHING)[0])


def posteriors(
    start: ArrayLike,
    transition: Any,
    emission: ArrayLike,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
) -> np.ndarray:
    """The probability of each state at each step, (..., T, N). It is 0 past a sequence's length.

    >>> posteriors([0, 0], [[0, 0], [0, 0]], np.log([[1, 3]]))
    array([[0.25, 0.75]])
    """
    chain = Chain(start, transition, end)
    batch = Batch(emission, chain.states, lengths)
    out = (np.empty if lengths is None else np.zeros)(batch.scores.shape)
    add_paths(chain, batch, out)
    return batch.shaped(out)


def posterior_decode(
    start: ArrayLike,
    transition: Any,
    emission: ArrayLike,
    end: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
) -> np.ndarray:
    """The likeliest state at each step, (..., T), or -1 past a length.

    It has the fewest wrong states on average, but together they may not be an allowed path.
    """
    chances = posteriors(start, transition, emission, end, lengths=lengths)
    return np.where(chances.any(axis=-1), chances.argmax(axis=-1), -1)


def add_paths(
    chain: Chain, batch: Batch, out: np.ndarray, count: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Fill `out` with any posteriors. Returns the log-likelihoods and, with `count`, the expected
    number of each transition. It multiplies probabilities where that is safe, else adds logs."""
    likelihoods, scores = (
        np.zeros(len(batch.scores)),
        [*chain.links, chain.pad(chain.start), chain.pad(chain.end)],
    )
    linear, flows = list(scores), np.zeros((chain.padded * count, chain.padded))
    tops = {i: max(scores[i].max(initial=-1e300), -1e300) for i in (0, 3, 6, 7)}
    for i, top in tops.items():
        linear[i] = np.exp(np.maximum(scores[i] - top, np.log(FLOOR))) * (scores[i] > -np.inf)
    sum_paths((chain.layout, "sum", count)).run(
        *linear, batch.scores, batch.lengths, likelihoods, out, flows
    )
    likelihoods += np.where(batch.lengths, tops[6] + tops[7] + (batch.lengths - 1) * tops[0], 0)
    counts = flows * linear[0].reshape(flows.shape) if count else flows
    if (unsafe := np.isnan(likelihoods)).any():
        flows.fill(-np.inf)
        lengths = batch.lengths * (unsafe | count)  # a sequence of no steps is left alone
        sum_paths((chain.layout, "log", count)).run(
            *scores, batch.scores, lengths, likelihoods, out, flows
        )
        refuse_forbidden(chain, batch, likelihoods)
        counts = np.exp(flows + scores[0].reshape(flows.shape)) if count else flows
    return likelihoods, counts[: chain.states, : chain.states]
