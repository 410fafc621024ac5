"""Words and tables for people to read."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING

from dfree.sim.link import Link

if TYPE_CHECKING:
    from dfree.sim.compare import Crossing
    from dfree.sim.results import Point

_CHANNELS = {"awgn": "AWGN", "bsc": "BSC", "bec": "BEC", "gilbert": "Gilbert-Elliott"}
_CHANNELS |= {"rayleigh": "Rayleigh", "rice": "Rice"}


def describe(link: Link, name: str) -> str:
    """One field of a link in a few words. The empty string for a stage that it lacks."""
    value = getattr(link, name)
    if name == "code":
        return link.the_code.short
    if value is None:
        return ""
    kind, _, settings = link.channel.partition(":")
    return {
        "channel": settings if kind == "user" else f"{_CHANNELS[kind]} {settings}".strip(),
        "modulation": link.modulation.upper(),
        "depth": f"depth {value}",
        "frame_bits": f"{value}-bit frames",
        "demapper": f"{value} LLRs",
        "interleaver": f"{value} interleaver",
        "decoder": "" if value in ("list", "beam") else value,
        "list_size": f"list of {value}",
        "crc": f"CRC {str(value).removeprefix('crc')}",
        "beam": f"beam of {value} (approximate)",
    }.get(name, value)


def differing(links: Iterable[Link]) -> list[str]:
    distinct = set(links)
    return [f.name for f in fields(Link) if len({getattr(x, f.name) for x in distinct}) > 1]


def label(link: Link, names: Iterable[str]) -> str:
    return ", ".join(filter(None, (describe(link, name) for name in names)))


def labels(links: Iterable[Link], always: Sequence[str] = ("code", "beam")) -> dict[Link, str]:
    """A name for each link, from what tells it from the others."""
    distinct = list(dict.fromkeys(links))
    shown = {*always, *differing(distinct)}
    names = [field.name for field in fields(Link) if field.name in shown]
    return {x: label(x, names) or "no " + " or ".join(names) for x in distinct}


def align(rows: Sequence[Sequence[str]], widths: Sequence[int] = (), gap: str = "  ") -> list[str]:
    """Lines of columns, the first to the left and the others to the right."""
    widths = widths or [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        gap.join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]


class PointTable:
    """A table of points whose columns are laid out before the points are known."""

    def __init__(self, links: Iterable[Link], levels: Iterable[str]) -> None:
        self.names = labels(links, ("code", "decision", "beam"))
        self.axis = next((x for x in ("p", "esn0_db") if set(levels) == {x}), "ebn0_db")
        level = {"ebn0_db": "Eb/N0", "esn0_db": "Es/N0", "p": "p"}[self.axis]
        self.heads = [
            "curve",
            level,
            "method",
            "frames",
            "wrong",
            "BER",
            "95%",
            "FER",
            "Mbit/s",
            "stop",
        ]
        self.widths = [max(map(len, ["curve", *self.names.values()])), 6, 6, 7, 6, 9, 4, 9, 6, 9]

    def head(self) -> str:
        return align([self.heads], self.widths, " ")[0]

    def line(self, point: Point, stop: str | None = None) -> str:
        level = getattr(point, self.axis)
        ber, fer = point.estimate("ber"), point.estimate("fer")
        speed = point.frames * point.frame_bits / 1e6 / (point.seconds or math.inf)
        cells = [
            self.names[point.link],
            f"p={point.p:g}" if level is None else f"{level:g}",
            point.method.replace("importance", "IS"),
            *(_count(count) for count in (point.frames, point.frame_errors)),
            f"{ber.value:.2e}" if point.frame_errors else f"<{ber.high:.1e}",
            f"±{ber.precision:.0%}" if ber.precision < 0.995 else "wide" * bool(point.frame_errors),
            f"{fer.value:.2e}" if point.frame_errors else f"<{fer.high:.1e}",
            f"{speed:.0f}" if speed >= 10 else f"{speed:.2g}",
            stop or point.stop,
        ]
        return align([cells], self.widths, " ")[0]


def _count(count: int) -> str:
    return str(count) if count < 10**6 else f"{count:.1e}".replace("+0", "")


def crossing_rows(crossings: Sequence[Crossing], short: bool = False) -> list[list[str]]:
    """A comparison as cells, the header first. Columns that are empty throughout are left out."""
    names = labels((c.link for c in crossings), ("code", "decision", "beam"))
    rows = [
        [
            "curve",
            "rate",
            "needs",
            "95% interval",
            "gain dB",
            "to capacity dB",
            "branches/bit",
            "note",
        ]
    ]
    for c in crossings:
        form, unit = (".3g", "p = {}") if c.axis == "p" else (".2f", "{} dB")
        known = not math.isnan(c.needed)
        rows.append(
            [
                names[c.link],
                str(c.link.the_code.rate),
                unit.format(f"{c.needed:{form}}") if known else "",
                f"{c.low:{form}} to {c.high:{form}}" if known else "",
                *("" if math.isnan(x) else f"{x:.2f}" for x in (c.gain_db, c.gap_db)),
                f"{c.branches_a_bit:g}",
                c.note,
            ]
        )
    wanted = (0, 2, 3, 4, 7) if short else range(len(rows[0]))
    kept = [i for i in wanted if any(row[i] for row in rows[1:])]
    return [[row[i] for i in kept] for row in rows]
