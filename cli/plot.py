from pathlib import Path

import click

from dfree.cli import options


@click.command("plot")
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--plot", "--out", "-o", metavar="FIGURE", help="Default: the first file's name as .png."
)
@options.fer
@click.option(
    "--x", type=click.Choice(["ebn0", "esn0", "p"]), help="Default: Eb/N0, or p without it."
)
@click.option("--no-bounds", is_flag=True, help="Leave out the union bounds.")
@click.option("--title", help="Default: what all the curves share.")
def command(
    files: tuple[str, ...],
    plot: str | None,
    rate: str | None,
    x: str | None,
    no_bounds: bool,
    title: str | None,
) -> None:
    """Draw the curves in results files."""
    plot = plot or str(Path(files[0]).with_suffix(".png"))
    from dfree import plots, sim

    results = sim.load(files)
    options.check_outputs(plot, *files)
    axis = x if x in (None, "p") else f"{x}_db"
    plots.save(plots.plot_rates(results, rate or "ber", axis, not no_bounds, title), plot)
    click.echo(f"Wrote {plot}", err=True)
