"""Soft output: the BCJR algorithm (Bahl, Cocke, Jelinek and Raviv, 1974)."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from dfree.codec.code import Code, as_code
from dfree.codec.posteriors import LONGEST_PIECE, Solver
from dfree.codec.received import refuse_contradiction
from dfree.codec.scoring import float_type, frame_length
from dfree.codec.trellis import check_size
from dfree.kernels.checks import as_soft, check_no_nan, rows_of
from dfree.kernels.threads import in_blocks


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
    Viterbi's bits, with 0 for a tie. `prior` holds LLRs of the message bits, and `extrinsic`
    leaves each bit's own prior out of its result. With `unknown_end` the frame has no tail, as
    under `truncate`.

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
        self.code, self.values, self.extrinsic = code, as_soft(llr), extrinsic
        self.length = frame_length(code, self.values.shape[-1], length)
        self.steps, self.dtype = (
            self.length // code.inputs + code.tail_steps,
            float_type(self.values),
        )
        self.prior = None if prior is None else self._take_prior(as_soft(prior))
        # Probabilities are fast, and logs take over where those would underflow.
        rings = (
            ["max"] if max_log else ["log"] if code.termination == "tailbite" else ["sum", "log"]
        )
        self.solvers = [Solver(code, ring, self.dtype, extrinsic, unknown_start) for ring in rings]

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
            llr = rows[part].astype(self.dtype, copy=False)
            for solver in self.solvers:
                prior = None if self.prior is None else self.prior[part]
                out = solver.solve(
                    llr, self.length, prior, None if self.extrinsic else result[part]
                )
                if out is not None:
                    if not np.may_share_memory(out, result):
                        result[part] = pick(out).reshape(len(out), size)
                    if solver.ring != "sum" or not np.isnan(result[part].min()):
                        return
            check_no_nan(self.values)
            refuse_contradiction()

        if result.size:
            lanes = self.solvers[0].lanes if self.steps <= LONGEST_PIECE else 1
            block = max((1 << 23) // (self.steps * max(code.states, 16) * lanes), 1) * lanes
            in_blocks(work, len(rows), block, 10 * len(rows) * self.steps * code.states, workers)
        else:
            check_no_nan(self.values)
        return result.reshape(*self.values.shape[:-1], size)
