"""What each curve needs for a target BER, what it gains and what it costs."""

import math
from typing import Any, NamedTuple

import numpy as np

from dfree.channel import Modulation
from dfree.sim.bounds import bound_for
from dfree.sim.capacity import capacity_limit, solve
from dfree.sim.channels import UserFunction
from dfree.sim.link import Link, make_link
from dfree.sim.plan import levels, make_links, make_setups
from dfree.sim.results import Point, Results
from dfree.sim.sweep import make_goal, measure

_UNCODED = "uncoded:zero"


class Crossing(NamedTuple):
    """Where a curve meets the target. Numbers that are not known are NaN, and `note` says why."""

    link: Link
    ber: float
    axis: str  # ebn0_db, or p for a channel that has no Eb/N0
    needed: float
    low: float  # the ends of the 95% interval of `needed`
    high: float
    gain_db: float  # over the same link without a code
    gap_db: float  # to the capacity limit of the rate, for BPSK and QPSK on AWGN
    branches_a_bit: float
    note: str


def compare(
    source: Any, ber: float = 1e-5, tolerance_db: float | None = None, **options: Any
) -> list[Crossing]:
    """The crossing of each curve in `Results`, or of each of some codes.

    Results are interpolated and never extrapolated. Codes are simulated near their crossing until
    it is known to ±`tolerance_db` (default 0.03); they take `sweep`'s link options, and its
    `max_seconds`, `seed`, `workers`, `scheduler` and `out`.
    """
    if not 0 < ber < 0.5:
        raise ValueError(f"the target BER must be above 0 and below 0.5, not {ber}")
    if isinstance(source, Results):
        if options or tolerance_db is not None:
            names = ", ".join(options) or "tolerance"
            raise ValueError(
                f"{names}: results are compared as they are; these options are for codes"
            )
        curves = source.curves()
    else:
        curves = _simulate(source, ber, 0.03 if tolerance_db is None else tolerance_db, **options)
    places = {link: _cross(points, ber) for link, points in curves.items()}
    return [_describe(curves[link][0], ber, places) for link in curves]


def uncoded_ber(link: Link, axis: str, value: float) -> float:
    """The BER of the link without its code: NaN if no formula gives it."""
    if link.kind == "user":
        return math.nan
    bits = Modulation(link.modulation).bits
    return link.channel_at(*levels(link.kind, bits, axis, value)[1:]).error_rate()


def _decibels(point: Point) -> float:
    """The noise level on a scale that rises as the channel gets better."""
    axis, value = point.level
    return -10 * math.log10(value) if axis == "p" else value


def _cross(points: Results, ber: float) -> tuple[float, float, float, str]:
    seen = sorted((p for p in points if p.frame_errors), key=_decibels)
    above = [i for i, point in enumerate(seen) if point.ber >= ber]
    if not above or above[-1] == len(seen) - 1:
        side = "above" if above else "below"
        return (
            math.nan,
            math.nan,
            math.nan,
            f"every measured BER is {side} it" if seen else "no errors seen",
        )
    x, i = np.array([_decibels(point) for point in seen]), above[-1]
    logs = np.log(np.maximum([point.estimate() for point in seen], 1e-300)) - math.log(ber)

    def meet(column: int, scale: np.ndarray) -> float:
        y = logs[:, column]
        j = min(max(np.flatnonzero(y >= 0), default=0), len(x) - 2)
        j, y = (j, y) if y[j] > y[j + 1] else (i, logs[:, 0] + (y - logs[:, 0])[i])
        return scale[j] + (scale[j + 1] - scale[j]) * y[j] / (y[j] - y[j + 1])

    # log BER is nearly straight against the SNR on AWGN, and against its decibels under fading.
    # The other reading shows how much the spacing of the points matters.
    by_db = meet(0, x)
    by_ratio = 10 * math.log10(meet(0, 10 ** (x / 10)))
    value = by_ratio if seen[0].kind in ("awgn", "bsc") and seen[0].ebn0_db is not None else by_db
    slack = abs(by_db - by_ratio) / 2
    low, high = (meet(column, x) - by_db for column in (1, 2))
    return value, value + min(low, 0) - slack, value + max(high, 0) + slack, ""


def _describe(
    point: Point, ber: float, places: dict[Link, tuple[float, float, float, str]]
) -> Crossing:
    link, axis = point.link, point.level[0]
    needed, low, high, note = places[link]
    gain = gap = math.nan
    if axis == "p":
        needed, low, high = (10 ** (-x / 10) for x in (needed, high, low))
    else:
        uncoded = solve(lambda db: ber - uncoded_ber(link, axis, db), -50, 190)
        if link.kind == "user":
            same = [x for x in places if (x.code, x.channel) == (_UNCODED, link.channel)]
            uncoded = places[same[0]][0] if same else math.nan
        gain = uncoded - needed
        if link.kind in ("awgn", "bsc") and (bits := Modulation(link.modulation).bits) <= 2:
            # A code that may err carries less information, and so needs less energy.
            kept = 1 + ber * math.log2(ber) + (1 - ber) * math.log2(1 - ber)
            limit = capacity_limit(kept * link.bits_a_symbol / bits, link.decision[:4])
            gap = needed - limit - 10 * math.log10(kept)
    return Crossing(link, ber, axis, needed, low, high, gain, gap, link.branches_a_bit, note)


def _simulate(codes: Any, ber: float, tolerance_db: float, **options: Any) -> dict[Link, Results]:
    if not tolerance_db > 0:
        raise ValueError(f"the tolerance must be above 0 dB, not {tolerance_db}")
    names = ("max_seconds", "seed", "workers", "scheduler", "out", "progress")
    running = {name: options.pop(name) for name in names if name in options}
    links = make_links(codes, **options)
    for link, function in list(links.items()):
        if function:  # no formula gives its uncoded curve
            links.setdefault(make_link("uncoded", link.channel, link.frame_bits), function)
    return {
        link: _Hunt(link, function, ber, **running).close_in(tolerance_db)
        for link, function in links.items()
    }


class _Hunt:
    """The search for one link's crossing, in the decibels of `_decibels`."""

    def __init__(
        self,
        link: Link,
        function: UserFunction | None,
        ber: float,
        max_seconds: float | None = None,
        seed: int = 0,
        **running: Any,
    ) -> None:
        self.links, self.link, self.ber = {link: function}, link, ber
        self.max_seconds, self.seed, self.running = max_seconds, seed, running
        self.axis = "p" if link.kind in ("bec", "gilbert") else "ebn0_db"
        self.rows: list[Point] = []

    def measure(self, places: list[float], precision: float) -> Results:
        values = [10 ** (-x / 10) if self.axis == "p" else round(x, 3) for x in places]
        setups = make_setups(self.links, self.axis, values, "auto", self.seed)
        goal = make_goal(precision, None, self.max_seconds)
        results = measure(setups, goal, **self.running, earlier=self.rows)
        self.rows += results
        return results

    def first_guess(self) -> float:
        if self.axis == "p":
            return 10.0
        if bound_for(self.link, self.axis, 0.0) is None:
            return 2.0
        guess = solve(lambda db: self.ber - float(bound_for(self.link, self.axis, db) or 0), -5, 60)
        return 2.0 if math.isnan(guess) else guess

    def approach(self) -> tuple[float, float] | None:
        """A rough crossing and the fall of log BER a dB there, by the secant method."""
        x, slope, last, misses = self.first_guess(), 2.0, None, 0
        for _ in range(40):
            (point,) = self.measure([x], 0.25)
            if not point.frame_errors:
                if (misses := misses + 1) > 2:
                    return None
                x = (x + last[0]) / 2 if last else x - 4
                continue
            gap = math.log(point.ber / self.ber)
            if last and abs(gap - last[1]) > 0.5:
                slope = max((last[1] - gap) / (x - last[0]), 0.1)
            elif last:
                slope = min(slope, 0.7 / abs(x - last[0]))
            if last and abs(gap) < 0.7:
                return x + gap / slope, slope
            step = math.copysign(min(max(abs(gap), 1.0) / slope, 3), gap)
            last, x = (x, gap), max(x + step, 3.5 if self.axis == "p" else -20)
            if x == last[0] or x > 100:
                break
        return None

    def close_in(self, tolerance_db: float) -> Results:
        if (rough := self.approach()) is None:
            return Results(self.rows)
        centre, slope = rough
        precision, places = (
            min(0.8 * tolerance_db * slope, 0.2),
            [centre - 0.3 / slope, centre + 0.3 / slope],
        )
        for _ in range(6):
            results = self.measure(places, precision)
            value, low, high, _ = _cross(results, self.ber)
            if max(high - value, value - low) <= tolerance_db or any(
                p.stop == "time" for p in results
            ):
                break
            if math.isnan(value):
                beyond = results[0].ber >= self.ber
                places.append(max(places) + 0.4 / slope if beyond else min(places) - 0.4 / slope)
            else:
                precision *= 0.9 * tolerance_db / max(high - value, value - low)
        return (
            Results({(p.level, p.method): p for p in self.rows}.values())
            if math.isnan(value)
            else results
        )
