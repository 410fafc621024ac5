"""Choosing the narrowest numbers in which a code's search is exact."""

import functools

import numpy as np

from dfree.codec.registers import Registers
from dfree.codec.trellis import trellis_of
from dfree.kernels import limits
from dfree.kernels.shape import MOST_MEMORY_FOR_FRAMES_IN_LANES, Shape
from dfree.kernels.vector import REGISTERS

_INT8 = np.dtype(np.int8)


def size_class(received: np.ndarray, hard: bool) -> int:
    """A power of two that no integer symbol exceeds; for floats, minus their width in bytes."""
    if hard:
        return 1
    if received.dtype == _INT8 or not received.size:
        return 128
    if received.dtype.kind == "f":
        return -4 if received.dtype.itemsize <= 4 else -8
    peak = max(int(received.max()) + 1, -int(received.min()), 128)
    if peak > limits.INTEGER_LLR:
        raise ValueError(
            f"an integer soft value is near {peak:.1e}, over the limit of 2^40; scale the values"
            " down, or pass floats with ±inf for known bits"
        )
    return 1 << (peak - 1).bit_length()


def choose_shape(registers: Registers, peak: int, scored: bool, windowed: bool) -> Shape:
    """The shape with the most steps a pass, in the narrowest lanes that cannot overflow."""
    inputs, outputs = len(registers.memories), len(registers.generators[0])
    label = trellis_of(registers).label
    antipodal = inputs == 1 and bool(label[1, 0] == label[0, 1] == 2**outputs - 1)

    def shape(symbol: str, metric: str, tag_bits: int, inside: bool) -> Shape:
        radix = 1 if windowed else max(min(tag_bits // inputs, *registers.memories), 1)
        form = (registers.memories, outputs, antipodal)
        return Shape(*form, symbol, peak == 1, metric, radix, inside, scored, windowed)

    most = REGISTERS.bit_length() - 2  # a group may fill half the registers, tags included
    if peak < 0:
        return shape(f"float{-8 * peak}", f"float{-8 * peak}", most - 1, False)
    memory = sum(registers.memories)
    for bits in (8, 16, 32, 64):
        if bits < memory <= MOST_MEMORY_FOR_FRAMES_IN_LANES:
            continue  # a state would not fit a lane
        for tag_bits, inside in [*((n, True) for n in range(most, 1, -1)), (most - 1, False)]:
            found = shape("int8" if peak <= 128 else f"int{bits}", f"int{bits}", tag_bits, inside)
            # A pass moves a metric by up to half its symbols' sum either way.
            moved = found.radix * outputs * peak
            reach = metric_spread(registers) * peak + moved // 2 + 2
            if reach << found.scale <= 1 << bits - 1:
                return found
    raise AssertionError("64 bits hold any metric within the limits")


@functools.lru_cache(64)
def metric_spread(registers: Registers) -> int:
    """The most symbols in which the survivors of two states need to differ.

    Any survivor can be steered to any other state in its last m steps, and by linearity the two
    then differ by an m-step path from state 0. Within m steps of a known start, two paths differ
    by a shorter path from any state. A tail keeps short registers at zero for some steps more.
    """
    next_state, label, _ = trellis_of(registers)
    longest, weight = max(registers.memories), np.bitwise_count(label)
    from_state = np.zeros(len(label), np.int64)
    for _ in range(longest - 1):
        from_state = (from_state[next_state] + weight).max(axis=1)
    from_zero = (from_state[next_state[0]] + weight[0]).max()
    uneven = (longest - min(registers.memories)) * len(registers.generators[0])
    return int(max(from_zero, from_state.max())) + uneven
