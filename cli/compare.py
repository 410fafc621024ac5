import csv
import math
import sys
from pathlib import Path
from typing import Any

import click

from dfree.cli import options


@click.command("compare")
@click.argument("sources", nargs=-1, required=True, metavar="CODES... | FILES...")
@click.option("--ber", type=float, default=1e-5, help="The target; default 1e-5.")
@click.option("--tolerance", "tolerance_db", type=float, help="For codes, in dB; default 0.03.")
@click.option("--format", "form", type=click.Choice(["table", "csv", "markdown"]), default="table")
@options.link
@options.running
@options.figure
def command(
    sources: tuple[str, ...], ber: float, form: str, plot: str | None, **settings: Any
) -> None:
    """Find the Eb/N0, coding gain and cost of each curve at a target BER.

    Results files are interpolated. Codes are simulated near their crossing.
    """
    from dfree import sim
    from dfree.sim.tables import align, crossing_rows

    settings = options.given(settings)
    files = [source for source in sources if "." in source or Path(source).is_file()]
    if files and len(files) < len(sources):
        raise ValueError("give results files or codes, not both")
    options.check_outputs(plot, *files, settings.get("out"))
    crossings = sim.compare(sim.load(files) if files else sources, ber, **settings)
    if not crossings:
        raise ValueError("the files hold no points")
    rows = crossing_rows(crossings)
    if form == "csv":
        table = [[*vars(c.link).values(), *(_cell(x) for x in c[1:])] for c in crossings]
        head = [*vars(crossings[0].link), *sim.Crossing._fields[1:]]
        csv.writer(sys.stdout, lineterminator="\n").writerows([head, *table])
    elif form == "markdown":
        for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]:
            click.echo("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |")
    else:
        click.echo("\n".join([f"At BER {ber:g}:", *align(rows)]))
    if plot:
        from dfree import plots

        plots.save(plots.plot_gain(crossings), plot)


def _cell(value: Any) -> Any:
    return ("" if math.isnan(value) else f"{value:.6g}") if isinstance(value, float) else value
