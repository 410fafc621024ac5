"""Options that several verbs share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*options: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _list(name: str, text: str) -> Decorator:
    return click.option(name, metavar="LIST", help=text)


levels = _together(
    click.option(
        "--ebn0", "ebn0_db", metavar="RANGE", help="Eb/N0 in dB: start:step:stop or a,b,c."
    ),
    click.option("--esn0", "esn0_db", metavar="RANGE", help="Es/N0 in dB, instead."),
    click.option("--p", metavar="RANGE", help="Error or erasure probabilities, instead."),
)
link = _together(
    click.option(
        "--channel",
        multiple=True,
        help="awgn (default), bsc (default with --p), bec, rayleigh[:block=N], rice[:k=K,block=N]"
        " or gilbert[:burst=B,good=P,bad=P]. Repeat it for several.",
    ),
    _list("--decision", "soft (default), hard, or soft2 to soft8 for a quantiser of so many bits."),
    _list("--frame-bits", "Message bits a frame; default 2048."),
    _list("--depth", "Traceback windows, or exact (default)."),
    _list("--modulation", "bpsk (default), qpsk, 8psk, 16qam, 64qam or 256qam."),
    _list("--demapper", "LLRs of a modulation: exact (default) or max-log."),
    _list("--interleaver", "none (default), block[:ROWS] or random[:SEED]."),
    _list("--decoder", "viterbi (default), bcjr, max-log, list, or beam (approximate)."),
    _list("--list-size", "Messages that the list decoder tries; default 8."),
    click.option(
        "--crc", help="crc8, crc16, crc24, crc32 or a hex polynomial, added to each frame."
    ),
    _list("--beam", "Paths that the beam decoder keeps; default 256."),
)
running = _together(
    click.option(
        "--max-seconds", type=float, help="Give up on a point after this long; default 10."
    ),
    click.option("--seed", type=int, help="Default 0. Runs with different seeds can be merged."),
    click.option("--workers", type=int, help="Threads; default: the cores allowed."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    click.option("--out", metavar="CSV", help="The results file, which is also the checkpoint."),
)
figure = click.option("--plot", metavar="FIGURE", help="Draw a figure: .png, .svg or .pdf.")
fer = click.option("--fer", "rate", flag_value="fer", help="Frame error rate, in place of BER.")


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set. The library holds the defaults."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def check_outputs(plot: str | None, *others: str | None) -> None:
    """Fail on a bad figure path before any work is done."""
    if plot is not None:
        os.environ["MPLBACKEND"] = "Agg"
        from dfree.plots.style import check_figure_path

        check_figure_path(plot)
        if any(other and Path(other).resolve() == Path(plot).resolve() for other in others):
            raise ValueError(f"{plot} is named for the figure and for another file; rename one")
