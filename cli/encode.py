import click

from dfree.cli import streams


@click.command("encode")
@click.argument("code")
@click.argument("source", metavar="INPUT")
@click.argument("output")
@streams.FORMAT
@streams.ONE
@streams.FRAME_BITS
@click.option(
    "--input-format", type=streams.BIT_FORMATS, default="packed", help="Default packed: any file."
)
def command(
    code: str,
    source: str,
    output: str,
    form: str | None,
    one: str | None,
    frame_bits: int | None,
    input_format: str,
) -> None:
    """Encode a file, or a pipe for -. Soft formats hold positive for 1 unless --one says not."""
    from dfree.codec import Code, formats, recording, writers

    the_code, form, one = Code(code), formats.format_of(output, form), one or "positive"
    data, meta = writers.sigmf_paths(output) if form == "sigmf" else (output, None)
    with streams.reading(source, str(data)) as given, streams.writing(str(data)) as file:
        message = formats.read_bits(given, input_format, source)
        writers.write_bits(file, recording.encode_chunks(the_code, message, frame_bits), form, one)
        if meta:
            writers.write_sigmf_meta(meta, f"{the_code}, with {one} for 1")
