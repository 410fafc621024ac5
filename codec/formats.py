"""Reading files and pipes of symbols, a chunk at a time."""

import codecs
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from dfree.codec.lock import as_real
from dfree.kernels.checks import ENOUGH_TO_JUDGE

RAW = {
    "f32": "<f4",
    "cf32": "<f4",
    "i8": "i1",
    "soft": "i1",
    "u8": "u1",
    "bits": "u1",
    "packed": "u1",
}
FORMATS = (*RAW, "text", "npy", "sigmf")
_EXTENSIONS = {name: name for name in FORMATS} | {
    "cfile": "cf32",
    "s8": "i8",
    "txt": "text",
    "csv": "text",
    "sigmf-meta": "sigmf",
    "sigmf-data": "sigmf",
}
CHUNK = 1 << 20  # values


class Source(NamedTuple):
    """Chunks of signed values. Bits come as ±1, and offset binary less its offset."""

    chunks: Iterator[np.ndarray]
    one: str | None  # the sign of a 1, where the format settles it
    hard: bool = False
    qpsk: bool = False
    padding: int = 0  # up to this many of the last values may be no symbols


def format_of(name: str, given: str | None) -> str:
    found = given or ("bits" if name == "-" else _EXTENSIONS.get(Path(name).suffix[1:].lower()))
    if found not in FORMATS:
        raise ValueError(
            f"cannot tell the format of {name}; give --format as one of {', '.join(FORMATS)}"
        )
    return found


def read_raw(
    file: Any, dtype: str | np.dtype, name: str, most: int = CHUNK
) -> Iterator[np.ndarray]:
    """Values as soon as a pipe delivers them."""
    size, rest, total = np.dtype(dtype).itemsize, b"", 0
    while data := file.read1(most * size):
        total, data = total + len(data), rest + data
        rest = data[len(data) - len(data) % size :]
        yield np.frombuffer(data, dtype, len(data) // size)
    if rest:
        raise ValueError(
            f"{name} is cut off, or in another format: it ends at byte {total}, partway through a"
            f" value of {size} bytes"
        )


def read_bits(file: BinaryIO, form: str, name: str) -> Iterator[np.ndarray]:
    chunks = _read_text(file, name) if form == "text" else read_raw(file, "u1", name, CHUNK // 8)
    return map(np.unpackbits, chunks) if form == "packed" else _only_bits(chunks, name)


def read_symbols(file: BinaryIO, form: str, name: str) -> Source:
    """The symbols of an open file. `name` is for messages, and SigMF finds its files by it."""
    if form in ("bits", "packed"):
        head, bits = _peek(read_bits(file, form, name), name, 1)
        if (
            form == "packed"
            and len(head) > 1000
            and head.any()
            and not head.reshape(-1, 8)[:, :7].any()
        ):
            raise ValueError(f"{name} is read as packed, but its first bytes are all 0 or 1 (bits)")
        return Source(map(_signs, bits), "negative", True, padding=7 * (form == "packed"))
    if form in RAW:
        head, chunks = _peek(read_raw(file, "<c8" if form == "cf32" else RAW[form], name), name)
        _check_raw(head, form, name)
    else:
        readers = {"text": _read_text, "npy": _read_npy, "sigmf": _read_sigmf}
        head, chunks = _peek(readers[form](file, name), name)
        if np.isin(head, (0, 1)).all() and (head.any() or head.dtype.kind in "bu"):
            return Source(map(_signs, _only_bits(chunks, name)), "negative", True)
    _check_centred(head, name)
    if head.dtype == np.uint8:
        return Source(((chunk ^ 128).view(np.int8) for chunk in chunks), "positive")
    if head.dtype.kind not in "ifc":
        raise ValueError(f"{name} holds {head.dtype}; symbols are bits, uint8, signed or complex")
    qpsk = head.dtype.kind == "c" or form == "soft"
    real = _without_nan((as_real(chunk)[0] for chunk in chunks), name)
    return Source(real, "positive" if form == "soft" else None, qpsk=qpsk)


def _signs(bits: np.ndarray) -> np.ndarray:
    return 1 - 2 * bits.astype(np.int8)


def _peek(
    chunks: Iterator[np.ndarray], name: str, count: int = ENOUGH_TO_JUDGE
) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """The first values, and all the chunks."""
    seen: list[np.ndarray] = []
    while sum(map(len, seen)) < count and (chunk := next(chunks, None)) is not None:
        seen += [chunk] * bool(len(chunk))
    if not seen:
        raise ValueError(f"{name} is empty")
    return np.concatenate([chunk[:4096] for chunk in seen]), itertools.chain(seen, chunks)


def _only_bits(chunks: Iterator[np.ndarray], name: str) -> Iterator[np.ndarray]:
    done = 0
    for chunk in chunks:
        if len(chunk) and not (chunk.dtype == np.uint8 and chunk.max() <= 1):
            for i in np.flatnonzero((chunk != 0) & (chunk != 1))[:1]:
                raise ValueError(
                    f"{name} is read as bits, one a value, but value {done + i} is {chunk[i]};"
                    " check --format or --input-format"
                )
        done += len(chunk)
        yield chunk


def _without_nan(chunks: Iterator[np.ndarray], name: str) -> Iterator[np.ndarray]:
    done = 0
    for chunk in chunks:
        if chunk.dtype.kind == "f" and len(chunk) and np.isnan(chunk.min()):
            raise ValueError(
                f"{name} holds NaN at symbol {done + np.isnan(chunk).argmax()}: it is damaged, or"
                " in another format"
            )
        done += len(chunk)
        yield chunk


def _check_centred(head: np.ndarray, name: str) -> None:
    """Levels from 0 up, probabilities or a column of indices would decode without complaint."""
    if len(head) < ENOUGH_TO_JUDGE or head.dtype.kind == "c":
        return
    top, centre = head.max(), 128 * (head.dtype == np.uint8)
    if (top < centre if centre else head.min() >= 0) and min(
        np.mean(head < top / 4), np.mean(head > top / 2)
    ) > 0.2:
        raise ValueError(
            f"the values of {name} run from {head.min():g} to {top:g}, but soft symbols lie"
            f" either side of {centre}; centre them, or check --format"
        )
    if any((head[columns::columns] > head[:-columns:columns]).all() for columns in (2, 3)):
        raise ValueError(
            f"{name} seems to have a column of indices or times; keep only the symbols"
        )


def _check_raw(head: np.ndarray, form: str, name: str) -> None:
    """A headerless file in the wrong format would decode to rubbish without complaint."""
    data, real = head.view(np.uint8), None
    exponents = data[3::4] % 128.0  # of float32 values, which lie close together
    exponents = exponents[exponents > 0]
    if data.tobytes().startswith(b"\x93NUMPY"):
        real = "a numpy file (npy)"
    elif len(head) < ENOUGH_TO_JUDGE:
        return
    elif data.any() and (data.max() == 1 or np.isin(head, (0, 1)).all()):
        real = "nothing but 0 and 1 (bits)"
    elif np.isin(data, list(b"0123456789.,+-e \t\r\n")).all():
        real = "digits (text)"
    elif head.itemsize == 1:
        if len(exponents) > 8 and np.mean(abs(exponents - 62) < 8) > 0.95 > 1.5 * np.mean(
            abs(data % 128 - 62.0) < 8
        ):
            real = "floats (f32)"
    elif len(exponents) and np.mean(abs(exponents - np.median(exponents)) > 12) > 0.2:
        real = "other numbers, such as i8, u8 or float64"
    if real:
        raise ValueError(
            f"{name} is read as {form}, but its first bytes hold {real}; check --format"
        )


def _read_text(file: Any, name: str) -> Iterator[np.ndarray]:
    """Numbers between spaces, commas and line ends, or bits that may also run together."""
    decoder, text, line, as_bits = codecs.getincrementaldecoder("utf-8-sig")(), "", 1, None
    while True:
        data = file.read1(CHUNK)
        try:
            text += decoder.decode(data, not data).replace("−", "-").replace('"', " ")
        except UnicodeDecodeError:
            raise ValueError(f"{name} is not UTF-8 text, from line {line} on") from None
        if as_bits is None and (len(text) > 4 * ENOUGH_TO_JUDGE or not data):
            as_bits = not re.search(r"[^01\s,;]", text)
        if as_bits is not None:
            cut = (
                len(text)
                if as_bits or not data
                else max(map(text.rfind, " ,;\t\r\n")) + 1 or len(text)
            )
            yield _parse(text[:cut], as_bits, name, line)
            line, text = line + text.count("\n", 0, cut), text[cut:]
        if not data:
            return


def _parse(text: str, as_bits: bool, name: str, line: int) -> np.ndarray:
    # With decimal commas, -0,93 would pass for two numbers. An empty cell would shift the rest.
    text = text if "," in text else text.replace(";", ",")
    words = text.replace(",", " ").split()
    doubtful = r"[^01\s,][^\s,]*" if as_bits else r"-0,[0-9]+|[0-9],0[0-9]+"
    bad = re.search(doubtful + r"|, *,(?= *[-+.0-9])", text)
    if not bad:
        try:
            return (
                np.frombuffer("".join(words).encode(), np.uint8) - 48
                if as_bits
                else np.array(words, float)
            )
        except ValueError:
            number = r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan)"
            bad = next(
                m for m in re.finditer(r"[^\s,]+", text) if not re.fullmatch(number, m[0].lower())
            )
    line += text.count("\n", 0, bad.start())
    raise ValueError(
        f"{name}, line {line}: cannot read {bad[0][:20]!r}; write bits, or numbers with a decimal"
        " point, between spaces, commas or line ends"
    )


def _read_npy(file: Any, name: str) -> Iterator[np.ndarray]:
    npy = np.lib.format
    try:
        first = npy.read_magic(file) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(
            file
        )
    except (ValueError, SyntaxError, TokenError) as error:
        raise ValueError(f"{name} is empty, or no numpy file: {error}") from None
    if dtype.kind not in "biufc" or (fortran and max(shape) < math.prod(shape)):
        raise ValueError(f"{name} must hold plain numbers in C order, not {dtype} of shape {shape}")
    count = 0
    for chunk in read_raw(file, dtype, name):
        count += len(chunk)
        yield chunk
    if count != math.prod(shape):
        raise ValueError(f"{name} is cut off or damaged: it has {count} values for shape {shape}")


def import_sigmf() -> Any:
    try:
        import sigmf
    except ImportError:
        raise ValueError(
            "SigMF files need the sigmf package; install dfree's `sigmf` extra"
        ) from None
    return sigmf


def _read_sigmf(_: BinaryIO, name: str) -> Iterator[np.ndarray]:
    sigmf = import_sigmf()
    try:
        recording = sigmf.sigmffile.fromfile(name, skip_checksum=True)
        if recording.get_global_field("core:num_channels", 1) != 1 or not recording.sample_count:
            raise ValueError("it must hold one channel of samples")
        for first in range(0, recording.sample_count, CHUNK):
            yield recording.read_samples(first, min(CHUNK, recording.sample_count - first))
    except (sigmf.error.SigMFError, ValueError, KeyError, AttributeError) as error:
        raise ValueError(f"cannot read {name} as SigMF: {error}") from None
