"""Soft output: the BCJR algorithm (Bahl, Cocke, Jelinek and Raviv, 1974)."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from dfree.codec.code import Code, as_code
from dfree.codec.received import refuse_contradiction
from dfree.codec.scoring import (
    Frames,
    float_type,
    frame_length,
    is_uneven,
    lay_out,
    only,
    tables_for,
)
from dfree.codec.trellis import check_size
from dfree.kernels.checks import as_soft, check_no_nan, check_scratch, rows_of
from dfree.kernels.forward_backward import Form, forward_backward
from dfree.kernels.threads import in_blocks
from dfree.kernels.vector import VECTOR_BYTES

_ALPHA_BYTES = (
    12 << 20
)  # of forward scores kept at once, unless the square root of the steps is more
_LONGEST_PIECE = 8192


def bcjr(
    code: Code | str,
    llr: ArrayLike,
    *,
    max_log: bool = False,
    prior: ArrayLike | None = None,
    extrinsic: bool = False,
    unknown_start: bool = False,
    unknown_end: bool = False,
    length: int | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """The LLR of each message bit given the whole frame, (..., N) -> (..., L).

    It is exact log-MAP. With `max_log` each sum keeps only its best path, and the signs are
    Viterbi's bits. `prior` holds LLRs of the message bits, and `extrinsic` leaves each bit's own
    prior out of its result. With `unknown_end` the frame has no tail, as under `truncate`.

    >>> bcjr("7,5", [-2.0, -2.0, -2.0, 2.0, -2.0, -2.0])
    array([-10.])
    """
    code = as_code(code)
    code = (
        code.replace(termination="truncate") if unknown_end and code.termination == "zero" else code
    )
    if code.termination == "tailbite" and (unknown_start or unknown_end):
        raise ValueError(f"{code.short} ends in its start state; for unknown ones use :truncate")
    job = _Job(code, llr, max_log, prior, length, unknown_start, extrinsic and prior is not None)
    first = code.outputs * job.extrinsic
    return job.run(
        lambda out: out[:, : job.length // code.inputs, first : first + code.inputs], workers
    )


def bcjr_coded(
    code: Code | str,
    llr: ArrayLike,
    *,
    max_log: bool = False,
    prior: ArrayLike | None = None,
    unknown_start: bool = False,
    length: int | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """The extrinsic LLR of each sent bit, (..., N) -> (..., N), for an equaliser or a demapper.

    Add `llr` for the posterior.
    """
    job = _Job(as_code(code), llr, max_log, prior, length, unknown_start, True)
    sent = np.resize(np.array(job.code.puncture, bool), (job.steps, job.code.outputs))
    return job.run(lambda out: out[:, :, : job.code.outputs][:, sent], workers)


class _Job:
    def __init__(
        self,
        code: Code,
        llr: ArrayLike,
        max_log: bool,
        prior: ArrayLike | None,
        length: int | None,
        unknown_start: bool,
        extrinsic: bool,
    ) -> None:
        check_size(code)
        self.code, self.values, self.max_log, self.extrinsic = (
            code,
            as_soft(llr),
            max_log,
            extrinsic,
        )
        self.length = frame_length(code, self.values.shape[-1], length)
        self.steps, self.dtype = (
            self.length // code.inputs + code.tail_steps,
            float_type(self.values),
        )
        self.prior = None if prior is None else self._take_prior(as_soft(prior))
        self.lanes = VECTOR_BYTES // self.dtype.itemsize
        self.anywhere = np.zeros((1, code.states), self.dtype)
        self.zero = only(np.zeros(1), code.states, self.dtype)
        self.start = self.anywhere if unknown_start else self.zero
        self.warm_up = 2 * code.merge_steps

    def _take_prior(self, prior: np.ndarray) -> np.ndarray:
        shape = (*self.values.shape[:-1], self.length)
        if prior.shape != shape[len(shape) - prior.ndim :]:
            raise ValueError(
                f"prior needs an LLR for each message bit, shape {shape}, not {prior.shape}"
            )
        check_no_nan(prior, "priors")
        return rows_of(np.broadcast_to(prior, shape))

    def run(self, pick: Callable[[np.ndarray], np.ndarray], workers: int | None) -> np.ndarray:
        """`pick` takes the wanted LLRs from (frame, step, bit)."""
        code, rows = self.code, rows_of(self.values)
        size = math.prod(pick(np.empty((0, self.steps, code.outputs + code.inputs))).shape[1:])
        result = np.empty((len(rows), size), self.dtype)

        def work(part: slice) -> None:
            llr, prior = (
                rows[part].astype(self.dtype, copy=False),
                None if self.prior is None else self.prior[part],
            )
            out, likelihood = self._decode(llr, prior, result[part])
            if not np.isfinite(likelihood).all() or np.isnan(llr.min(initial=0)):
                check_no_nan(self.values)
                refuse_contradiction()
            if out is not None:
                result[part] = pick(out).reshape(len(out), size)

        if result.size:
            block = max(
                (1 << 17) // self.steps // self.lanes * self.lanes,
                self.lanes * (self.steps <= _LONGEST_PIECE),
                1,
            )
            in_blocks(work, len(rows), block, 10 * len(rows) * self.steps * code.states, workers)
        return result.reshape(*self.values.shape[:-1], size)

    def _decode(
        self, llr: np.ndarray, prior: np.ndarray | None, result: np.ndarray
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """The LLRs by (frame, step, bit), or None if they went straight into `result`."""
        code = self.code
        pieces = max(min(self.lanes // len(llr), self.steps // (2 * self.warm_up)), 1)
        if self.steps > _LONGEST_PIECE:
            pieces = math.ceil(self.steps / _LONGEST_PIECE / self.lanes) * self.lanes
        frames = lay_out(code, llr, self.length, prior, pieces > 2 or is_uneven(code))
        if code.termination == "tailbite":
            return self._circles(frames)
        if pieces > 2:
            return self._in_pieces(frames, pieces)
        end = self.zero if code.tail_steps else self.anywhere
        out, likelihood, _, _ = self._kernel(
            frames, self.start, end, None if self.extrinsic else result
        )
        return out if self.extrinsic else None, likelihood

    def _kernel(
        self,
        frames: Frames,
        starts: np.ndarray,
        ends: np.ndarray,
        out: np.ndarray | None = None,
        seams: bool = False,
        apart: bool = False,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The LLRs, each frame's log-likelihood, and with `seams` its last alpha and first beta."""
        code, count, steps = self.code, len(frames.llr), len(frames.places)
        lanes = 1 if count == 1 and code.states > 256 else self.lanes
        tables = tables_for(code, lanes, frames.with_message, frames.with_entering)
        row_bytes = code.states * lanes * self.dtype.itemsize
        block = min(max(_ALPHA_BYTES // row_bytes, math.isqrt(steps)), steps)
        check_scratch(
            (block + steps / block) * row_bytes + 3 * steps * tables.width * VECTOR_BYTES,
            f"{steps} steps of {code.short}",
        )
        unrolled = code.states if code.states << code.inputs <= 32 else None
        form = Form(
            "max" if self.max_log else "log",
            self.dtype.name,
            lanes,
            code.inputs,
            tables.width,
            unrolled,
            self.extrinsic,
            apart,
        )
        bits = form.results
        full = np.empty((count, steps * bits), form.result_type) if out is None else out
        likelihood, (alpha, beta) = (
            np.empty(count + lanes),
            np.empty((2, count * seams, code.states), self.dtype),
        )
        forward_backward(form).run(
            *tables[1:4],
            frames.places,
            block,
            frames.llr,
            starts,
            ends,
            full,
            likelihood,
            alpha,
            beta,
        )
        return full.reshape(count, -1, bits), likelihood[:count], alpha, beta

    def _in_pieces(self, frames: Frames, pieces: int) -> tuple[np.ndarray, np.ndarray]:
        """Cut each frame into rows. Their edge scores are guessed from a warm-up, checked against
        their neighbours' and redone until they agree to rounding."""
        count, (steps, width) = len(frames.llr), frames.places.shape
        piece = -(-steps // pieces)
        dense = np.zeros((count, pieces * piece * width), self.dtype)
        padded = np.concatenate([frames.llr, dense[:, :1]], axis=1)
        dense[:, : steps * width] = padded.take(frames.places.ravel(), axis=1)
        dense = dense.reshape(-1, piece * width)

        def run(rows: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, ...]:
            places = np.arange(rows.shape[1], dtype=np.int32).reshape(-1, width)
            return self._kernel(
                frames._replace(llr=np.ascontiguousarray(rows), places=places),
                starts,
                ends,
                seams=True,
            )

        def handed_on(scores: np.ndarray, shift: int, outer: np.ndarray) -> np.ndarray:
            moved = np.roll(scores, shift, axis=0)
            moved[0 if shift > 0 else pieces - 1 :: pieces] = outer
            with np.errstate(invalid="ignore"):
                return moved - moved.max(axis=1, keepdims=True)

        warm = min(self.warm_up, piece) * width
        alpha = run(dense[:, -warm:], self.anywhere, self.anywhere)[2]
        beta = run(dense[:, :warm], self.anywhere, self.anywhere)[3]
        starts, ends = handed_on(alpha, 1, self.start), handed_on(beta, -1, self.anywhere)
        out, likelihood, alpha, beta = run(dense, starts, ends)
        rounding = 200 * float(np.finfo(self.dtype).eps)
        for _ in range(pieces):
            new = handed_on(alpha, 1, self.start), handed_on(beta, -1, self.anywhere)
            same = np.isclose(new, (starts, ends), rounding, rounding, equal_nan=True).all(
                axis=(0, 2)
            )
            if same.all():
                break
            redo, (starts[~same], ends[~same]) = ~same, (x[~same] for x in new)
            out[redo], likelihood[redo], alpha[redo], beta[redo] = run(
                dense[redo], starts[redo], ends[redo]
            )
        return out.reshape(count, pieces * piece, -1)[:, :steps], likelihood

    def _circles(self, frames: Frames) -> tuple[np.ndarray, np.ndarray]:
        """A tail-biting frame is a sum over the states in which it may start and end."""
        count, states = len(frames.llr), self.code.states
        plus = np.maximum if self.max_log else np.logaddexp
        together = max(min((1 << 21) // (count * max(frames.llr.shape[1], states)), states), 1)
        totals = np.array(-np.inf)
        for first in range(0, states, together):
            some = np.arange(first, min(first + together, states))
            edge, rows = (
                only(some.repeat(count), states, self.dtype),
                np.tile(frames.llr, (len(some), 1)),
            )
            out, _, _, _ = self._kernel(frames._replace(llr=rows), edge, edge, apart=True)
            out = np.fmax(out, -np.inf).reshape(
                len(some), count, self.steps, -1, 2
            )  # NaN: no circle
            totals = plus(totals, plus.reduce(out))
        return totals[..., 0] - totals[..., 1], totals.max(axis=-1)
