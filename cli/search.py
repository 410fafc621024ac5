import re

import click


@click.command("search")
@click.argument("what", metavar="K | CODE")
@click.option("--rate", default="1/2", help="Default 1/2.")
@click.option("--best", type=int, default=5, help="How many to list; default 5.")
def command(what: str, rate: str, best: int) -> None:
    """Find the best generators for a constraint length, or the best puncturing of a code.

    \b
    dfree search 7 --rate 1/3
    dfree search k9 --rate 3/4
    """
    from dfree import codec
    from dfree.sim.tables import align

    length = re.fullmatch(r"k?=?([0-9]+)" if rate.startswith("1/") else "([0-9]+)", what.lower())
    if length:
        found = codec.search_codes(int(length[1]), rate, best)
    else:
        found = codec.search_puncturing(what, rate, best)
    if not found:
        raise ValueError(f"every candidate for {what} at rate {rate} is catastrophic")
    rows = [
        [
            str(code).removesuffix(":zero"),
            str(s.free_distance),
            " ".join(map(str, s.bit_errors[:6])),
        ]
        for code, s in found
    ]
    click.echo("\n".join(align([["code", "free distance", "bit errors"], *rows])))
