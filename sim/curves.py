"""Several bounds and references at once, for a table or a figure."""

import math
from typing import Any, NamedTuple

import numpy as np

from dfree.codec import Code
from dfree.codec.code import as_code
from dfree.sim import bounds, capacity
from dfree.sim.plan import the_axis
from dfree.sim.ranges import numbers, several, words
from dfree.sim.sphere import tangential_sphere_bound

_FROM_SPECTRUM = {
    "union": bounds.union_bound,
    "chernoff": bounds.chernoff_bound,
    "lower": bounds.lower_bound,
}
_LIMITS = {"capacity": capacity.capacity_limit, "cutoff": capacity.cutoff_limit}
KINDS = (*_FROM_SPECTRUM, "sphere", "normal", "ensemble", *_LIMITS)


class BoundCurve(NamedTuple):
    """Error rates at noise levels. A `capacity` or `cutoff` limit has one level and no rates."""

    name: str
    kind: str
    axis: str
    rate: str
    levels: np.ndarray
    values: np.ndarray


def bound_curves(
    codes: Any,
    ebn0_db: Any = None,
    *,
    esn0_db: Any = None,
    p: Any = None,
    kind: Any = "union",
    decision: Any = "soft",
    channel: str | None = None,
    rate: str = "ber",
    frame_bits: int | None = None,
) -> list[BoundCurve]:
    """A curve for each code, decision and kind (docs/bounds.md)."""
    axis, given = the_axis(ebn0_db=ebn0_db, esn0_db=esn0_db, p=p)
    levels, curves = np.array(numbers(given, axis.removesuffix("_db"))), []
    channel = channel or ("bsc" if axis == "p" else "awgn")
    decisions = ["hard"] if channel == "bsc" else words(decision, "decision")
    for code in map(as_code, several(codes, "codes")):
        for choice in decisions:
            for name in words(kind, "kind"):
                if name in _FROM_SPECTRUM:
                    options: dict[str, Any] = {
                        axis: levels,
                        "channel": channel,
                        "rate": rate,
                        "frame_bits": frame_bits,
                    }
                    found = levels, _FROM_SPECTRUM[name](code, decision=choice, **options)
                elif name in KINDS and (axis == "p" or channel not in ("awgn", "bsc")):
                    raise ValueError(
                        f"the {name} curve is for BPSK on AWGN, against Eb/N0 or Es/N0"
                    )
                else:
                    found = _reference(name, code, choice, axis, levels, rate, frame_bits)
                curves.append(BoundCurve(f"{code.short}, {choice}", name, axis, rate, *found))
    return curves


def _reference(
    kind: str,
    code: Code,
    decision: str,
    axis: str,
    levels: np.ndarray,
    rate: str,
    length: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    true_rate = length / code.coded_length(length) if length else float(code.rate)
    offset = 10 * math.log10(true_rate) * (axis == "esn0_db")
    ebn0_db = levels - offset
    if kind in _LIMITS:
        return np.array([_LIMITS[kind](true_rate, decision) + offset]), np.zeros(0)
    if kind == "ensemble" and rate == "ber" and code.rate.numerator == code.inputs == 1:
        return levels, capacity.ensemble_bound(code.constraint_length, code.rate, ebn0_db, decision)
    if kind == "normal" and rate == "fer" and length:
        return levels, capacity.normal_approximation(
            length, code.coded_length(length), ebn0_db, decision
        )
    if kind == "sphere" and rate == "fer" and length and decision == "soft":
        return levels, tangential_sphere_bound(code, ebn0_db, frame_bits=length)
    needs = {
        "ensemble": "the BER of a rate 1/n code",
        "normal": "the FER of frames of a given length",
        "sphere": "the FER of frames of a given length, with soft decisions",
    }
    raise ValueError(
        f"the {kind} curve is only for {needs[kind]}"
        if kind in needs
        else f"{kind!r} is no kind of curve; use {', '.join(KINDS)}"
    )
