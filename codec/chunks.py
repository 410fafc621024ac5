"""Running shift registers many steps at a time.

An encoder is linear. So the coded bits and the next state of a whole chunk of steps are the XOR
of a few table entries, one for each byte of the chunk's message and of the state. Feedback,
puncturing and inversion only change the tables, which come from `Registers.step`.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from dfree.codec.registers import Registers
from dfree.kernels.compiler import kernel
from dfree.kernels.flow import Variable, loop
from dfree.kernels.memory import Array
from dfree.kernels.registers import move_bits
from dfree.kernels.vector import Value, anywhere, constant, select

_HALF = 32  # a chunk has up to this many message bits and state bits, and twice as many coded


class Machine(NamedTuple):
    registers: Registers
    puncture: tuple[int, ...] = (1,)
    inverted: int = 0  # a mask of label bits

    @property
    def outputs(self) -> int:
        return len(self.registers.generators[0])

    @property
    def chunk_steps(self) -> int:
        most = min(_HALF // len(self.registers.memories), 2 * _HALF // self.outputs)
        period = len(self.puncture) // math.gcd(len(self.puncture), self.outputs)
        return most // period * period or most

    def run(
        self, bits: np.ndarray, states: np.ndarray, coded: np.ndarray, tail: int = 0, step: int = 0
    ) -> bool:
        """Encode rows of `bits`, and `tail` more steps, from `step` of a stream into `coded`.

        `states` holds each row's state and is updated. False means that a bit was not 0 or 1.
        """
        schedule = _schedule(self, bits.shape[1], tail, step * self.outputs % len(self.puncture))
        state_bytes = -(-sum(self.registers.memories) // 8)
        return not _run_chunks(state_bytes).run(*schedule, bits, states, coded)


@functools.lru_cache(256)
def _schedule(machine: Machine, length: int, tail: int, phase: int) -> tuple:
    """Tables and (message bits, coded bits) for a cycle of whole chunks, then for the ending."""
    inputs, size = len(machine.registers.memories), machine.chunk_steps
    whole, rest = divmod(length // inputs, size)
    period = len(machine.puncture)
    cycle = min(whole, period // math.gcd(period, size * machine.outputs))
    chunks = [(i * size, size, False) for i in range(cycle)] + [(whole * size, rest, False)]
    chunks += [(length // inputs + i, min(size, tail - i), True) for i in range(0, tail, size)]
    tables, sizes = [], []
    for first, steps, is_tail in chunks:
        table, sent = _table(machine, steps, is_tail, (phase + first * machine.outputs) % period)
        tables.append(table)
        sizes.append((0 if is_tail else steps * inputs, sent))
    return np.array(tables), np.array(sizes, np.int64), cycle, whole


@functools.lru_cache(256)
def _table(machine: Machine, steps: int, is_tail: bool, phase: int) -> tuple[np.ndarray, int]:
    """(byte, its value) -> (coded bits, next state), and the number of coded bits."""
    coded, states = _unit_responses(machine.registers, machine.chunk_steps, is_tail)[steps]
    pattern = machine.puncture
    sent = [i for i in range(steps * machine.outputs) if pattern[(phase + i) % len(pattern)]]
    table = byte_tables(np.stack([move_bits(coded, sent, range(len(sent))), states], axis=-1))
    inverted = sum((machine.inverted >> i % machine.outputs & 1) << at for at, i in enumerate(sent))
    table[0, :, 0] ^= np.uint64(inverted)
    return table, len(sent)


def byte_tables(units: np.ndarray) -> np.ndarray:
    """A linear map by (byte, its value), from what it makes of each single bit."""
    by_byte = units.reshape(-1, 8, *units.shape[1:])
    table = np.zeros_like(by_byte[:, :1])
    for bit in range(8):
        table = np.concatenate([table, table ^ by_byte[:, bit, None]], axis=1)
    return table


@functools.lru_cache(64)
def _unit_responses(registers: Registers, steps: int, is_tail: bool) -> list[np.ndarray]:
    """After each number of steps: the coded bits and state due to each message and state bit."""
    inputs, outputs = len(registers.memories), len(registers.generators[0])
    unit, none = 1 << np.arange(_HALF), np.zeros(_HALF, np.int64)
    messages = np.concatenate([unit, none])
    state = np.concatenate([none, unit % (1 << sum(registers.memories))])
    coded = np.zeros(2 * _HALF, np.int64)
    responses = [np.array([coded, state]).view(np.uint64)]
    for step in range(steps):
        message = registers.tail(state) if is_tail else messages >> step * inputs
        state, label = registers.step(state, message)
        coded = coded | label << step * outputs
        responses.append(np.array([coded, state]).view(np.uint64))
    return responses


@kernel
def _run_chunks(
    state_bytes: int,
    tables: Array,
    sizes: Array,
    cycle: Value,
    whole: Value,
    bits: Array,
    states: Array,
    coded: Array,
) -> Value:
    tables, sizes = tables.reshape(tables.shape[0], 8, 256, 2), sizes.reshape(sizes.shape[0], 2)
    seen = Variable(constant(0, np.uint8, _HALF))
    state, read, written = Variable(constant(0, np.uint64)), Variable(0), Variable(0)

    def run(chunk: Value) -> None:
        # Reading and writing run on into the next row: unused bits have no effect in the tables,
        # and spare output is overwritten.
        values = bits.load_within(read, _HALF, 0, bits.size)
        seen.set(seen | values)
        message = (values != 0).view(np.uint32)
        word, following = constant(0, np.uint64), constant(0, np.uint64)
        for byte in range(_HALF // 8 + state_bytes):
            value = (message >> 8 * byte if 8 * byte < _HALF else state >> 8 * byte - _HALF) & 255
            word ^= tables[chunk, byte, value, 0]
            following ^= tables[chunk, byte, value, 1]
        state.set(following)
        coded.store_within(written, word.view(bool).astype(np.uint8), 0, coded.size)
        read.set(read + sizes[chunk, 0])
        written.set(written + sizes[chunk, 1])

    for row in loop(bits.shape[0]):
        state.set(states[row])
        chunk = Variable(0)
        for _ in loop(whole):
            run(chunk)
            chunk.set(select(chunk + 1 == cycle, 0, chunk + 1))
        for ending in loop(cycle, sizes.shape[0]):
            run(ending)
        states[row] = state
    return anywhere(seen > 1)
