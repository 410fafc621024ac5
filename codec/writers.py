"""Writing bits to files and pipes, a chunk at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from dfree.codec.formats import RAW, import_sigmf
from dfree.kernels.files import replacing


def regroup(chunks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The values in chunks that are multiples of `size`, and last of all what is left over."""
    held: list[np.ndarray] = [np.zeros(0, np.uint8)]
    count = 0
    for chunk in chunks:
        held, count = [*held, chunk] if count else [chunk], count + len(chunk)
        if count >= size:
            values = np.concatenate(held) if len(held) > 1 else chunk
            whole, count = count - count % size, count % size
            held = [values[whole:]]
            yield values[:whole]
    yield np.concatenate(held)


def write_bits(
    file: BinaryIO, chunks: Iterable[np.ndarray], form: str, one: str = "positive", pad: bool = True
) -> int:
    """Write each chunk as it comes, and return the count of bits. `one` is the sign of a soft 1.

    A last part of a packed byte is filled with zeros if `pad`, and else dropped.
    """
    size = {"i8": 127, "soft": 127, "u8": 127}.get(form, 1) * (1 if one == "positive" else -1)
    values = (np.array([-size, size]) + 128 * (form == "u8")).astype(RAW.get(form, "<f4"))
    if form == "npy":
        if not file.seekable():
            raise ValueError("a numpy file starts with its length, so it cannot go to a pipe")
        _npy_header(file, 0)
    count = 0
    for bits in regroup(chunks, {"packed": 8, "cf32": 2}.get(form, 1)):
        if form == "packed":
            bits = bits if pad else bits[: len(bits) // 8 * 8]
            data = np.packbits(bits)
        elif form in ("bits", "npy", "text"):
            data = np.ascontiguousarray(bits) + np.uint8(48 * (form == "text"))
        else:
            data = values.take(bits)
            data = np.append(data, values[:1] * 0) if form == "cf32" and len(bits) % 2 else data
        file.write(data.data)
        file.flush()
        count += len(bits)
    if form == "text":
        file.write(b"\n")
    if form == "npy":
        file.seek(0)
        _npy_header(file, count)
    return count


def _npy_header(file: BinaryIO, count: int) -> None:
    """numpy leaves room in a header for the length to grow."""
    np.lib.format.write_array_header_1_0(
        file, {"descr": "|u1", "fortran_order": False, "shape": (count,)}
    )


def sigmf_paths(name: str) -> tuple[Path, Path]:
    """The data file and the metadata file."""
    import_sigmf()
    if name == "-" or name.endswith(".sigmf"):
        raise ValueError(f"SigMF is written as two files; name one .sigmf-meta, not {name}")
    return Path(name).with_suffix(".sigmf-data"), Path(name).with_suffix(".sigmf-meta")


def write_sigmf_meta(path: Path, description: str) -> None:
    recording = import_sigmf().SigMFFile(
        global_info={"core:datatype": "rf32_le", "core:description": description}
    )
    recording.add_capture(0)
    with replacing(path) as file:
        file.write(recording.dumps().encode())
