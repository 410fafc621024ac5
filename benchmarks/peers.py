"""Other decoders, each as a function from int8 LLRs (frames, symbols) to messages.

A peer that is not installed raises `Missing`. Its input is converted before the clock starts.
"""

import ctypes
import ctypes.util
import functools
import importlib
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from dfree.codec import Code, spellings, trellis

Decoder = Callable[[], np.ndarray]


class Missing(Exception):
    pass


def module(name: str, package: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Missing(f"missing: pip install {package}") from None


def _library(name: str, package: str) -> Any:
    path = ctypes.util.find_library(name)
    if path is None:
        raise Missing(f"missing: Debian's {package}")
    return ctypes.CDLL(path)


def _aligned(size: int) -> np.ndarray:
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size]


@numba.njit
def _volk_traceback(decisions: np.ndarray, bits: np.ndarray) -> None:
    state = np.uint64(0)
    for i in range(len(bits) - 1, -1, -1):
        bit = decisions[i + 6] >> state & np.uint64(1)
        bits[i], state = bit, state >> np.uint64(1) | bit << np.uint64(5)


def volk(name: str, llr: np.ndarray) -> Decoder:
    """GNU Radio's K=7 kernel. It has no traceback, so one is added in numba."""
    assert Code(name) == Code("171,133")
    kernel = _library("volk", "libvolk2-dev").volk_8u_x4_conv_k7_r2_8u_manual
    kernel.argtypes = [
        *[ctypes.c_void_p] * 4,
        ctypes.c_uint,
        ctypes.c_uint,
        ctypes.c_void_p,
        ctypes.c_char_p,
    ]
    steps = llr.shape[1] // 2
    old, new, branches, decisions = (_aligned(size) for size in (64, 64, 64, 8 * steps + 64))
    branches[:] = [255 * ((2 * s & g).bit_count() % 2) for g in (0o117, 0o155) for s in range(32)]
    symbols = np.clip(127.5 - 48 * (llr / 40), 0, 255).astype(np.uint8)
    bits, words = np.empty((len(llr), steps - 6), np.uint8), decisions.view(np.uint64)
    rows = [(row.ctypes.data, out) for row, out in zip(symbols, bits, strict=True)]
    y, x, table, store = (array.ctypes.data for array in (new, old, branches, decisions))
    first = np.append(0, [63] * 63).astype(np.uint8)

    def decode(keep_alive: Any = (symbols, new, branches)) -> np.ndarray:
        for address, out in rows:
            old[:] = first
            words.fill(0)
            kernel(y, x, address, store, steps - 6, 6, table, b"spiral")
            _volk_traceback(words, out)
        return bits

    return decode


def _mirror(width: int) -> np.ndarray:
    return np.array([int(f"{x:0{width}b}"[::-1], 2) for x in range(1 << width)], np.uint8)


def libosmocore(name: str, llr: np.ndarray) -> Decoder:
    code, decode_one = Code(name), _library("osmocore", "libosmocore-dev").osmo_conv_decode
    if code.constraint_length > 9 or code.outputs > 8:
        raise Missing("")
    # Its states have the newest bit lowest, and its labels the first output highest.
    states, (next_state, label, _) = _mirror(sum(code.memories)), trellis(code)
    tables = _mirror(code.outputs)[label[states]], states[next_state[states]]

    class Description(ctypes.Structure):
        _fields_ = [
            *((f"int{i}", ctypes.c_int) for i in range(4)),
            *((f"p{i}", ctypes.c_void_p) for i in range(5)),
        ]

    length = code.message_length(llr.shape[1])
    description = Description(
        code.outputs, code.constraint_length, length, 0, *(t.ctypes.data for t in tables)
    )
    symbols, bits = np.ascontiguousarray(llr, np.int8), np.empty((len(llr), length), np.uint8)
    rows = [(a.ctypes.data, b.ctypes.data) for a, b in zip(symbols, bits, strict=True)]
    decode_one.argtypes, address = [ctypes.c_void_p] * 3, ctypes.addressof(description)

    def decode(keep_alive: Any = (tables, symbols, description)) -> np.ndarray:
        for source, out in rows:
            decode_one(address, source, out)
        return bits

    return decode


def komm_code(name: str, length: int) -> Any:
    package = module("komm", "komm")
    return package.TerminatedConvolutionalCode(eval(spellings(name)["komm"], vars(package)), length)


def komm(name: str, llr: np.ndarray) -> Decoder:
    code = komm_code(name, Code(name).message_length(llr.shape[1]))
    return functools.partial(
        module("komm", "komm").ViterbiDecoder(code, "soft").decode, llr.astype(float)
    )


def commpy(name: str, llr: np.ndarray) -> Decoder:
    package = module("commpy.channelcoding", "scikit-commpy")
    theirs, length = (
        eval(spellings(name)["CommPy"], vars(package) | {"np": np}),
        Code(name).message_length(llr.shape[1]),
    )
    return lambda: np.array(
        [package.viterbi_decode(y, theirs, None, "unquantized")[:length] for y in llr / -40.0]
    )


def hmmlearn(
    start: np.ndarray, transition: np.ndarray, likelihoods: np.ndarray
) -> tuple[Decoder, Decoder]:
    """Its `decode` and `predict_proba` in the faster scaling mode, with the emissions given."""
    logs = np.log(likelihoods)

    class Given(module("hmmlearn.base", "hmmlearn").BaseHMM):  # type: ignore[misc]
        def _compute_log_likelihood(self, _: Any) -> np.ndarray:
            return logs

        def _compute_likelihood(self, _: Any) -> np.ndarray:
            return likelihoods

    model, data = Given(len(start), implementation="scaling"), np.zeros((len(logs), 1))
    model.startprob_, model.transmat_ = start, transition
    return lambda: model.decode(data)[1], lambda: model.predict_proba(data)
