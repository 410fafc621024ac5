"""Viterbi decoding of frames."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dfree.codec.code import Code, as_code
from dfree.codec.encoder import encode
from dfree.codec.precision import size_class
from dfree.codec.received import as_llr, explain, take, without_overflow
from dfree.codec.scoring import frame_length
from dfree.codec.searcher import BadSymbol, frame_span, searcher_for
from dfree.codec.stream import Stream
from dfree.codec.tailbiting import bite_tails
from dfree.codec.window import mend_opening
from dfree.kernels.checks import check_count, rows_of
from dfree.kernels.threads import in_blocks

_BLOCK_SYMBOLS = 1 << 21  # converted and decoded while they are in cache


def viterbi(
    code: Code | str,
    received: ArrayLike,
    *,
    hard: bool = False,
    depth: int | None = None,
    length: int | None = None,
    erasures: ArrayLike | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """The maximum-likelihood message of each frame, (..., N) -> (..., L) `uint8`.

    `received` holds LLRs as floats or signed integers: positive for 0, ±inf for a known bit and
    0 for an erasure. With `hard` it holds bits. `erasures` is True where a symbol is lost.
    With `depth`, bit t is read from the survivor of the best state `depth` steps later.
    `length` is L, needed only where puncturing leaves it open. `workers` caps the threads.

    >>> viterbi("7,5", [1, 1, 1, 0, 1, 0, 1, 0, 1, 1], hard=True)
    array([1, 0, 1], dtype=uint8)
    """
    values, hard = take(received, hard, erasures)
    job = _job(as_code(code), size_class(values, hard), values.shape[-1], length, depth)
    rows = values[None] if values.ndim == 1 else rows_of(values)
    bits = np.empty((len(rows), job.length), np.uint8)
    try:
        if len(rows) <= job.block and workers is None:
            job.decode(rows, bits)
        else:
            work = lambda part: job.decode(rows[part], bits[part])  # noqa: E731
            in_blocks(work, len(rows), job.block, len(rows) * job.branches, workers)
    except BadSymbol:
        raise explain(values, hard) from None
    return bits[0] if values.ndim == 1 else bits.reshape(*values.shape[:-1], job.length)


class Decoded(NamedTuple):
    bits: np.ndarray
    metric: np.ndarray  # the sum of |LLR| over the corrected symbols: Hamming distance if hard
    corrected: np.ndarray  # symbols whose sign the decoded codeword contradicts


def viterbi_details(
    code: Code | str,
    received: ArrayLike,
    *,
    hard: bool = False,
    depth: int | None = None,
    length: int | None = None,
    erasures: ArrayLike | None = None,
    workers: int | None = None,
) -> Decoded:
    """`viterbi`'s bits, with each frame's path metric and count of corrected symbols.

    >>> int(viterbi_details("7,5", [1, 1, 1, 0, 1, 0, 1, 0, 1, 1], hard=True).corrected)
    1
    """
    bits = viterbi(
        code, received, hard=hard, depth=depth, length=length, erasures=erasures, workers=workers
    )
    return Decoded(bits, *disagreement(encode(code, bits), as_llr(*take(received, hard, erasures))))


def disagreement(coded: np.ndarray, llr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The total size and the number of the LLRs that contradict the coded bits."""
    floating = llr.dtype.kind == "f"
    wide = np.promote_types(llr.dtype, np.float32) if floating else f"i{min(2 * llr.itemsize, 8)}"
    against = np.multiply(llr, 2 * coded.view(np.int8) - 1, dtype=wide)
    wrong = np.bitwise_count(np.packbits(against > 0, axis=-1)).sum(axis=-1, dtype=np.int64)
    return np.maximum(against, 0, out=against).sum(-1, np.float64 if floating else np.int64), wrong


class _Job:
    """All that can be worked out before the values are seen."""

    def __init__(
        self, code: Code, peak: int, symbols: int, length: int | None, depth: int | None
    ) -> None:
        self.code, self.circular = code, code.termination == "tailbite"
        self.length = frame_length(code, symbols, length)
        steps = self.length // code.inputs
        if depth is not None and check_count(depth, "depth") >= steps + code.tail_steps:
            depth = None
        if self.circular and depth is not None:
            raise ValueError(f"{code.short} is tail-biting, and has no traceback window")
        self.depth, self.span = depth, frame_span(code, steps, depth or 0)
        self.searcher = searcher_for(code, peak, self.circular, depth is not None)
        lanes = self.searcher.shape.frames
        self.branches = self.span.steps * self.searcher.shape.states << code.inputs
        frames = min(_BLOCK_SYMBOLS // max(symbols, 1), (1 << 28) // self.branches)
        self.block = max(frames // lanes * lanes or min(frames, lanes), 1)

    def decode(self, received: np.ndarray, bits: np.ndarray) -> None:
        without_overflow(lambda values: self._search(values, bits), received)

    def _search(self, received: np.ndarray, bits: np.ndarray) -> bool:
        searcher, code = self.searcher, self.code
        if self.circular:
            return not bits.size or bite_tails(searcher, received, bits)
        if self.depth is None:
            return searcher.search(received, self.span, bits)
        if self.span.steps <= searcher.longest:
            finite = searcher.run(received, self.span, bits)
            mend_opening(code, received, searcher.shape.hard, self.depth, bits)
            return finite
        for values, message in zip(received, bits, strict=True):
            stream, done = Stream(code, searcher.shape.hard, self.depth), 0
            for part in stream.decode_all(values, self.length):
                message[done : done + len(part)] = part
                done += len(part)
        return True


_job = functools.lru_cache(256, typed=True)(_Job)
