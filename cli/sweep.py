from typing import Any

import click

from dfree.cli import live, options


@click.command("sweep")
@click.argument("codes", nargs=-1, required=True)
@options.levels
@options.link
@click.option("--method", help="auto (default), plain or importance.")
@click.option(
    "--precision", type=float, help="Stop when the 95% interval is this close; default 0.1."
)
@click.option("--frames", type=float, metavar="N", help="Run this many frames a point instead.")
@options.running
@options.figure
@options.fer
def command(codes: tuple[str, ...], plot: str | None, rate: str | None, **settings: Any) -> None:
    """Measure error rates, with 95% intervals.

    A LIST is values with commas between; every combination is run. With --out, running the
    command again goes on from where it stopped.
    """
    from dfree import sim

    settings = options.given(settings)
    options.check_outputs(plot, settings.get("out"))
    axis = next((name for name in ("p", "esn0_db") if name in settings), "ebn0_db")
    try:
        with live.showing(axis, outlive_reader=bool(plot or "out" in settings)) as show:
            results = sim.sweep(codes, **settings, progress=show)
    except sim.Interrupted as stop:
        kept = (
            f" {settings['out']} holds these points; run again to go on."
            if "out" in settings
            else ""
        )
        click.echo(f"Stopped.{kept if stop.results else ''}", err=True)
        _draw(stop.results, plot, rate, axis)
        raise
    _draw(results, plot, rate, axis)
    _summarise(results)


def _draw(results: Any, plot: str | None, rate: str | None, axis: str) -> None:
    if plot and results:
        from dfree import plots

        plots.save(plots.plot_rates(results, rate or "ber", axis), plot)


def _summarise(results: Any) -> None:
    """Compare the curves at the power of ten, near 1e-5, that most of them cross."""
    from dfree import sim
    from dfree.sim.tables import align, crossing_rows

    rates = [[p.ber for p in curve if p.frame_errors] or [0] for curve in results.curves().values()]
    targets = [10.0**-power for power in sorted(range(1, 100), key=lambda power: abs(power - 5.1))]
    crossed = {ber: sum(min(curve) < ber <= max(curve) for curve in rates) for ber in targets}
    ber = max(crossed, key=crossed.__getitem__)
    if crossed[ber]:
        lines = align(crossing_rows(sim.compare(results, ber), short=True))
        click.echo("\n".join(["", f"At BER {ber:.0e}:", *lines]))
