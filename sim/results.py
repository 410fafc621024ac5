"""Measured points, and collections of them."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, overload

import numpy as np

from dfree.codec.code import as_code
from dfree.sim import counts as statistics
from dfree.sim.counts import Counts, Estimate
from dfree.sim.link import Link
from dfree.sim.ranges import several
from dfree.sim.tables import PointTable

FORMAT = 1
LINK_COLUMNS = tuple(field.name for field in fields(Link))
COLUMNS = (
    *LINK_COLUMNS[:5],
    *("ebn0_db", "esn0_db", "p", "method", "frames", "bit_errors", "frame_errors"),
    *("ber", "ber_low", "ber_high", "fer", "fer_low", "fer_high", "stop", "seed", "seconds"),
    *LINK_COLUMNS[5:],
    *Counts._fields[3:],
    "format",
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Point(Link):
    """One point of a curve. Its attributes are the columns of the results file.

    `ber` and `fer` are NaN while there has been no error. `seed` is None for pooled seeds.
    """

    ebn0_db: float | None
    esn0_db: float | None
    p: float | None
    method: str
    seed: int | None
    counts: Counts = Counts()  # noqa: RUF009
    stop: str = "interrupted"
    seconds: float = 0.0
    format = FORMAT

    def __getattr__(self, name: str) -> Any:
        if name in Counts._fields:
            return getattr(self.counts, name)
        if name in COLUMNS and name[1:3] == "er":
            return getattr(self.estimate(name[:3]), name[4:] or "value")
        raise AttributeError(f"a point has no {name!r}; its columns are {', '.join(COLUMNS)}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *COLUMNS]

    def __repr__(self) -> str:
        return f"Point({', '.join(f'{name}={getattr(self, name)!r}' for name in COLUMNS[:19])})"

    def estimate(self, rate: str = "ber") -> Estimate:
        """The value and 95% interval of `ber` or `fer`."""
        if rate not in ("ber", "fer"):
            raise ValueError(f"the rate is ber or fer, not {rate!r}")
        return self._ber if rate == "ber" else self._fer

    @functools.cached_property
    def _ber(self) -> Estimate:
        code, burst = self.the_code, max(self.frame_bits / 2, 1)
        fades_slowly = "block" in self.channel or self.kind in ("gilbert", "user")
        if not fades_slowly and self.decoder != "beam":  # then an error is one short event
            burst = min(burst, code.merge_steps * code.inputs / 3)
        return statistics.bit_error_rate(self.counts, self.frame_bits, burst)

    @functools.cached_property
    def _fer(self) -> Estimate:
        return statistics.frame_error_rate(self.counts)

    @property
    def level(self) -> tuple[str, float]:
        """The noise level: Eb/N0 if there is one, else p."""
        return ("p", self.p or 0.0) if self.ebn0_db is None else ("ebn0_db", self.ebn0_db)

    @property
    def row_key(self) -> tuple[Any, ...]:
        """Rows with one key are the same frames, so the longer holds the shorter."""
        return self.link, self.level, self.method, self.seed


def pool(rows: Iterable[Point]) -> list[Point]:
    """One point for each link and noise level, from its rows of every seed and method."""
    points: dict[tuple[Any, ...], Point] = {}
    for row in rows:
        if (old := points.get((row.link, row.level))) is not None:
            row = replace(
                old,
                counts=old.counts.plus(row.counts),
                seconds=old.seconds + row.seconds,
                seed=old.seed if old.seed == row.seed else None,
                method=old.method if old.method == row.method else "mixed",
                stop=old.stop if old.stop == row.stop else "mixed",
            )
        points[row.link, row.level] = row
    return list(points.values())


class Results(Sequence[Point]):
    """Points in order. `results["ber"]` is a column as an array; `select` picks points."""

    def __init__(self, points: Iterable[Point]) -> None:
        self._points = tuple(points)

    def __len__(self) -> int:
        return len(self._points)

    def __iter__(self) -> Iterator[Point]:
        return iter(self._points)

    @overload
    def __getitem__(self, key: int) -> Point: ...
    @overload
    def __getitem__(self, key: slice) -> Results: ...
    @overload
    def __getitem__(self, key: str) -> np.ndarray: ...
    def __getitem__(self, key: int | slice | str) -> Any:
        if isinstance(key, str):
            values = [getattr(point, _column(key)) for point in self]
            text = key in ("interleaver", "crc")
            return np.array([("" if text else np.nan) if x is None else x for x in values])
        return Results(self._points[key]) if isinstance(key, slice) else self._points[key]

    def select(self, **wanted: Any) -> Results:
        """The points whose columns have these values. A list allows any of its values."""
        points = self._points
        for name, values in wanted.items():
            allowed = [_canonical(_column(name), value) for value in several(values, name)]
            points = tuple(p for p in points if _canonical(name, getattr(p, name)) in allowed)
        return Results(points)

    def curves(self) -> dict[Link, Results]:
        """The points of each link, in order of noise level."""
        groups: dict[Link, list[Point]] = {}
        for point in self:
            groups.setdefault(point.link, []).append(point)
        return {link: Results(sorted(g, key=lambda p: p.level)) for link, g in groups.items()}

    def to_pandas(self) -> Any:
        """A DataFrame with the columns of the results file. It needs pandas."""
        import pandas

        return pandas.DataFrame({name: self[name] for name in COLUMNS})

    def __repr__(self) -> str:
        table = PointTable([p.link for p in self], [p.level[0] for p in self])
        return "\n".join([table.head(), *map(table.line, self)])


def _column(name: str) -> str:
    if name not in COLUMNS:
        raise KeyError(f"there is no column {name!r}; the columns are {', '.join(COLUMNS)}")
    return name


def _canonical(column: str, value: Any) -> Any:
    if column == "code":
        return str(as_code(value))
    return round(value, 6) if column.endswith("_db") and value is not None else value
