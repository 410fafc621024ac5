import json
from typing import Any

import click


@click.command("info")
@click.argument("code")
@click.option("--terms", type=int, default=8, help="Terms of the spectrum; default 8.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
def command(code: str, terms: int, as_json: bool) -> None:
    """Describe a code: distances, spectrum, gain, and its spelling in other tools."""
    from dfree import codec

    facts = codec.info(code, terms)
    if as_json:
        click.echo(json.dumps(facts, indent=2))
        return
    spellings = facts.pop("spellings")
    for name, value in (facts | spellings).items():
        if value is not None:
            click.echo(f"{name.replace('_', ' ').replace(' db', ' (dB)'):27}{_text(value)}")
    if facts["catastrophic"] is None:
        click.echo("The trellis is too large to find its distances.")
    if 0 in codec.Code(code).puncture or any(codec.Code(code).inverted):
        click.echo(
            "Those spellings leave out puncturing, and all but GNU Radio's leave out inversion."
        )


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return " ".join(map(str, value))
    return f"{value:.2f}" if isinstance(value, float) else str(value)
