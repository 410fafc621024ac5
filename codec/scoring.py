"""A code's trellis as the forward-backward kernels take it, and frames to go with it."""

import functools
from typing import NamedTuple

import numpy as np

from dfree.codec.code import Code
from dfree.codec.encoder import circular_states
from dfree.codec.trellis import inversion_mask, sent_places, trellis
from dfree.kernels.checks import check_count
from dfree.kernels.recursion import edges_into, number_labels, pack_edges


class Tables(NamedTuple):
    """A label holds the coded bits, and then any message bits and any bits that enter."""

    width: int
    labels: np.ndarray
    into: np.ndarray
    leaving: np.ndarray
    numbers: np.ndarray  # of the label, by state and message


@functools.lru_cache(32)
def tables_for(code: Code, lanes: int, with_message: bool, with_entering: bool) -> Tables:
    (next_state, label, tail), width = trellis(code), code.outputs
    label, messages = label ^ inversion_mask(code), np.arange(1 << code.inputs)
    for wanted, bits in ((with_message, messages), (with_entering, messages ^ tail[:, None])):
        label, width = label | bits * wanted << width, width + code.inputs * wanted
    labels, numbers = number_labels(label, width)
    edges = pack_edges(np.arange(code.states)[:, None], numbers, lanes)
    into = edges_into(next_state.ravel(), edges.ravel(), code.states)
    return Tables(width, labels, into, pack_edges(next_state, numbers, lanes), numbers)


class Frames(NamedTuple):
    """Rows of LLRs, and for each step and label bit its column: past the end for none."""

    llr: np.ndarray
    places: np.ndarray
    with_message: bool
    with_entering: bool


def lay_out(
    code: Code, llr: np.ndarray, length: int, prior: np.ndarray | None, force_tail: bool
) -> Frames:
    """With `force_tail` the zeros of the tail are known bits. Uneven registers need that."""
    steps = length // code.inputs + code.tail_steps
    entering = bool(code.tail_steps) and force_tail
    places = _places(code, steps, length, prior is not None, entering)
    extras = ([] if prior is None else [prior]) + [np.full((len(llr), 1), np.inf)] * entering
    columns = np.concatenate([llr, *extras], axis=1, dtype=llr.dtype) if extras else llr
    return Frames(np.ascontiguousarray(columns), places, prior is not None, entering)


@functools.lru_cache(16)
def _places(code: Code, steps: int, length: int, message: bool, entering: bool) -> np.ndarray:
    symbols, bit = code.sent(steps), np.arange(steps * code.inputs).reshape(steps, code.inputs)
    none = symbols + length * message + entering
    coded = sent_places(code, steps).reshape(steps, code.outputs)
    parts = [np.where(coded < symbols, coded, none)]
    parts += [np.where(bit < length, symbols + bit, none)] * message
    parts += [np.where(bit < length, none, none - 1)] * entering
    return np.concatenate(parts, axis=1, dtype=np.int32)


def is_uneven(code: Code) -> bool:
    return len(set(code.memories)) > 1


def float_type(llr: np.ndarray) -> np.dtype:
    """float32 if that holds the values exactly."""
    return np.dtype(np.float32 if np.can_cast(llr.dtype, np.float32) else np.float64)


def frame_length(code: Code, symbols: int, length: int | None) -> int:
    """The message bits of a frame that can exist."""
    found = code.message_length(symbols, None if length is None else check_count(length, "length"))
    if code.termination == "tailbite":
        circular_states(code, found)
    return found


def only(states: np.ndarray, count: int, dtype: np.dtype) -> np.ndarray:
    """Rows of scores that each allow one state."""
    return np.where(np.arange(count) == np.reshape(states, (-1, 1)), 0, -np.inf).astype(dtype)
