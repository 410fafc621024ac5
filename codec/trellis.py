"""The trellis of a code, as tables."""

import functools
from typing import NamedTuple

import numpy as np

from dfree.codec.code import Code, as_code
from dfree.codec.registers import Registers
from dfree.kernels import limits


class Trellis(NamedTuple):
    """Read-only tables by (state, message). Bit i of a message is input i."""

    next_state: np.ndarray
    label: np.ndarray  # bit j is output j, before inversion and puncturing
    tail: np.ndarray  # by state: the message that shifts zeros in


def check_size(code: Code) -> None:
    """Refuse a trellis past the limit, with the memory that it would need."""
    if code.inputs > limits.TRELLIS_INPUTS:
        raise ValueError(
            f"{code.short} has {code.inputs} inputs; a trellis can have {limits.TRELLIS_INPUTS}."
            " A punctured code reaches the same rate"
        )
    memory = sum(code.registers.padded().memories)
    if memory > limits.TRELLIS_MEMORY:
        need = 2**memory * (2 * 4 + 24 * 2**code.inputs + 2048 / 8) / 1e6
        raise ValueError(
            f"{code.short} has 2^{memory} states, whose tables and survivors for 2048 bits would"
            f" need {need:,.0f} MB of memory; the limit is 2^{limits.TRELLIS_MEMORY} states"
            f" (K = {limits.TRELLIS_MEMORY + 1}). beam_viterbi decodes it approximately"
        )


def trellis(code: Code | str) -> Trellis:
    """The tables of a code's trellis, each of shape (states, 2**inputs).

    >>> trellis("7,5").next_state.tolist()
    [[0, 2], [0, 2], [1, 3], [1, 3]]
    """
    code = as_code(code)
    check_size(code)
    return trellis_of(code.registers)


@functools.lru_cache(32)
def trellis_of(registers: Registers) -> Trellis:
    states = np.arange(1 << sum(registers.memories))
    messages = np.arange(1 << len(registers.memories))
    tables = Trellis(*registers.step(states[:, None], messages), registers.tail(states))
    for table in tables:
        table.flags.writeable = False
    return tables


def sent_masks(code: Code) -> np.ndarray:
    """For each step of the puncturing period, the label bits that are sent."""
    pattern = np.resize(code.puncture, (code.period, code.outputs))
    return pattern @ (1 << np.arange(code.outputs))


def inversion_mask(code: Code) -> int:
    return sum(flag << j for j, flag in enumerate(code.inverted))


def sent_places(code: Code, steps: int) -> np.ndarray:
    """For each coded bit of a frame, its place among the sent ones: past the end if punctured."""
    sent = np.resize(np.array(code.puncture, bool), steps * code.outputs)
    return np.where(sent, np.cumsum(sent) - 1, code.sent(steps)).astype(np.int32)
