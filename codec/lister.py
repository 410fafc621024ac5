"""Setting the N-best search to work on a code's frames."""

import functools

import numpy as np

from dfree.codec.code import Code
from dfree.codec.crc import CRC
from dfree.codec.received import refuse_contradiction
from dfree.codec.scoring import float_type, is_uneven, lay_out, only, tables_for
from dfree.codec.trellis import check_size, trellis
from dfree.kernels.checks import check_scratch
from dfree.kernels.forward_backward import Form, all_alphas
from dfree.kernels.nbest import NO_CHECKS, Graph, best_paths
from dfree.kernels.vector import VECTOR_BYTES

_NEAR_BYTES, _FAR_BYTES = 3 << 18, 24 << 20  # about a core's own cache, and the shared one
_MOST_TRIES = 16  # states of a tail-biting frame in one round


class Lister:
    """Lists the `count` best messages of `length` bits. With a CRC, only what is better than the
    first that passes is sure to be there."""

    def __init__(self, code: Code, length: int, count: int, crc: CRC | None = None) -> None:
        check_size(code)
        self.code, self.length, self.count, self.crc = code, length, count, crc
        self.steps = length // code.inputs + code.tail_steps

    def lists(self, llr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The messages (frame, rank, L) and their scores, which are -inf past a list's end."""
        code, count = self.code, self.count
        if llr.dtype == np.float32 and (np.isfinite(llr) & (abs(llr) > 1e30)).any():
            llr = llr.astype(np.float64)  # their sums would overflow, and end the list early
        check_scratch(
            self._frame_bytes(llr), f"a list of {count} for {self.length} bits of {code.short}"
        )
        messages = np.zeros((len(llr), count, self.length), np.uint8)
        scores = np.full((len(llr), count), -np.inf)
        for rows in self._groups(llr, len(llr)):
            values = llr[rows].astype(float_type(llr), copy=False)
            if code.termination == "tailbite" and self.length:
                self._circles(values, messages[rows], scores[rows])
            else:
                messages[rows], scores[rows] = self._search(values, np.zeros(1), scores[rows, 0])
        if not (scores[:, 0] > -np.inf).all():
            refuse_contradiction()
        return messages, scores

    def passing(self, messages: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Which of the listed messages pass the CRC."""
        good = (scores > -np.inf) & bool(self.crc)
        if self.crc:
            good[good] = self.crc.passes(messages[good])
        return good

    def _circles(self, llr: np.ndarray, messages: np.ndarray, scores: np.ndarray) -> None:
        """A tail-biting list is the best of a list for each state. A search from all states at
        once bounds each of those, so they are taken in order until none can matter."""
        alpha, _, removed, _ = self._forward(llr, np.zeros((1, self.code.states), llr.dtype))
        bounds = np.concatenate(alpha[:, -1].transpose(0, 2, 1))[: len(llr)] + removed[:, None]
        del alpha
        order, floors = np.argsort(-bounds, axis=1, kind="stable"), scores[:, -1].copy()
        bounds, done = np.take_along_axis(bounds, order, axis=1), 0
        while done < self.code.states and len(rows := np.flatnonzero(bounds[:, done] > floors)):
            room = max(_FAR_BYTES // (len(rows) * self.count * self.length), 1)
            states = order[rows, done : done + min(done + 1, _MOST_TRIES, room)]
            tried, done = rows.repeat(states.shape[1]), done + states.shape[1]
            parts = [
                self._search(llr[tried[part]], states.ravel()[part], floors[tried[part]])
                for part in self._groups(llr, len(tried))
            ]
            new, new_scores = map(np.concatenate, zip(*parts, strict=True))
            more = np.hstack([messages[rows], new.reshape(len(rows), -1, self.length)])
            rivals = np.hstack([scores[rows], new_scores.reshape(len(rows), -1)])
            best = np.arange(len(rows))[:, None], np.argsort(-rivals, 1, "stable")[:, : self.count]
            messages[rows], scores[rows] = more[best], rivals[best]
            enough = self.passing(messages[rows], scores[rows])
            enough[:, -1] = True
            floors[rows] = scores[rows, enough.argmax(axis=1)]

    def _search(
        self, llr: np.ndarray, states: np.ndarray, floors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lists of the paths from one state, or one for each frame, that beat the floors."""
        code = self.code
        starts = only(states, code.states, llr.dtype)
        ends = np.zeros(starts.shape) if code.termination == "truncate" else starts.astype(float)
        alpha, local, removed, with_entering = self._forward(llr, starts)
        checks = _checks(str(self.crc), self.length, code.inputs) if self.crc else NO_CHECKS
        paths, _, scores = best_paths(
            *_graph(code, with_entering), alpha, local, ends, floors - removed, self.count, checks
        )
        bits = paths[..., : self.length // code.inputs]
        if code.inputs > 1:
            bits = _bits_of(code.inputs).take(bits, axis=0).reshape(*scores.shape, self.length)
        return bits, np.where(scores > -np.inf, scores + removed[:, None], -np.inf)

    def _forward(
        self, llr: np.ndarray, starts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        """The scores of all nodes and branches, what was taken off each frame's last ones, and
        whether the branches' labels hold the entering bits."""
        code, lanes = self.code, self._lanes(llr, len(llr))
        frames = lay_out(code, llr, self.length, None, is_uneven(code))
        tables, vectors = (
            tables_for(code, lanes, False, frames.with_entering),
            -(-len(llr) // lanes),
        )
        alpha = np.empty((vectors, self.steps + 1, code.states, lanes), llr.dtype)
        local = np.empty((vectors, self.steps, len(tables.labels), lanes), llr.dtype)
        removed = np.empty(vectors * lanes)
        all_alphas(Form("max", llr.dtype.name, lanes, code.inputs, tables.width, ())).run(
            tables.labels, tables.into, frames.places, frames.llr, starts, alpha, local, removed
        )
        # Once a frame has no path, what was taken off means nothing.
        return (
            alpha,
            local,
            np.where(np.isfinite(removed), removed, 0)[: len(llr)],
            frames.with_entering,
        )

    def _frame_bytes(self, llr: np.ndarray) -> int:
        return (self.steps + 1) * (self.code.states * float_type(llr).itemsize + 2 * self.count)

    def _lanes(self, llr: np.ndarray, frames: int) -> int:
        """Whole vectors, unless they would be mostly idle or their scores would leave the cache."""
        for lanes in (VECTOR_BYTES // float_type(llr).itemsize, 4):
            if lanes * self._frame_bytes(llr) < (_FAR_BYTES if 3 * frames > lanes else _NEAR_BYTES):
                return lanes
        return 1

    def _groups(self, llr: np.ndarray, frames: int) -> list[slice]:
        lanes = self._lanes(llr, frames)
        together = max(_NEAR_BYTES // self._frame_bytes(llr) // lanes, 1) * lanes
        return [slice(first, first + together) for first in range(0, frames, together)]


def _bits_of(inputs: int) -> np.ndarray:
    """The message bits of each number that a step can take in."""
    return (np.arange(1 << inputs)[:, None] >> np.arange(inputs) & 1).astype(np.uint8)


@functools.lru_cache(8)
def _checks(crc: str, length: int, inputs: int) -> np.ndarray:
    """What each step's message bits add to the CRC's syndrome."""
    units = CRC(crc).syndromes(length).reshape(-1, 1, inputs)
    return np.ascontiguousarray(np.bitwise_xor.reduce(units * _bits_of(inputs), axis=-1))


@functools.lru_cache(8)
def _graph(code: Code, with_entering: bool) -> tuple[Graph, np.ndarray]:
    """The trellis by edge, and each edge's message bits as a number."""
    order = np.argsort(trellis(code).next_state.ravel(), kind="stable")
    numbers, fan = tables_for(code, 1, False, with_entering).numbers, 1 << code.inputs
    graph = Graph(
        np.arange(code.states + 1) * fan, order // fan, np.zeros(len(order)), numbers.ravel()[order]
    )
    return graph, (order % fan).astype(np.uint8)
