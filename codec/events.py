"""The graph of error events: paths that leave state 0 and end on their first return to it."""

import functools
from typing import NamedTuple

import numpy as np

from dfree.codec.code import Code, as_code
from dfree.codec.trellis import sent_masks, trellis
from dfree.kernels import limits


class Edges(NamedTuple):
    """Branches between nodes. A node is a state at one step of the puncturing period."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray  # sent ones
    ones: np.ndarray  # message ones

    def take(self, which: np.ndarray) -> "Edges":
        return Edges(*(column[which] for column in self))


def fits_event_graph(code: Code) -> bool:
    memory = sum(code.registers.padded().memories)
    small = memory <= limits.TRELLIS_MEMORY and code.inputs <= limits.TRELLIS_INPUTS
    return small and code.period * code.states << code.inputs <= limits.EVENT_BRANCHES


def branches(code: Code) -> Edges:
    next_state, label, _ = trellis(code)
    if not fits_event_graph(code):
        raise ValueError(
            f"{code.short:.40} has {code.period * label.size} branches in a puncturing period;"
            f" the limit for distances and bounds is {limits.EVENT_BRANCHES}"
        )
    phase, state, message = np.indices((code.period, *label.shape)).reshape(3, -1)
    return Edges(
        phase * code.states + state,
        (phase + 1) % code.period * code.states + next_state[state, message],
        np.bitwise_count(label[state, message] & sent_masks(code)[phase]).astype(np.int64),
        np.bitwise_count(message).astype(np.int64),
    )


@functools.lru_cache(256)
def is_catastrophic(code: Code | str) -> bool:
    """Whether an endless path that sends only zeros can carry message ones.

    Then a few channel errors, or none, can cause endless decoding errors.

    >>> is_catastrophic("6,5"), is_catastrophic("7,5")
    (True, False)
    """
    edges = branches(as_code(code))
    silent = edges.take(edges.weight == 0)
    while True:
        endless = np.isin(silent.source, silent.target) & np.isin(silent.target, silent.source)
        if endless.all():
            return bool(silent.ones.any())
        silent = silent.take(endless)


def refuse_catastrophic(code: Code) -> None:
    if is_catastrophic(code):
        raise ValueError(
            f"{code.short} is catastrophic: a few channel errors can cause endless decoding errors."
            " Check that its generators are octal with no common factor, and its puncturing"
        )


def event_graph(code: Code) -> tuple[Edges, int]:
    """The branches of events, and the number of nodes. Events run from node 0 to the last.

    Silent branches come last, each after any that lead to it.
    """
    refuse_catastrophic(code)
    edges, end = branches(code), code.period * code.states
    edges = edges.take((edges.source % code.states != 0) | (edges.ones != 0))
    edges = edges._replace(
        source=np.where(edges.source % code.states, edges.source, 0),
        target=np.where(edges.target % code.states, edges.target, end),
    )
    order, silent = [np.flatnonzero(edges.weight)], np.flatnonzero(edges.weight == 0)
    while len(silent):
        waits = np.isin(edges.source[silent], edges.target[silent])
        if waits.all():
            raise ValueError(
                f"{code.short} can circle for ever in silence, so its events cannot be counted;"
                " divide out the factor that its feedback shares with its generators"
            )
        order.append(silent[~waits])
        silent = silent[waits]
    return edges.take(np.concatenate(order)), end + 1
