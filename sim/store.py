"""The results file: a CSV with one row for each point, method and seed."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock

from dfree.codec.code import as_code
from dfree.kernels.files import PathLike, check_writable, replacing
from dfree.sim.counts import Counts
from dfree.sim.link import canonical_link
from dfree.sim.ranges import several
from dfree.sim.results import COLUMNS, FORMAT, LINK_COLUMNS, Point, Results, pool

_WHOLE = {"depth", "frame_bits", "list_size", "beam", "seed", "format", *Counts._fields[:3]}
_REAL = {"ebn0_db", "esn0_db", "p", "seconds", "ber", *Counts._fields[3:]}
_OPTIONAL = {"depth", "interleaver", "list_size", "crc", "beam", "ebn0_db", "esn0_db", "p", "ber"}
_DERIVED = {"ber_low", "ber_high", "fer", "fer_low", "fer_high"}


def load(*paths: PathLike | Iterable[PathLike]) -> Results:
    """The points in one or more results files. Seeds are pooled, and a repeated run counts once."""
    return Results(pool(_longest(row for path in _flat(paths) for row in read(path))))


def merge(paths: Iterable[PathLike], out: PathLike) -> Results:
    """Add the rows of results files to `out`, which may be one of them, and return its points."""
    return Results(pool(save(out, [row for path in _flat([paths]) for row in read(path)])))


def save(path: PathLike, rows: Iterable[Point]) -> list[Point]:
    """Add rows to a file, keeping whatever other runs have put there. Returns all its rows."""
    real = check_writable(path)
    with FileLock(real.with_name(f".{real.name}.lock")):
        merged = _longest([*rows_to_keep(real), *rows])
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([COLUMNS, *map(_cells, merged)])
        with replacing(real) as file:
            file.write(text.getvalue().encode())
    return merged


def rows_to_keep(path: PathLike) -> list[Point]:
    """The rows of a file that is to be replaced. It is refused if that could lose anything."""
    real = check_writable(path)
    try:
        return read(real, rewriting=True) if real.exists() and real.stat().st_size else []
    except ValueError as error:
        raise ValueError(f"{error}. The file is left as it is; name another for output") from None


def read(path: PathLike, rewriting: bool = False) -> list[Point]:
    rows, name = [], Path(path).name
    for number, cells in _records(Path(path).expanduser(), rewriting):
        try:
            rows.append(
                _point({key: _value(key, cells[key]) for key in COLUMNS if key not in _DERIVED})
            )
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"{name}, line {number}: {error}") from None
    return rows


def _flat(paths: Iterable[Any]) -> list[PathLike]:
    return [path for given in paths for path in several(given, "the list of files")]


def _longest(rows: Iterable[Point]) -> list[Point]:
    best: dict[Any, Point] = {}
    for row in rows:
        if row.frames >= best.get(row.row_key, row).frames:
            best[row.row_key] = row
    return list(best.values())


def _cells(point: Point) -> list[Any]:
    cells = []
    for name in COLUMNS:
        value = getattr(point, name)
        if name in _DERIVED or name in ("ber", "seconds"):
            value = None if math.isnan(value) else f"{value:.6g}"
        cells.append(value)
    return cells


def _records(path: Path, rewriting: bool) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line number, however a spreadsheet has saved it."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not UTF-8 text; save results as CSV UTF-8") from None
    top = next((i for i, line in enumerate(lines) if "frame_bits" in line.lower()), None)
    if top is None:
        raise ValueError(f"{path.name} is not a dfree results file: it has no such header")
    delimiter = max(",;\t|", key=lines[top].count)
    reader = csv.reader(lines[top:], delimiter=delimiter, skipinitialspace=True)
    try:
        table = [(top + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(f"{path.name}, line {top + reader.line_num}: {error}") from None
    header = [name.lower() for name in table[0][1]]
    rows = [(number, row) for number, row in table[1:] if any(row) and row != table[0][1]]
    _check_header(path.name, header, [row for _, row in rows])
    ours = [i for i, name in enumerate(header) if name in COLUMNS]
    for number, row in rows:
        if len(row) <= ours[-1] or any(row[len(header) :]):
            raise ValueError(
                f"{path.name}, line {number}: {len(row)} cells under {len(header)} columns"
            )
        others = any(cell for i, cell in enumerate(row) if i not in ours)
        if rewriting and (others or "".join(lines[:top]).strip(delimiter + " ")):
            raise ValueError(f"{path.name} has columns or notes of your own, which would be lost")
        yield number, dict(zip(header, row, strict=False))


def _check_header(name: str, header: list[str], rows: list[list[str]]) -> None:
    at = header.index("format") if "format" in header else len(header)
    versions = [
        int(row[at]) for row in rows[:1] if re.fullmatch("[0-9]{1,9}", "".join(row[at : at + 1]))
    ]
    if max(versions, default=0) > FORMAT:
        raise ValueError(
            f"{name} is in format {max(versions)}, newer than this dfree's {FORMAT}; upgrade dfree"
        )
    for column in COLUMNS:
        if header.count(column) > 1 or (column not in header and column not in _DERIVED):
            raise ValueError(f"{name} is not a dfree results file: it needs one column {column}")


def _value(name: str, text: str) -> Any:
    if not text:
        if name not in _OPTIONAL:
            raise ValueError(f"{name} is empty")
        return None
    if name not in _WHOLE and name not in _REAL:
        return text
    number = text.replace(",", ".").replace("−", "-")  # a decimal comma; a typeset minus
    # 1.000 may be one or a thousand, so a whole number has at most two zeros after its point.
    whole = re.fullmatch(r"([0-9]+)(\.00?)?|[0-9](\.[0-9]+)?[eE]\+?[0-9]+", number)
    real = re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", number)
    if not (whole if name in _WHOLE else real) or not math.isfinite(float(number)):
        raise ValueError(
            f"{name} is {text!r}; it must be a plain number with no separators or units"
        )
    if name in _REAL:
        return float(number)
    return int(whole[1]) if whole and whole[1] else round(float(number))


def _point(values: dict[str, Any]) -> Point:
    counts = Counts(*(values.pop(name) for name in Counts._fields))
    written_ber, version = values.pop("ber"), values.pop("format")
    link = canonical_link(**{name: values.pop(name) for name in LINK_COLUMNS})
    point = Point(**vars(link), **values, counts=counts)
    as_code(point.code).coded_length(point.encoded_bits)
    if version != FORMAT or point.method not in ("plain", "importance"):
        raise ValueError(
            f"format {version} or method {point.method!r} is not one that dfree writes"
        )
    if (point.ebn0_db is None) != (point.esn0_db is None) or point.level == ("p", 0.0):
        raise ValueError("it needs both ebn0_db and esn0_db, or p")
    possible = (
        min(counts) >= 0 and counts.frames >= max(counts.frame_errors, 1) and counts.scale > 0
    )
    sums = counts[2:7]
    possible = possible and (all(1e-100 < x < 1e100 for x in sums) or not any(sums))
    if not possible or not math.isclose(
        written_ber or 0, point.ber if any(sums) else 0, rel_tol=0.01
    ):
        raise ValueError("its counts, sums and ber disagree, so it has been edited or rounded")
    return point
