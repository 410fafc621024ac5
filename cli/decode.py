from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from dfree.cli import options, streams

if TYPE_CHECKING:
    from dfree.codec import Code
    from dfree.codec.formats import Source
    from dfree.codec.recording import Decoding

_AS_QPSK = " (it was read as QPSK; for BPSK in complex samples, give only I)"


class _NotFound(click.ClickException):
    """The input is well formed, but does not hold what was looked for."""


@click.command("decode")
@click.argument("code", metavar="CODE|auto")
@click.argument("name", metavar="INPUT")
@click.argument("output", required=False)
@streams.FORMAT
@streams.ONE
@click.option("--sync", is_flag=True, help="Find where the code starts, and again after each slip.")
@click.option(
    "--marker", metavar="HEX", help="A frame marker: settles polarity and byte boundaries."
)
@click.option("--differential", is_flag=True, help="Undo NRZ-M after decoding.")
@click.option("--qpsk", is_flag=True, help="With --sync: real values are I and Q, perhaps rotated.")
@streams.FRAME_BITS
@click.option("--output-format", type=streams.BIT_FORMATS, default="packed", help="Default packed.")
@options.figure
def command(
    code: str,
    name: str,
    output: str | None,
    form: str | None,
    one: str | None,
    qpsk: bool,
    output_format: str,
    plot: str | None,
    **settings: Any,
) -> None:
    """Decode a file, or a pipe for -, and report on the link.

    With auto for the code, it finds the code and prints it; OUTPUT may then be left out.
    """
    from dfree.codec import Code, formats, recording, writers

    auto, form = code == "auto", formats.format_of(name, form)
    if output is None and not auto:
        raise click.UsageError("Missing argument 'OUTPUT'.")
    if qpsk and not (auto or settings["sync"]):
        raise ValueError("--qpsk tells --sync to try rotations; without --sync, leave it out")
    options.check_outputs(plot, name, output)
    known, skipped = None if auto else Code(code), 0
    with streams.reading(name, output) as given, streams.writing(output or "-") as file:
        source = formats.read_symbols(given, form, "the input" if name == "-" else name)
        source = source._replace(qpsk=source.qpsk or qpsk)
        if known is None:
            known, source, skipped = recording.identify_source(source)
            if known is None:
                raise _NotFound(
                    "no named code fits, in any order or inversion; check --format"
                    + (_AS_QPSK if source.qpsk else " and --qpsk")
                )
            click.echo(str(known), err=output == "-")
            if output is None:
                return
        settings["sync"] |= auto
        one = _polarity(known, source, one, **settings)
        decoding = recording.Decoding(
            known, source, one=one, **settings, whole_bytes=output_format == "packed"
        )
        written = writers.write_bits(
            file, _narrated(decoding, known, skipped), output_format, pad=False
        )
        _report(decoding, written)
    if plot:
        from dfree import plots

        plots.save(
            plots.plot_quality(decoding.quality, decoding.sync.events if decoding.sync else ()),
            plot,
        )


def _polarity(code: Code, source: Source, one: str | None, **settings: Any) -> str:
    from dfree.codec.lock import is_transparent

    if one and source.hard:
        one = None  # bits have no sign to mistake
    settled = settings["marker"] and (settings["sync"] or is_transparent(code))
    if not (one or source.one or settled or (settings["differential"] and is_transparent(code))):
        raise ValueError(
            "soft symbols decode in either polarity, so give --one positive (most SDR files) or"
            " --one negative (LLRs), or --sync with a --marker"
        )
    return one or source.one or "positive"


def _narrated(decoding: Decoding, code: Code, skipped: int) -> Iterator[Any]:
    """The decoded chunks, with each lock and slip told as it happens."""
    what = {
        "lock": f"Code lock on {code}",
        "slip": "Slip, and code lock again",
        "loss": "Code lock lost",
    }
    told: Any = None
    told_bit = -1
    for bits in itertools.chain(decoding, [None]):
        events = list(decoding.sync.events) if decoding.sync else []
        if bits is not None and events and events[-1].kind == "loss":
            events.pop()  # it may yet prove to be a slip
        lines = []
        for event in events[events.index(told) + 1 if told in events else 0 :]:
            how = f" ({event.alignment})" if event.alignment else ""
            lines.append((event.bit, f"{what[event.kind]} at symbol {event.symbol + skipped}{how}"))
            told = event
        for lock in decoding.framer.locks:
            if lock.place > told_bit:
                text = f"Marker lock {'again ' * (told_bit >= 0)}from decoded bit {lock.place}"
                lines.append((lock.place, text + ", inverted" * lock.inverted))
                told_bit = lock.place
        for _, text in sorted(lines, key=lambda line: line[0]):
            click.echo(text, err=True)
        if bits is not None:
            yield bits


def _report(decoding: Decoding, written: int) -> None:
    sync, quality, framer = decoding.sync, decoding.quality, decoding.framer
    if sync and not sync.locks:
        raise _NotFound(
            f"no code lock in {decoding.symbols} symbols: they are noise, too few, or another"
            f" code or format{_AS_QPSK * decoding.source.qpsk}. Try auto as the code"
        )
    ebn0_db, share = quality.ebn0_db, quality.corrected / max(quality.symbols, 1)
    lines = [
        f"Symbols: {decoding.symbols}, of which {quality.corrected} corrected ({share:.3%})",
        f"Estimated Eb/N0: {ebn0_db:.1f} dB"
        if math.isfinite(ebn0_db)
        else "Estimated Eb/N0: no noise seen",
        *([f"Slips: {sync.slips}"] if sync else []),
        *([f"Markers found: {framer.markers}"] if framer.width else []),
    ]
    click.echo("\n".join(lines), err=True)
    if decoding.looks_like_noise():
        click.echo("Warning: this code fits no better than noise; try --sync, or auto.", err=True)
    elif decoding.looks_inverted():
        click.echo("Warning: the other polarity fits the start better; check --one.", err=True)
    if framer.width and not framer.markers:
        hint = "the code locked, but no marker" if sync else "without --sync, no marker"
        raise _NotFound(f"{hint} was found; check --marker and --differential")
    click.echo(f"Bits written: {written}", err=True)
