import click


@click.command("merge")
@click.argument("files", nargs=-1, required=True)
@click.option("--out", "-o", metavar="CSV", help="The file to add them to. Without it, only print.")
def command(files: tuple[str, ...], out: str | None) -> None:
    """Pool results files: different seeds add, and the same run counts once."""
    from dfree import sim

    click.echo(repr(sim.load(files) if out is None else sim.merge(files, out)))
