"""Writing files so that a reader sees the old one or the new one, and never half of either."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    """The real path, or the reason why a file cannot be put there."""
    real = Path(path).expanduser().resolve()
    if real.exists() and not real.is_file():
        raise ValueError(f"cannot write {path}: it is a folder or a device; name a file")
    if not real.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {real.parent}")
    if not all(os.access(place, os.W_OK) for place in (real.parent, real) if place.exists()):
        raise ValueError(f"cannot write {path}: permission denied")
    return real


@contextmanager
def replacing(path: PathLike, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends without an error."""
    real = check_writable(path)
    temporary = real.with_name(f".{real.name[:100]}.{uuid.uuid4().hex[:8]}.part")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        if real.exists():
            shutil.copymode(real, temporary)
        temporary.replace(real)
    finally:
        temporary.unlink(missing_ok=True)
