"""Slow, plain references that share no code with the product."""

import itertools

import numpy as np

from dfree.codec import Code


def step(code, registers, inputs):
    """One step of registers held as lists, newest first. `inputs=None` shifts zeros in."""
    outputs, following = [0] * code.outputs, []
    for i, register in enumerate(registers):
        top = len(register)
        entering = 0 if inputs is None else int(inputs[i])
        if code.feedback and inputs is not None:
            taps = (code.feedback[i] >> (top - 1 - d) & 1 for d in range(top))
            entering ^= sum(tap & bit for tap, bit in zip(taps, register, strict=True)) % 2
        window = [entering, *register]
        for j, generator in enumerate(code.generators[i]):
            outputs[j] ^= sum(bit & generator >> (top - d) for d, bit in enumerate(window)) % 2
        following.append(tuple(window[:-1]))
    return tuple(following), [bit ^ flag for bit, flag in zip(outputs, code.inverted, strict=True)]


def all_states(code):
    return itertools.product(*(itertools.product((0, 1), repeat=m) for m in code.memories))


def run(code, state, message, tail=0):
    coded = []
    for inputs in [*np.reshape(message, (-1, code.inputs)), *[None] * tail]:
        state, outputs = step(code, state, inputs)
        coded += outputs
    return state, coded


def encode(code, message):
    code = Code(code)
    start = tuple((0,) * m for m in code.memories)
    if code.termination == "tailbite" and len(message):
        (start,) = [s for s in all_states(code) if run(code, s, message)[0] == s]
    _, coded = run(code, start, message, code.tail_steps)
    return np.array(list(itertools.compress(coded, itertools.cycle(code.puncture))), np.uint8)


def codebook(code, length):
    """Every message, and its codeword by linearity from the plain encoder."""
    messages = np.array(list(itertools.product((0, 1), repeat=length)), np.uint8)
    zero = encode(code, [0] * length)
    rows = np.array([encode(code, unit) ^ zero for unit in np.eye(length, dtype=int)])
    return messages, (messages @ rows.reshape(length, -1) % 2 ^ zero).astype(np.uint8)


def cost(coded, llr):
    """The total size of the LLRs that contradict the coded bits."""
    llr = np.asarray(llr, float)
    return np.where((coded == 1) == (llr > 0), np.abs(llr), 0).sum(-1)


def viterbi(code, llr, length, depth=None, unknown_start=False):
    """The textbook algorithm for rate 1/n, with the tie rule and the window of docs/decoding.md."""
    code = Code(code)
    memory, steps = code.memories[0], length + code.tail_steps
    full = np.zeros(steps * code.outputs)
    full[np.resize(code.puncture, len(full)) == 1] = llr
    branches = []  # (state, bit, next state, outputs), lowest state first
    for state, bit in itertools.product(range(1 << memory), (0, 1)):
        cells = tuple(state >> (memory - 1 - d) & 1 for d in range(memory))
        (after,), outputs = step(code, (cells,), [bit])
        branches.append(
            (state, bit, sum(b << (memory - 1 - d) for d, b in enumerate(after)), outputs)
        )
    source, bit, target, outputs = map(np.array, zip(*branches, strict=True))
    into = np.argsort(target, kind="stable").reshape(-1, 2)
    metrics = np.where(np.arange(1 << memory) == 0, 0, 0 if unknown_start else np.inf)
    paths, windowed = np.zeros((1 << memory, 0), np.uint8), []
    for t, symbols in enumerate(full.reshape(steps, code.outputs)):
        rivals = (metrics[source] + cost(outputs, symbols))[into]
        won = into[np.arange(len(into)), rivals.argmin(1)]
        metrics, paths = rivals.min(1), np.column_stack([paths[source[won]], bit[won]])
        if depth is not None and t >= depth:
            windowed.append(paths[metrics.argmin(), t - depth])
    final = paths[0 if code.termination == "zero" else metrics.argmin()]
    return np.array([*windowed, *final[len(windowed) :]][:length], np.uint8)
