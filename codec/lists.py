"""List decoding: the N best messages, and the best one that passes a CRC."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from dfree.codec.code import Code, as_code
from dfree.codec.crc import CRC
from dfree.codec.received import as_llr, refuse_contradiction, take
from dfree.codec.scoring import float_type, frame_length, is_uneven, lay_out, only, tables_for
from dfree.codec.trellis import check_size, trellis
from dfree.codec.viterbi import viterbi
from dfree.kernels import limits
from dfree.kernels.checks import check_count, check_scratch, rows_of
from dfree.kernels.forward_backward import Form, all_alphas
from dfree.kernels.nbest import Graph, best_paths
from dfree.kernels.vector import VECTOR_BYTES

_WORKING_BYTES, _CACHE_BYTES = 8 << 20, 3 << 19


def list_viterbi(
    code: Code | str,
    received: ArrayLike,
    count: int,
    *,
    hard: bool = False,
    length: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Exactly the `count` best messages (..., count, L) and their scores (..., count), best first.

    A score is minus the total size of the LLRs that the codeword contradicts, which is its
    log-likelihood up to a constant. If there are fewer messages, the rest score -inf.

    >>> messages, scores = list_viterbi("7,5", [1, 1, 1, 0, 0, 0, 1, 0, 1, 1], 2, hard=True)
    >>> messages.tolist(), scores.tolist()
    ([[1, 0, 1], [1, 0, 0]], [0.0, -5.0])
    """
    code, values = as_code(code), as_llr(*take(received, hard))
    count = check_count(count, "the list's size", 1, limits.LIST_SIZE)
    messages, scores = _lists(
        code, rows_of(values), count, frame_length(code, values.shape[-1], length)
    )
    return messages.reshape(*values.shape[:-1], *messages.shape[1:]), scores.reshape(
        *values.shape[:-1], count
    )


def crc_viterbi(
    code: Code | str,
    received: ArrayLike,
    crc: CRC | str,
    count: int = 8,
    *,
    hard: bool = False,
    length: int | None = None,
    workers: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The best of the `count` best messages that passes its CRC, and whether there was one.

    The messages come without their check bits, which `length` does count. Where none passes, it
    is the most likely one. Only frames that fail at first are listed.
    """
    code, crc, (values, hard) = as_code(code), CRC(crc), take(received, hard)
    count = check_count(count, "the list's size", 1, limits.LIST_SIZE)
    bits = rows_of(viterbi(code, values, hard=hard, length=length, workers=workers))
    if bits.shape[1] < crc.width:
        raise ValueError(f"frames of {bits.shape[1]} bits cannot hold a CRC of {crc.width}")
    passed = crc.passes(bits)
    failed, together = np.flatnonzero(~passed), max(_WORKING_BYTES // (count * bits.shape[1]), 1)
    for first in range(0, len(failed), together):
        rows = failed[first : first + together]
        messages, scores = _lists(code, as_llr(rows_of(values)[rows], hard), count, bits.shape[1])
        good = crc.passes(messages) & (scores > -np.inf)
        passed[rows] = found = good.any(axis=1)
        bits[rows[found]] = messages[found, good[found].argmax(axis=1)]
    shape = values.shape[:-1]
    return bits[:, : -crc.width].reshape(*shape, bits.shape[1] - crc.width), passed.reshape(shape)[
        ()
    ]


def _lists(code: Code, llr: np.ndarray, count: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    check_size(code)
    dtype, steps = float_type(llr), length // code.inputs + code.tail_steps
    frame_bytes = (steps + 1) * (code.states * dtype.itemsize + 6 * count)
    check_scratch(frame_bytes, f"a list of {count} for {length} bits of {code.short}")
    # Tracing paths back is quick only while the scores of a vector of frames stay in cache.
    widths = (VECTOR_BYTES // dtype.itemsize, 2)
    lanes = next((n for n in widths if n * frame_bytes < _CACHE_BYTES), 1)
    together = max(_CACHE_BYTES // 2 // frame_bytes // lanes, 1) * lanes
    messages, scores = (
        np.zeros((len(llr), count, length), np.uint8),
        np.full((len(llr), count), -np.inf),
    )
    circular = code.termination == "tailbite" and length > 0
    tries = (
        code.states if circular else 1
    )  # a tail-biting list is the best of a list for each state
    for first in range(0, len(llr) * tries, together):
        frame, state = np.divmod(np.arange(first, min(first + together, len(llr) * tries)), tries)
        starts = only(state if circular else state[:1], code.states, dtype)
        ends = np.zeros_like(starts) if code.termination == "truncate" else starts
        found, found_scores = _search(
            code, llr[frame].astype(dtype, copy=False), length, starts, ends, count, lanes
        )
        if not circular:
            messages[frame], scores[frame] = found, found_scores
        for i in np.unique(frame) if circular else ():
            rivals = np.concatenate([scores[i], *found_scores[frame == i]])
            best = np.argsort(-rivals, kind="stable")[:count]
            messages[i], scores[i] = (
                np.concatenate([messages[i], *found[frame == i]])[best],
                rivals[best],
            )
    if not (scores[:, 0] > -np.inf).all():
        refuse_contradiction()
    return messages, scores


def _search(
    code: Code,
    llr: np.ndarray,
    length: int,
    starts: np.ndarray,
    ends: np.ndarray,
    count: int,
    lanes: int,
) -> tuple[np.ndarray, np.ndarray]:
    frames = lay_out(code, llr, length, None, is_uneven(code))
    tables, steps = tables_for(code, lanes, False, frames.with_entering), len(frames.places)
    vectors = -(-len(llr) // lanes)
    alpha = np.empty((vectors, steps + 1, code.states, lanes), llr.dtype)
    local, removed = (
        np.empty((vectors, steps, len(tables.labels), lanes), llr.dtype),
        np.empty(vectors * lanes),
    )
    form = Form("max", llr.dtype.name, lanes, code.inputs, tables.width, ())
    all_alphas(form).run(
        tables.labels, tables.into, frames.places, frames.llr, starts, alpha, local, removed
    )
    graph, message_bits = _graph(code, frames.with_entering)
    edges, _, scores = best_paths(graph, alpha, local, ends.astype(float), len(llr), count)
    bits = message_bits.take(edges[..., : length // code.inputs], axis=0).reshape(
        len(llr), count, length
    )
    return bits, np.where(scores > -np.inf, scores + removed[: len(llr), None], -np.inf)


@functools.lru_cache(8)
def _graph(code: Code, with_entering: bool) -> tuple[Graph, np.ndarray]:
    """The trellis by edge, and each edge's message bits."""
    order = np.argsort(trellis(code).next_state.ravel(), kind="stable")
    numbers, fan = tables_for(code, 1, False, with_entering).numbers, 1 << code.inputs
    graph = Graph(
        np.arange(code.states + 1) * fan, order // fan, np.zeros(len(order)), numbers.ravel()[order]
    )
    return graph, (order[:, None] >> np.arange(code.inputs) & 1).astype(np.uint8)
