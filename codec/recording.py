"""Encoding and decoding whole files and pipes, as chunks in and chunks out."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from dfree.codec.code import Code
from dfree.codec.encoder import StreamEncoder, encode
from dfree.codec.formats import Source
from dfree.codec.framer import Framer
from dfree.codec.identify import Identifier
from dfree.codec.lock import Detector, inverse, is_transparent, levels
from dfree.codec.monitor import Monitor, Quality, block_sums
from dfree.codec.stream import StreamDecoder
from dfree.codec.sync import SyncDecoder
from dfree.codec.viterbi import viterbi, viterbi_details
from dfree.codec.writers import regroup

_KEPT_WHILE_IDENTIFYING = 1 << 23  # symbols
_HEAD = 4096


def check_framing(code: Code, frame_bits: int | None) -> None:
    if frame_bits is None and code.termination == "tailbite":
        raise ValueError(f"{code.short} is tail-biting, so it needs --frame-bits")
    if frame_bits is not None and (frame_bits < 1 or not code.coded_length(frame_bits)):
        raise ValueError(f"frames of {frame_bits} bits send nothing")


def encode_chunks(
    code: Code, chunks: Iterable[np.ndarray], frame_bits: int | None
) -> Iterator[np.ndarray]:
    """One stream padded to a whole step, or separate frames."""
    check_framing(code, frame_bits)
    if frame_bits:
        for bits in regroup(chunks, frame_bits):
            if len(bits) % frame_bits:
                raise ValueError(
                    f"the input ends {len(bits)} bits into a frame of {frame_bits}; pad it"
                )
            yield encode(code, bits.reshape(-1, frame_bits)).ravel()
        return
    encoder = StreamEncoder(code)
    for bits in regroup(chunks, code.inputs):
        yield encoder.push(np.pad(bits, (0, -len(bits) % code.inputs)))
    yield encoder.flush()


def identify_source(source: Source) -> tuple[Code | None, Source, int]:
    """The code, a source that goes back over what was read, and the symbols that it leaves out."""
    identifier, kept, first = Identifier(source.qpsk), deque[np.ndarray](), 0
    code, end = None, 0
    for chunk in itertools.chain(source.chunks, [None]):
        if chunk is not None:
            kept.append(chunk)
            end += len(chunk)
        if chunk is None or end >= identifier.place:
            symbols = np.concatenate(kept)
            if code := identifier.look(symbols, first, chunk is None):
                break
            dropped = max(len(symbols) - _KEPT_WHILE_IDENTIFYING, 0) // 2 * 2
            kept, first = deque([symbols[dropped:]]), first + dropped
    return code, source._replace(chunks=itertools.chain(kept, source.chunks)), first


class Decoding:
    """The decoding of a source in which `one` is the sign of a 1.

    Iterate over it once; then its records are complete.
    """

    def __init__(
        self,
        code: Code,
        source: Source,
        *,
        one: str = "negative",
        sync: bool = False,
        marker: str | None = None,
        differential: bool = False,
        frame_bits: int | None = None,
        whole_bytes: bool = True,
    ) -> None:
        self.name, self._head = code.short, np.zeros(0, np.int8)
        code = inverse(code) if one == "positive" else code  # cheaper than negating every value
        self.code, self.source, self.frame_bits, self.whole_bytes = (
            code,
            source,
            frame_bits,
            whole_bytes,
        )
        if frame_bits is not None and (sync or marker):
            raise ValueError(
                "--frame-bits is for frames in known places; it takes no --sync or --marker"
            )
        check_framing(code, frame_bits)
        self.sync = (
            SyncDecoder(code, marker=marker, differential=differential, qpsk=source.qpsk)
            if sync
            else None
        )
        self.framer = (
            self.sync.framer if self.sync else Framer(marker, differential, is_transparent(code))
        )
        self.quality = self.sync.quality if self.sync else Quality(float(code.rate))
        self.symbols = 0

    def __iter__(self) -> Iterator[np.ndarray]:
        if self.sync:
            yield from map(self.sync.push, self._counted())
            yield self.sync.flush()
        else:
            yield from map(
                self.framer.push,
                self._frames(self.frame_bits) if self.frame_bits else self._stream(),
            )
            yield self.framer.restart()

    def looks_like_noise(self) -> bool:
        if self.sync or self.code.rate == 1 or self.code.states > 1024 or self.frame_bits:
            return False
        detector = Detector(self.code)
        return self.symbols >= detector.window and bool(detector.excess(self.quality.totals) > 0)

    def looks_inverted(self) -> bool:
        """Whether the other polarity fits the known start clearly better."""
        code = self.code.replace(termination="truncate")
        steps = min(code.steps_for(len(self._head) + 1).start - 1, code.merge_steps)
        free_start = self.sync or self.framer.width or self.framer.differential
        if free_start or self.code.termination == "tailbite" or steps < 2 * code.constraint_length:
            return False
        head = levels(self._head[: code.sent(steps)])
        ours, other = (
            viterbi_details(code, x, length=steps * code.inputs).metric for x in (head, -head)
        )
        return bool(ours - other > 2.5 * np.abs(head).mean())

    def _counted(self) -> Iterator[np.ndarray]:
        for chunk in self.source.chunks:
            self.symbols += len(chunk)
            if len(self._head) < _HEAD:
                self._head = np.concatenate([self._head, chunk[:_HEAD]])
            yield chunk

    def _frames(self, length: int) -> Iterator[np.ndarray]:
        size, done = self.code.coded_length(length), 0
        if size <= self.source.padding:
            raise ValueError(
                f"frames of {size} symbols cannot be told from the padding of a packed byte"
            )
        for symbols in regroup(self._counted(), size):
            if len(symbols) % size:
                if len(symbols) > self.source.padding:
                    raise ValueError(
                        f"the input is cut off, or --frame-bits is wrong: it ends at symbol"
                        f" {self.symbols}, which is {len(symbols)} into a frame of {size}"
                    )
                return
            bits = viterbi(self.code, symbols.reshape(-1, size), length=length)
            self.quality.add(done, block_sums(symbols, encode(self.code, bits).ravel()))
            done += len(symbols)
            yield bits.ravel()

    def _stream(self) -> Iterator[np.ndarray]:
        # Symbols of the other polarity neither start nor end in state 0.
        marked = bool(self.framer.width or self.framer.differential)
        code = self.code.replace(termination="truncate") if self.framer.width else self.code
        decoder, monitor = StreamDecoder(code, unknown_start=marked), Monitor(code)
        padding, held = self.source.padding, np.zeros(0, np.int8)
        for symbols in self._counted():
            if padding:
                symbols, held = np.split(np.concatenate([held, symbols]), [-padding])
            bits = decoder.push(symbols)
            self.quality.add(self.quality.symbols, monitor.push(symbols, bits, decoder.start_state))
            yield bits
        length = self._length(code, held)
        held = held[: len(held) - (self.symbols - code.coded_length(length))]
        bits = np.concatenate([decoder.push(held), decoder.flush(length)])
        self.quality.add(self.quality.symbols, monitor.push(held, bits, decoder.start_state, True))
        yield bits

    def _length(self, code: Code, held: np.ndarray) -> int:
        """The message's length. Of several that fit, only one can come from whole bytes."""
        spare = (
            len(held) - np.flatnonzero(held < 0).max(initial=-1) - 1
        )  # zeros that may be padding
        steps = (t for extra in range(spare + 1) for t in code.steps_for(self.symbols - extra))
        fits = [(t - code.tail_steps) * code.inputs for t in steps if t >= code.tail_steps]
        if len(fits) > 1 and self.whole_bytes:
            fits = [length for length in fits if length % 8 < code.inputs] or fits
        if len({length // 8 if self.whole_bytes else length for length in fits}) == 1:
            return fits[0]
        if fits:
            raise ValueError(
                f"the message may have from {min(fits)} to {max(fits)} bits; give --frame-bits"
            )
        raise ValueError(
            f"the input is cut off, or is not {self.name}: no message makes {self.symbols}"
            " symbols. For a recording that starts or ends anywhere, add --sync"
        )
