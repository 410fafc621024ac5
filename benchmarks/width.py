"""Every public function on a tiny input, a usual one and one ten times larger."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import peers
from timing import RNG, duration, figure, peak_megabytes, received, seconds, table

from dfree import channel, codec, hmm, sim
from dfree.codec import Code

Work = Callable[[], Any]
SIZES = ((3, 40), (33, 2000), (33, 20_000))  # frames and their bits


def _cell(work: Work, peer: Work | None = None) -> str:
    time = seconds(work, 0.1)
    ratio = f", {figure(seconds(peer, 0.05) / time)}× peer" if peer else ""
    return f"{duration(time)}, {figure(max(peak_megabytes(work), 0.01))} MB{ratio}"


def _best_peer(name: str, llr: np.ndarray) -> Work | None:
    """libosmocore is fast at K=5 and 7, and komm does the rest. Slow ones sit out large inputs."""
    code = Code(name)
    makers = [peers.volk] * (name == "k7") + [peers.libosmocore, peers.komm] * (
        llr.size * code.states < 4e7 and llr.shape[1] < 10**5
    )
    found = []
    for make in makers if code.rate.numerator == 1 and code.termination == "zero" else ():
        try:
            found.append(make(name, llr))
        except peers.Missing:
            continue
    return min(found, key=lambda work: seconds(work, 0), default=None)


def viterbi_shapes() -> None:
    def rows() -> Iterator[list[str]]:
        five = "175,131,135,135,147"
        cases = [(name, "int8") for name in ("k6", "k7", "k8", "k11", five, "k6:tailbite")]
        for name, form in [
            *cases,
            *(("k8", form) for form in ("int16", "int16, full range", "float64", "int8, strided")),
        ]:
            cells = []
            for frames, length in (*SIZES, (20_000, 40), (1, 1_000_000)):
                _, llr = received(name, frames, length, form.partition(",")[0])
                peer = _best_peer(name, llr) if form == "int8" else None
                llr = (
                    llr * 256
                    if "full" in form
                    else llr.repeat(2, axis=1)[:, ::2]
                    if "strided" in form
                    else llr
                )
                work = functools.partial(codec.viterbi, name, llr, workers=1)
                cost = seconds(work, 0.05) / (
                    frames * (length + Code(name).tail_steps) * 2 * Code(name).states
                )
                cells.append(f"{_cell(work, peer)}, {figure(cost * 1e12)} ps")
            yield [f"`{name}`, {form}", *cells]

    head = [
        "code and input",
        "3 × 40 bits",
        "33 × 2,000",
        "33 × 20,000",
        "20,000 × 40",
        "1 × 1,000,000",
    ]
    table("`viterbi`: time, peak memory, speed over the best peer, and time a branch", head, rows())


def _through(stream: Any, values: np.ndarray) -> Work:
    return lambda: ([stream.push(row) for row in values], stream.flush())


def _on_frames(frames: int, length: int) -> dict[str, Any]:
    messages, llr = received("k6", frames, length, np.float32)
    coded, qam, crc = codec.encode("k6", messages), channel.Modulation("16qam"), codec.CRC("crc16")
    symbols, stream = (
        qam.map(coded),
        received("k6", 1, frames * length, np.float32, 5)[1][0, : 2 * frames * length],
    )
    try:
        komm = peers.module("komm", "komm")
        theirs = peers.komm_code("k6", length) if length <= 2000 else None
    except peers.Missing:
        komm = theirs = None
    return {
        "encode": (
            lambda: codec.encode("k6", messages),
            theirs and (lambda: theirs.encode(messages)),
        ),
        "viterbi_details": lambda: codec.viterbi_details("k6", llr),
        "viterbi, depth=30": lambda: codec.viterbi("k6", llr, depth=30, workers=1),
        "StreamEncoder": _through(codec.StreamEncoder("k6"), messages),
        "StreamDecoder": _through(codec.StreamDecoder("k6:truncate"), stream.reshape(frames, -1)),
        "SyncDecoder": lambda: _through(codec.SyncDecoder("k6"), stream.reshape(frames, -1))(),
        "identify": lambda: codec.identify(stream),
        "bcjr": lambda: codec.bcjr("k6", llr, workers=1),
        "bcjr_coded": lambda: codec.bcjr_coded("k6", llr, workers=1),
        "list_viterbi, 8": lambda: codec.list_viterbi("k6", llr, 8),
        "beam_viterbi, 16": lambda: codec.beam_viterbi("k6", llr, 16),
        "CRC.append": lambda: crc.append(messages),
        "AWGN": lambda: channel.AWGN(1.0)(coded, RNG),
        "Rice, 8-PSK": lambda: channel.Rice(9.0, modulation="8psk")(coded, RNG),
        "BSC": (
            lambda: channel.BSC(0.1)(coded, RNG),
            komm and (lambda: komm.BinarySymmetricChannel(0.1).transmit(coded)),
        ),
        "BEC": lambda: channel.BEC(0.1)(coded, RNG),
        "GilbertElliott": lambda: channel.GilbertElliott(0.01, 0.1)(coded, RNG),
        "Modulation.map": lambda: qam.map(coded),
        "Modulation.demap": lambda: qam.demap(symbols, 9.0),
        "Interleaver": lambda: channel.Interleaver("random").interleave(llr),
        "Quantiser": lambda: channel.Quantiser(4, 1.0)(llr),
        "fit_burst_channel": functools.partial(
            sim.fit_burst_channel, channel.GilbertElliott(0.05, 0.2)(0 * messages, 1)
        ),
        "sweep": lambda: sim.sweep("k6", 3, frames=frames, frame_bits=length, workers=1),
        **_on_models(frames, length // 10),
    }


def _on_models(sequences: int, steps: int) -> dict[str, Any]:
    start, moves, likelihoods = (
        RNG.dirichlet(np.ones(11)),
        RNG.dirichlet(np.ones(11), 11),
        RNG.random((sequences * steps, 11)),
    )
    model = np.log(start), np.log(moves), np.log(likelihoods)
    named = hmm.HMM(range(11), start, moves, hmm.Gaussian(np.arange(11)))
    data = named.sample(sequences * steps, RNG)[1]
    try:
        decode, posteriors = peers.hmmlearn(start, moves, likelihoods)
    except peers.Missing:
        decode = posteriors = None  # type: ignore[assignment]
    return {
        "hmm.viterbi": (lambda: hmm.viterbi(*model), decode),
        "hmm.viterbi, beam=4": lambda: hmm.viterbi(*model, beam=4),
        "hmm.forward": lambda: hmm.forward(*model),
        "hmm.posteriors": (lambda: hmm.posteriors(*model), posteriors),
        "hmm.nbest, 8": lambda: hmm.nbest(*model, 8),
        "hmm.OnlineViterbi": _through(
            hmm.OnlineViterbi(*model[:2]), model[2].reshape(sequences, steps, 11)
        ),
        "hmm.segmental_viterbi, 8": lambda: hmm.segmental_viterbi(*model, np.zeros((11, 8))),
        "HMM.fit, 5 rounds": lambda: named.fit([data], iterations=5),
        "HMM.sample": lambda: named.sample(len(data), RNG),
    }


def _on_codes(length: int) -> dict[str, Any]:
    from dfree.codec.events import is_catastrophic
    from dfree.codec.spectrum import whole_series

    def afresh(function: Callable[..., Any], *arguments: Any, **options: Any) -> Work:
        def work() -> Any:
            whole_series.cache_clear()
            is_catastrophic.cache_clear()
            return function(f"k{length}", *arguments, **options)

        return work

    levels = np.linspace(3, 10, 50)
    return {
        "spectrum, 20 terms": afresh(codec.spectrum, 20),
        "info": afresh(codec.info),
        "union_bound, 50 points": afresh(sim.union_bound, levels),
        "lower_bound, 50 points": afresh(sim.lower_bound, levels),
        "tangential_sphere_bound, 64 bits": afresh(
            sim.tangential_sphere_bound, levels[::10], frame_bits=64
        ),
        "search_codes (K=11 for 15)": lambda: codec.search_codes(min(length, 11)),
        "search_puncturing, 3/4": afresh(codec.search_puncturing, "3/4"),
    }


def functions() -> None:
    def rows(columns: list[dict[str, Any]]) -> Iterator[list[str]]:
        for name in columns[0]:
            works = (column[name] for column in columns)
            yield [
                f"`{name}`",
                *(_cell(*work) if isinstance(work, tuple) else _cell(work) for work in works),
            ]

    head = [
        "K=6, or 11 states and a tenth of the steps",
        "3 × 40 bits",
        "33 × 2,000",
        "33 × 20,000",
    ]
    table(
        "Other functions: time and peak memory", head, rows([_on_frames(*size) for size in SIZES])
    )
    table(
        "Analysis: time and peak memory",
        ["function", "K=3", "K=9", "K=15"],
        rows([*map(_on_codes, (3, 9, 15))]),
    )
