"""Seeded random codes and inputs."""

import numpy as np

from dfree.codec import Code, encode


def random_code(rng, memories, outputs, termination="zero", feedback=None, punctured=None):
    """Any code of this size, good or not. Options that are None are drawn too."""
    while True:
        rows = [rng.integers(0, 2 << m, outputs) for m in memories]
        for row, m in zip(rows, memories, strict=True):
            row[rng.integers(outputs)] |= 1 << m
            row[rng.integers(outputs)] |= 1
        words = [[f"{g:o}" for g in row] for row in rows]
        words[0] = [word + "i" * (rng.random() < 0.2) for word in words[0]]
        text = "/".join(map(",".join, words))
        if rng.random() < 0.4 if feedback is None else feedback:
            text += ":fb=" + "/".join(f"{rng.integers(1 << m) | 1 << m:o}" for m in memories)
        if rng.random() < 0.4 if punctured is None else punctured:
            text += ":p=" + "".join(rng.choice(["0", "1"], rng.integers(2, 12), p=[0.2, 0.8]))
        try:
            return Code(f"{text}:{termination}")
        except ValueError:  # punctured to a rate over 1
            continue


def noisy(rng, code, shape, sigma=0.8, dtype=np.int8):
    """Random messages, and their codewords as BPSK in noise."""
    messages = rng.integers(0, 2, shape, np.uint8)
    coded = encode(code, messages)
    values = 1 - 2.0 * coded + sigma * rng.standard_normal(coded.shape)
    if np.dtype(dtype).kind == "i":
        top = np.iinfo(dtype).max if np.dtype(dtype).itemsize < 8 else 2**38
        values = np.rint(values * top / 3).clip(-top - 1, top)
    return messages, values.astype(dtype)


def awkward(rng, symbols):
    """Rows of int8 input that is saturated, tied, tiny or erased."""
    rows = [rng.choice(values, symbols) for values in ([-128, 127], [-1, 1], [-1, 0, 0, 1])]
    rows += [np.full(symbols, value) for value in (-128, 127, 0)]
    rows += [np.resize([127, -128], symbols), rng.integers(-128, 128, symbols)]
    return np.array(rows, np.int8)


def chunks(rng, values, longest):
    cuts = np.cumsum(rng.integers(0, longest + 1, 4 * len(values) // longest + 2))
    return np.split(values, cuts[cuts < len(values)])


def through(stream, parts, *length):
    return np.concatenate([*map(stream.push, parts), stream.flush(*length)])


def bits_of(text):
    return np.array(list(text), np.uint8)
