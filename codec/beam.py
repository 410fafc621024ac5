"""Approximate decoding of large trellises, by keeping only the best few states at each step."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from dfree.codec.chunks import Machine, byte_tables
from dfree.codec.code import Code, as_code
from dfree.codec.encoder import encode
from dfree.codec.events import fits_event_graph
from dfree.codec.received import as_llr, take
from dfree.codec.registers import Registers
from dfree.codec.scoring import frame_length
from dfree.codec.trellis import sent_places
from dfree.codec.viterbi import disagreement, viterbi
from dfree.kernels import limits
from dfree.kernels.checks import check_count, check_scratch, rows_of
from dfree.kernels.compiler import jit
from dfree.kernels.pruning import cut_off
from dfree.kernels.registers import cells

_ENTRIES = 4  # places at which a tail-biting frame is entered


def beam_viterbi(
    code: Code | str,
    received: ArrayLike,
    width: int = 256,
    *,
    hard: bool = False,
    length: int | None = None,
) -> np.ndarray:
    """An approximate decoding, (..., N) -> (..., L), of a code of any size up to K = 32.

    It keeps the `width` best states a step (the M-algorithm). Once it drops the right path it may
    not find it again, so errors come in long runs. A beam that holds every state is exact.
    """
    code, llr = as_code(code), as_llr(*take(received, hard))
    width, length = (
        check_count(width, "the beam's width", 1, limits.BEAM_WIDTH),
        frame_length(code, llr.shape[-1], length),
    )
    if not length or (width >= code.states and fits_event_graph(code)):
        return viterbi(code, received, hard=hard, length=length)
    steps = length // code.inputs + code.tail_steps
    check_scratch(4 * steps * width, f"a beam of {width} for {length} bits")
    places, signs = sent_places(code, steps).reshape(steps, -1), 1 - 2 * np.array(code.inverted)
    rows, history = rows_of(llr), np.empty((steps, width), np.int32)
    bits = np.empty((len(rows), length), np.uint8)
    for row, message in zip(rows, bits, strict=True):
        symbols = np.append(row, 0.0)[places].clip(-1e200, 1e200) * signs
        if code.termination == "tailbite":
            guesses = _circles(code, symbols, history)
            message[:] = guesses[disagreement(encode(code, guesses), row)[0].argmin()]
        else:
            known = np.zeros((steps, 2), np.int64)
            known[length // code.inputs :, 0] = -1
            message[:] = _follow(code, symbols, 0, known, history)[:length]
    return bits.reshape(*llr.shape[:-1], length)


def _follow(
    code: Code, symbols: np.ndarray, start: int, known: np.ndarray, history: np.ndarray
) -> np.ndarray:
    """The message on the best path found. `known` has a mask and values of entering bits a step."""
    entering = np.empty(len(symbols), np.int64)
    _search(*_step_tables(code.registers.open_loop()), symbols, start, known, history, entering)
    bits = (entering[:, None] >> np.arange(code.inputs) & 1).astype(np.uint8).reshape(1, -1)
    if not code.feedback:
        return bits[0]
    message = np.empty_like(bits)
    Machine(code.registers.unscrambler()).run(bits, np.array([start]), message)
    return message[0]


def _circles(code: Code, symbols: np.ndarray, history: np.ndarray) -> np.ndarray:
    """Messages from going once round the frame, entered where its symbols are most reliable."""
    steps, memory = len(symbols), sum(code.memories)
    span = min(2 * max(code.memories), steps)
    reliability = np.sqrt(np.abs(symbols)).sum(axis=1)
    windows = np.convolve(np.resize(reliability, steps + span - 1), np.ones(span), "valid")
    guesses = []
    for part in np.array_split(np.arange(steps), min(_ENTRIES, steps)):
        entry = part[windows[part].argmax()]
        turned, known = np.roll(symbols, -entry, axis=0), np.zeros((steps, 2), np.int64)
        start = _likely_state(code.registers.open_loop(), turned[:span]) % (1 << memory)
        for i, row in enumerate(cells(code.memories)):
            for back, cell in zip(range(1, steps + 1), reversed(row), strict=False):
                known[-back] |= 1 << i, (start >> cell & 1) << i
        guesses.append(np.roll(_follow(code, turned, start, known, history), entry * code.inputs))
    return np.array(guesses)


def _likely_state(registers: Registers, symbols: np.ndarray) -> int:
    """The first state (in the low bits) of the path through the most reliable independent signs."""
    equations, pivots = _equations(registers, len(symbols)), dict[int, int]()
    for i in np.argsort(-np.abs(symbols.ravel())).tolist():
        row = equations[i] << 1 | int(symbols.flat[i] < 0)
        while row > 1 and row.bit_length() in pivots:
            row ^= pivots[row.bit_length()]
        pivots.setdefault(row.bit_length(), row)
    solution = 1
    for top in sorted(top for top in pivots if top > 1):
        solution |= (pivots[top] & solution).bit_count() % 2 << top - 1
    return solution >> 1


@functools.lru_cache(8)
def _equations(registers: Registers, steps: int) -> list[int]:
    """Each coded bit as a mask over the first state and the inputs of all the steps."""
    memory, inputs = sum(registers.memories), len(registers.memories)
    unknown = np.arange(memory + steps * inputs)
    state, equations = (unknown < memory) << unknown % 63, []
    for step in range(steps):
        at = unknown - memory - step * inputs
        state, label = registers.step(state, ((at >= 0) & (at < inputs)) << at % inputs)
        for j in range(len(registers.generators[0])):
            equations.append(sum(1 << i for i in np.flatnonzero(label >> j & 1).tolist()))
    return equations


@functools.lru_cache(8)
def _step_tables(registers: Registers) -> tuple[np.ndarray, np.ndarray]:
    """(next state, label) is the XOR of an entry for each state byte and one for the input."""
    units = (1 << np.arange(32)) % (1 << sum(registers.memories))
    inputs = np.arange(1 << len(registers.memories))
    return byte_tables(np.stack(registers.step(units, 0), axis=1)), np.stack(
        registers.step(0 * inputs, inputs), axis=1
    )


@jit
def _search(
    by_state: np.ndarray,
    by_input: np.ndarray,
    symbols: np.ndarray,
    start: int,
    known: np.ndarray,
    history: np.ndarray,
    entering: np.ndarray,
) -> None:
    (steps, width), fan = history.shape, len(by_input)
    states, costs, alive = np.full(width, start), np.zeros(width), 1
    reached, origin = np.empty(width * fan, np.int64), np.empty(width * fan, np.int64)
    total, work = np.empty(width * fan), np.empty(width * fan)
    slots = np.zeros(
        1 << int(np.log2(width * fan)) + 3, np.int64
    )  # a hash table of the states reached
    made = 0  # all candidates before this step, so that older slots read as empty
    for step in range(steps):
        count = 0
        for path in range(alive):
            state = label = 0
            for byte in range(4):
                value = states[path] >> 8 * byte & 255
                state, label = state ^ by_state[byte, value, 0], label ^ by_state[byte, value, 1]
            for bits in range(fan):
                if bits & known[step, 0] != known[step, 1]:
                    continue
                target, cost = state ^ by_input[bits, 0], costs[path]
                for j in range(symbols.shape[1]):
                    sign = 2 * ((label ^ by_input[bits, 1]) >> j & 1) - 1
                    cost += max(sign * symbols[step, j], 0.0)
                slot = (target * 0x9E3779B1 >> 15) & len(slots) - 1
                while slots[slot] > made and reached[slots[slot] - made - 1] != target:
                    slot = slot + 1 & len(slots) - 1
                if slots[slot] <= made:
                    count += 1
                    slots[slot], reached[count - 1], total[count - 1] = made + count, target, np.inf
                i = slots[slot] - made - 1
                if cost < total[i]:
                    total[i], origin[i] = cost, path * fan + bits
        made += count
        limit, ties = cut_off(total[:count], width, work)
        alive = 0
        for i in range(count):
            if alive < width:
                states[alive], costs[alive], history[step, alive] = reached[i], total[i], origin[i]
                ties -= total[i] == limit
                alive += (total[i] < limit) | (total[i] == limit) & (ties >= 0)
    path = 0
    for other in range(alive):
        path = other if costs[other] < costs[path] else path
    for step in range(steps - 1, -1, -1):
        path, entering[step] = divmod(history[step, path], fan)
