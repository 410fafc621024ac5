import math
from typing import Any

import click

from dfree.cli import options


@click.command("bound")
@click.argument("codes", nargs=-1, required=True)
@options.levels
@click.option(
    "--kind",
    metavar="LIST",
    help="Bounds: union (default), chernoff, lower, sphere."
    " References: capacity, cutoff, normal, ensemble.",
)
@click.option("--decision", metavar="LIST", help="soft (default) or hard.")
@click.option(
    "--channel", help="awgn (default), bsc (default with --p), bec, rayleigh or rice[:k=K]."
)
@click.option("--frame-bits", type=int, help="For zero-terminated frames, with the tail charged.")
@options.fer
@options.figure
def command(codes: tuple[str, ...], plot: str | None, **settings: Any) -> None:
    """Compute bounds on the error rate, with no simulation. Eb/N0 defaults to 0:0.25:10."""
    from dfree import sim
    from dfree.sim.tables import align

    settings = options.given(settings)
    options.check_outputs(plot)
    if not settings.keys() & {"ebn0_db", "esn0_db", "p"}:
        settings["ebn0_db"] = "0:0.25:10"
    curves = sim.bound_curves(codes, **settings)
    columns = [c for c in curves if len(c.values)]
    if columns:
        first = columns[0]
        rows = [
            ["", *(c.name for c in columns)],
            [first.axis, *(f"{c.kind} {c.rate}" for c in columns)],
        ]
        for i, level in enumerate(first.levels):
            rows.append([f"{level:g}", *(f"{c.values[i]:.4e}" for c in columns)])
        click.echo("\n".join(align(rows)))
        if any(math.inf in c.values for c in columns):
            click.echo(
                "inf: the series diverges at that noise level, so there is no bound.", err=True
            )
    for limit in (c for c in curves if not len(c.values)):
        click.echo(f"{limit.name}: {limit.kind} limit at {limit.levels[0]:.2f} dB")
    if plot:
        from dfree import plots

        plots.save(plots.plot_bounds(curves), plot)
