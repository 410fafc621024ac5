"""One core, through the public functions, as multiples of V: VOLK's K=7 speed in the same run."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import peers
from timing import RNG, figure, received, seconds, table

from dfree import hmm
from dfree.channel import AWGN
from dfree.codec import CRC, StreamDecoder, bcjr, crc_viterbi, encode, viterbi
from dfree.sim import sweep

Case = tuple[str, int, Callable[[], Any], np.ndarray | None]  # name, bits, work, true messages


@functools.cache
def _volk() -> tuple[int, Callable[[], Any]]:
    messages, llr = received("k7", 256, 2048)
    return messages.size, peers.volk("k7", llr)


def yardstick() -> float:
    """V in bits a second, measured now, since a machine's speed drifts. NaN without VOLK."""
    try:
        bits, decode = _volk()
    except peers.Missing:
        return math.nan
    return bits / seconds(decode, 0.2)


def _rows(cases: Iterator[Case]) -> Iterator[list[Any]]:
    for name, bits, work, messages in cases:
        before, speed = yardstick(), bits / seconds(work)
        ber = (
            "" if messages is None else f"{np.mean(work().reshape(messages.shape) != messages):.1e}"
        )
        yield [name, speed / 1e6, speed / max(before, yardstick()), ber]


def against_peers() -> None:
    messages, llr = received("k7", 2048, 2048)

    def rows() -> Iterator[list[Any]]:
        decoders = [
            (
                "dfree",
                lambda name, values: functools.partial(viterbi, name, values, workers=1),
                2048,
            ),
            ("VOLK", peers.volk, 2048),
            ("libosmocore", peers.libosmocore, 2048),
            ("komm", peers.komm, 256),
            ("scikit-commpy", peers.commpy, 2),
        ]
        for name, make, frames in decoders:
            try:
                decode = make("k7", llr[:frames])
            except peers.Missing as reason:
                yield [name, str(reason), "", "", ""]
                continue
            speed, sent = frames * 2048 / seconds(decode), messages[:frames]
            exact = np.mean(viterbi("k7", llr[:frames]) != sent)
            yield [
                name,
                speed / 1e6,
                speed / yardstick(),
                f"{np.mean(decode() != sent):.2e}",
                f"{exact:.2e}",
            ]

    table(
        "K=7 beside its peers",
        ["decoder", "Mbit/s", "V", "BER", "exact BER on the same frames"],
        rows(),
    )


def _batch(
    label: str,
    name: str,
    frames: int,
    length: int = 2048,
    dtype: Any = np.int8,
    ebn0_db: float = 3.0,
) -> Case:
    messages, llr = received(name, frames, length, dtype, ebn0_db)
    return (
        label,
        messages.size,
        functools.partial(viterbi, name, llr, workers=1 if frames > 1 else None),
        messages,
    )


def _decoding() -> Iterator[Case]:
    yield _batch("K=7, float32", "k7", 2048, dtype=np.float32)
    messages, llr = received("k7", 2048, 2048, ebn0_db=5)
    yield (
        "K=7, hard bits at 5 dB",
        messages.size,
        functools.partial(viterbi, "k7", llr < 0, hard=True, workers=1),
        messages,
    )
    for length in (3, 5, 9):
        yield _batch(f"K={length}", f"k{length}", 2048)
    yield _batch("K=15 rate 1/6, 32 frames", "cassini", 32)
    yield _batch("K=15 rate 1/6, one frame", "cassini", 1)
    yield _batch("K=7 punctured to 3/4", "k7:3/4", 2048)
    yield _batch("K=7 with feedback", "171,133:fb=171", 2048)
    yield _batch("rate 2/3, 128 states (twice K=7's branches a bit)", "23,35,0/0,5,13", 1024)
    yield _batch("`lte`, 64-bit tail-biting frames, Es/N0 −2 dB", "lte", 32768, 64, ebn0_db=2.77)
    yield _batch("one 2048-bit frame a call", "k7", 1)
    yield _batch("one frame of 4 million bits", "k7", 1, 1 << 22)
    message, llr = received("k7", 1, 1 << 22)

    def stream(depth: int | None) -> np.ndarray:
        decoder = StreamDecoder("k7", depth=depth)
        parts = [decoder.push(llr[0, i : i + (1 << 18)]) for i in range(0, llr.size, 1 << 18)]
        return np.concatenate([*parts, decoder.flush()])

    yield "stream in chunks of 256k symbols", message.size, functools.partial(stream, None), message
    yield "the same with `depth=35`", message.size, functools.partial(stream, 35), message
    yield "`encode`", messages.size, functools.partial(encode, "k7", messages), None
    for length, name in ((4, "13,15:fb=13"), (7, "k7")):
        messages, llr = received(name, 512, 2048, np.float32)
        for max_log in (True, False):
            work = lambda: bcjr(name, llr, max_log=max_log, workers=1)  # noqa: E731
            yield (
                f"`bcjr`, K={length}, {'max-log' if max_log else 'exact'}, float32",
                messages.size,
                work,
                None,
            )


def decoding() -> None:
    table("Decoding", ["case", "Mbit/s", "V", "BER"], _rows(_decoding()))

    def lists() -> Iterator[list[Any]]:
        crc = CRC("crc32")
        cases = (("k7", 32, -1.0), ("k7", 2016, 1.0), ("k7", 2016, 0.0), ("lte", 32, -2.8))
        for name, length, esn0_db in cases:
            coded = encode(name, crc.append(RNG.integers(0, 2, (2**21 // (length + 32), length))))
            llr = AWGN(esn0_db)(coded, RNG)
            plain, listed = (
                seconds(work)
                for work in (
                    lambda: viterbi(name, llr, workers=1),
                    lambda: crc_viterbi(name, llr, crc, 16, workers=1),
                )
            )
            yield [
                f"`{name}`, {length} bits and a CRC-32",
                f"{crc.passes(viterbi(name, llr)).mean():.1%}",
                listed / plain,
            ]

    table(
        "A CRC-aided list of 16",
        ["frames, float32", "pass first time", "time ÷ `viterbi`'s"],
        lists(),
    )


def sweeps() -> None:
    awgn, bits = {"ebn0_db": 3, "decision": "soft8"}, {"decision": "soft8", "p": 0.03}
    links: dict[str, dict[str, Any]] = {
        "AWGN, `soft8`": awgn,
        "AWGN, `soft`": {"ebn0_db": 3},
        "AWGN, `hard`": {"ebn0_db": 5, "decision": "hard"},
        "BEC": bits | {"channel": "bec", "p": 0.3},
        "Gilbert-Elliott": bits | {"channel": "gilbert"},
        "Rayleigh, `soft8`": awgn | {"channel": "rayleigh"},
        "Rayleigh in blocks of 16, `soft8`": awgn | {"channel": "rayleigh:block=16"},
        "Rice, `soft8`": awgn | {"channel": "rice"},
        "64-QAM, max-log, interleaved, `soft8`": awgn
        | {"ebn0_db": 9, "modulation": "64qam", "demapper": "max-log", "interleaver": "random"},
    }
    cases = (
        (
            name,
            32768 * 2048,
            functools.partial(sweep, "k7", **options, frames=32768, method="plain", workers=1),
            None,
        )
        for name, options in links.items()
    )
    table("Whole sweeps, K=7", ["link", "Mbit/s", "V"], (row[:3] for row in _rows(cases)))


def markov() -> None:
    def rows() -> Iterator[list[Any]]:
        for states in (2, 3, 4, 8, 16, 64, 256):
            steps = max(400_000 // states**2 * 4, 2000)
            model = (
                RNG.dirichlet(np.ones(states)),
                RNG.dirichlet(np.ones(states), states),
                RNG.random((steps, states)),
            )
            try:
                theirs = peers.hmmlearn(*model)
            except peers.Missing as reason:
                yield ["hmmlearn", str(reason), "", "", ""]
                return
            logs, row = [np.log(part) for part in model], [str(states)]
            for ours, other in zip(
                (lambda: hmm.viterbi(*logs)[0], lambda: hmm.posteriors(*logs)), theirs, strict=True
            ):
                assert np.allclose(ours(), other())
                row += [
                    figure(steps / (time := seconds(ours, 0.2)) / 1e6),
                    figure(seconds(other, 0.2) / time),
                ]
            yield row

    table(
        "Hidden Markov models",
        ["states", "`viterbi`, M steps/s", "÷ hmmlearn", "`posteriors`, M steps/s", "÷ hmmlearn"],
        rows(),
    )
