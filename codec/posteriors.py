"""Laying frames out for the forward-backward kernel: whole, in pieces, or once for each state."""

import math
from typing import NamedTuple

import numpy as np

from dfree.codec.code import Code
from dfree.codec.scoring import Frames, is_uneven, lay_out, only, tables_for
from dfree.codec.trellis import trellis
from dfree.kernels.checks import check_scratch
from dfree.kernels.forward_backward import Form, forward_backward
from dfree.kernels.vector import VECTOR_BYTES

# Of forward scores kept at once, unless the square root of the steps needs more.
_ALPHA_BYTES = 12 << 20
LONGEST_PIECE = 8192


class Outcome(NamedTuple):
    llr: np.ndarray  # by (frame, step, bit)
    failed: np.ndarray
    last_alpha: np.ndarray
    first_beta: np.ndarray


class Solver:
    """Finds the LLRs of frames of one code, under one semiring."""

    def __init__(
        self, code: Code, ring: str, dtype: np.dtype, extrinsic: bool, unknown_start: bool
    ) -> None:
        self.code, self.ring, self.dtype, self.extrinsic = code, ring, dtype, extrinsic
        self.lanes, self.warm_up = VECTOR_BYTES // dtype.itemsize, 2 * code.merge_steps
        self.anywhere, self.zero = (
            np.zeros((1, code.states), dtype),
            only(np.zeros(1), code.states, dtype),
        )
        self.start = self.anywhere if unknown_start else self.zero

    def solve(
        self, llr: np.ndarray, length: int, prior: np.ndarray | None, room: np.ndarray | None
    ) -> np.ndarray | None:
        """The LLRs by (frame, step, bit), or None if a frame has failed. They may be in `room`."""
        code, steps = self.code, length // self.code.inputs + self.code.tail_steps
        pieces = min(self.lanes // len(llr), steps // self.warm_up)
        if steps > LONGEST_PIECE:
            pieces = math.ceil(steps / LONGEST_PIECE / self.lanes) * self.lanes
        frames = lay_out(code, llr, length, prior, pieces > 3 or is_uneven(code))
        if code.termination == "tailbite":
            return self._circles(frames)
        if pieces > 3:
            return self._in_pieces(frames, pieces)
        outcome = self._run(
            frames, self.start, self.zero if code.tail_steps else self.anywhere, room=room
        )
        return None if outcome.failed.any() else outcome.llr

    def _run(
        self,
        frames: Frames,
        starts: np.ndarray,
        ends: np.ndarray,
        seams: bool = False,
        room: np.ndarray | None = None,
    ) -> Outcome:
        code, count, steps = self.code, len(frames.llr), len(frames.places)
        lanes = 1 if count == 1 and code.states > 256 else self.lanes
        tables = tables_for(code, lanes, frames.with_message, frames.with_entering)
        small = code.states << code.inputs <= 32
        unrolled = tuple(map(tuple, trellis(code).next_state.tolist())) if small else ()
        kind = (self.ring, self.dtype.name, lanes, code.inputs, tables.width, unrolled)
        form = Form(*kind, self.extrinsic, apart=code.termination == "tailbite")
        row_bytes = code.states * lanes * np.dtype(form.working).itemsize
        block = min(max(_ALPHA_BYTES // row_bytes, math.isqrt(steps)), steps)
        symbol_bytes = 3 * steps * tables.width * VECTOR_BYTES
        check_scratch(
            (block + steps / block) * row_bytes + symbol_bytes, f"{steps} steps of {code.short}"
        )
        out = np.empty((count, steps * form.results), form.result_type) if room is None else room
        failed = np.empty(count + lanes, np.uint8)
        alpha, beta = np.empty((2, count * seams, code.states), self.dtype)
        given = (*tables[1:4], frames.places, block, frames.llr, starts, ends)
        forward_backward(form).run(*given, out, failed, alpha, beta)
        return Outcome(out.reshape(count, -1, form.results), failed[:count], alpha, beta)

    def _in_pieces(self, frames: Frames, pieces: int) -> np.ndarray | None:
        """Cut each frame into rows. Their edge scores are guessed from a warm-up, checked against
        their neighbours' and redone until they agree to rounding."""
        count, (steps, width) = len(frames.llr), frames.places.shape
        piece = -(-steps // pieces)
        dense = np.zeros((count, pieces * piece * width), self.dtype)
        padded = np.concatenate([frames.llr, dense[:, :1]], axis=1)
        dense[:, : steps * width] = padded.take(frames.places.ravel(), axis=1)
        dense = dense.reshape(-1, piece * width)

        def run(rows: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Outcome:
            places = np.arange(rows.shape[1], dtype=np.int32).reshape(-1, width)
            return self._run(
                frames._replace(llr=np.ascontiguousarray(rows), places=places), starts, ends, True
            )

        def handed_on(alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
            edges = np.array([np.roll(alpha, 1, axis=0), np.roll(beta, -1, axis=0)])
            edges[0, ::pieces], edges[1, pieces - 1 :: pieces] = self.start, self.anywhere
            with np.errstate(invalid="ignore"):
                return edges - edges.max(axis=2, keepdims=True)

        warm, free = min(self.warm_up, piece) * width, (self.anywhere, self.anywhere)
        edges = handed_on(
            run(dense[:, -warm:], *free).last_alpha, run(dense[:, :warm], *free).first_beta
        )
        outcome, rounding = run(dense, *edges), 200 * float(np.finfo(self.dtype).eps)
        for _ in range(pieces):
            new = handed_on(outcome.last_alpha, outcome.first_beta)
            redo = ~np.isclose(new, edges, rounding, rounding, equal_nan=True).all(axis=(0, 2))
            if outcome.failed.any() or not redo.any():
                break
            edges[:, redo] = new[:, redo]
            for whole, part in zip(
                outcome, run(dense[redo], edges[0, redo], edges[1, redo]), strict=True
            ):
                whole[redo] = part
        return (
            None
            if outcome.failed.any()
            else outcome.llr.reshape(count, pieces * piece, -1)[:, :steps]
        )

    def _circles(self, frames: Frames) -> np.ndarray | None:
        """A tail-biting frame is a sum over the states in which it may start and end."""
        count, states = len(frames.llr), self.code.states
        plus, totals = np.maximum if self.ring == "max" else np.logaddexp, np.array(-np.inf)
        together = max(min((1 << 21) // (count * max(frames.llr.shape[1], states)), states), 1)
        possible = np.zeros(count, bool)
        for first in range(0, states, together):
            some = np.arange(first, min(first + together, states))
            edge = only(some.repeat(count), states, self.dtype)
            outcome = self._run(
                frames._replace(llr=np.tile(frames.llr, (len(some), 1))), edge, edge
            )
            possible |= ~outcome.failed.reshape(len(some), count).all(axis=0)
            # A state that only one known bit forbids still counts in that bit's extrinsic value.
            scores = np.where(np.isnan(outcome.llr), -np.inf, outcome.llr)
            totals = plus(
                totals, plus.reduce(scores.reshape(len(some), count, len(frames.places), -1, 2))
            )
        return totals[..., 0] - totals[..., 1] if possible.all() else None
