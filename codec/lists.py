"""List decoding: the N best messages, and the best one that passes a CRC."""

import numpy as np
from numpy.typing import ArrayLike

from dfree.codec.code import Code, as_code
from dfree.codec.crc import CRC
from dfree.codec.lister import Lister
from dfree.codec.received import as_llr, take
from dfree.codec.scoring import frame_length
from dfree.codec.viterbi import viterbi
from dfree.kernels import limits
from dfree.kernels.checks import check_count, rows_of

_WORKING_BYTES = 8 << 20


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
    lister = Lister(code, frame_length(code, values.shape[-1], length), count)
    messages, scores = lister.lists(rows_of(values))
    shape = (*values.shape[:-1], count)
    return messages.reshape(*shape, lister.length), scores.reshape(shape)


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
    passed, lister = crc.passes(bits), Lister(code, bits.shape[1], count, crc)
    failed, together = np.flatnonzero(~passed), max(_WORKING_BYTES // (count * bits.shape[1]), 1)
    for first in range(0, len(failed), together):
        rows = failed[first : first + together]
        messages, scores = lister.lists(as_llr(rows_of(values)[rows], hard))
        good = lister.passing(messages, scores)
        passed[rows] = found = good.any(axis=1)
        bits[rows[found]] = messages[found, good[found].argmax(axis=1)]
    shape, kept = values.shape[:-1], bits.shape[1] - crc.width
    return bits[:, :kept].reshape(*shape, kept), passed.reshape(shape)[()]
