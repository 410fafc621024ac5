import re

import click

from dfree.cli import options


@click.command("draw")
@click.argument("code")
@click.argument(
    "what", required=False, type=click.Choice(["encoder", "states", "trellis", "spectrum"])
)
@click.option("--plot", "--out", "-o", metavar="FIGURE", help="Default: encoder.png, and so on.")
@click.option(
    "--received", help="A frame to decode on the trellis: bits (11 10 00) or LLRs (0.9,-1.2)."
)
@click.option("--steps", type=int, help="Steps of a bare trellis.")
def command(
    code: str, what: str | None, plot: str | None, received: str | None, steps: int | None
) -> None:
    """Draw a code's encoder (the default), state diagram, trellis or spectrum."""
    for_trellis = received is not None or steps is not None
    what = what or ("trellis" if for_trellis else "encoder")
    if for_trellis and what != "trellis":
        raise ValueError(f"--received and --steps are for the trellis, not the {what}")
    plot = plot or f"{what}.png"
    options.check_outputs(plot)
    from dfree import plots

    if what == "trellis":
        values, hard = (None, False) if received is None else _frame(received)
        ax = plots.draw_trellis(code, values, hard, steps)
    else:
        simple = {"encoder": plots.draw_encoder, "states": plots.draw_states}
        ax = simple[what](code) if what in simple else plots.plot_spectrum(code)
    plots.save(ax, plot)
    click.echo(f"Wrote {plot}", err=True)


def _frame(text: str) -> tuple[list[float], bool]:
    words = re.findall(r"[^\s,;]+", text)
    hard = not "".join(words).strip("01")
    try:
        return [float(word) for word in ("".join(words) if hard else words)], hard
    except ValueError:
        raise ValueError(f"--received takes bits or LLRs, not {text!r}") from None
