"""Opening the INPUT and OUTPUT of `encode` and `decode`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click

FORMAT = click.option(
    "--format",
    "form",
    help="Of the coded data: f32, cf32, i8, soft, u8, bits (one a byte), packed, text, npy or"
    " sigmf. Default: by its extension, or bits in a pipe.",
)
ONE = click.option(
    "--one", type=click.Choice(["positive", "negative"]), help="The sign of a soft 1."
)
FRAME_BITS = click.option(
    "--frame-bits", type=int, help="The data is separate frames of this many message bits."
)
BIT_FORMATS = click.Choice(["packed", "bits", "text"])


@contextmanager
def reading(name: str, output: str | None) -> Iterator[BinaryIO]:
    if name == "-":
        yield sys.stdin.buffer
        return
    if output not in (None, "-"):
        places = [
            Path(name),
            *(
                [Path(name).with_suffix(s) for s in (".sigmf-data", ".sigmf-meta")]
                * (".sigmf" in name)
            ),
        ]
        if Path(output).is_file() and any(p.exists() and p.samefile(output) for p in places):
            raise ValueError(f"the output {output} is the input; name another file")
    with open(name, "rb") as file:
        yield file


@contextmanager
def writing(name: str) -> Iterator[BinaryIO]:
    """A file is replaced only if all goes well, or if the user ends a live recording."""
    from dfree.kernels.files import replacing

    if name == "-":
        yield sys.stdout.buffer
    elif Path(name).is_fifo() or Path(name).is_char_device():
        with open(name, "wb") as device:
            yield device
    else:
        stop = None
        with replacing(name, durable=False) as file:
            try:
                yield file
            except KeyboardInterrupt as interrupt:
                if not file.tell():
                    raise
                stop = interrupt
        if stop:
            click.echo(f"Stopped. {name} holds the output so far.", err=True)
            raise stop
