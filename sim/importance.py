"""Importance sampling: plant one error event in each frame, and weigh the errors that follow.

A frame's weight is the true density of what it received over the density that it was drawn from.
With T = Σ z^weight and Σ = Σ exp(-s · Σ v), both over all events, that is T / Σ. When the decoder
errs, Σ ≥ 1. So no weight exceeds T, and the variance is at most T times that of plain sampling.
"""

from dataclasses import dataclass

import numpy as np

from dfree.channel.draws import Draws, Purpose
from dfree.codec.events import fits_event_graph
from dfree.sim.link import Link
from dfree.sim.planting import Events
from dfree.sim.tilts import Tilt

_NEGLIGIBLE = 3e-3  # of T, for events that could cause errors but are not planted
_TURNS = 4  # a tail-biting frame is opened at this many places
_WINDOW_NODES = 1 << 15


@dataclass(frozen=True)
class Sampler:
    tilt: Tilt
    events: Events
    turns: tuple[int, ...] = (
        0,
    )  # symbols by which the frame is rotated, for each family of events

    @property
    def untilted(self) -> float:
        """The share of frames left alone. Below the cutoff rate it keeps the weights under 2."""
        return 0.0 if self.events.total < 1 else 0.5

    @property
    def scale(self) -> float:
        return 1 / self.untilted if self.untilted else self.events.total

    @property
    def pays(self) -> bool:
        """Whether the fall in variance outweighs the extra work on a frame."""
        return self.events.total * (1 + self.events.nodes / self.events.code.states) < 1

    def plant(self, received: np.ndarray, coded: np.ndarray, draws: Draws, hard: bool) -> None:
        """Redraw the symbols of one event in each frame from the tilted channel."""
        frames, width, drawn = len(received), 128, None
        while drawn is None:  # a longer row of numbers starts with the shorter one
            uniform = draws.uniform(Purpose.EVENT, frames, width)
            drawn, width = self.events.draw(np.ascontiguousarray(uniform[:, 2:])), 4 * width
        frame, place = drawn
        turn = np.array(self.turns)[(uniform[:, 0] * len(self.turns)).astype(int)]
        rank = np.arange(len(frame)) - np.searchsorted(frame, frame)
        values = self.tilt.draw(
            draws.uniform(Purpose.TILT, frames, rank.max(initial=0) + 1)[frame, rank]
        )
        tilted = uniform[frame, 1] >= self.untilted
        at = frame[tilted], (place + turn[frame])[tilted] % received.shape[1]
        received[at] = (
            coded[at] ^ (values[tilted] < 0) if hard else (1 - 2.0 * coded[at]) * values[tilted]
        )

    def weights(self, received: np.ndarray, coded: np.ndarray, hard: bool) -> np.ndarray:
        """The weight of each frame, in units of `scale`."""
        signs = 1 - 2 * (coded ^ received if hard else coded).view(np.int8)
        log_gains = np.multiply(signs if hard else signs * received, -self.tilt.s, dtype=float)
        rotations = (
            np.roll(log_gains, -turn, axis=1) if turn else log_gains for turn in self.turns
        )
        sums = sum(map(self.events.sums, rotations), start=np.zeros(1)) / len(self.turns)
        return 1 / (1 + sums / self.events.total) if self.untilted else 1 / sums


def sampler_for(link: Link, tilt: Tilt | None, forced: bool) -> Sampler | None:
    """A sampler whose events cover every way in which this link fails, if there is one."""
    code = link.the_code
    if tilt is None or link.decoder not in ("viterbi", "max-log") or not fits_event_graph(code):
        return None
    steps = link.encoded_bits // code.inputs + code.tail_steps
    most = 1e250 if forced else 1.0
    events = Events(code, steps, tilt.z, most=most)
    if not 1e-280 < events.total < np.inf:
        return None
    if code.termination == "tailbite":
        shifts = [steps * i // _TURNS // code.period * code.period for i in range(_TURNS)]
        covered = steps - max(np.diff([*shifts, steps]))
        # With half the frames untilted, errors that are never planted are still seen. And events
        # that outlast the table, whose sums had settled, are far too rare to matter.
        checked = events.total < 1 and covered < 2 * len(events.table)
        missed = steps * events.lasting(covered, True) + events.endless() if checked else 0
        if steps % code.period or not missed < _NEGLIGIBLE * events.total:
            return None
        return Sampler(tilt, events, tuple(map(code.sent, shifts)))
    if link.depth is not None and link.depth < steps:
        if (
            steps * events.lasting(min(link.depth + 1, 4 * len(events.table)))
            < _NEGLIGIBLE * events.total
        ):
            return Sampler(tilt, events)
        if (link.depth + 1) * code.states > _WINDOW_NODES:
            return None
        events = Events(code, steps, tilt.z, link.depth, most)
    return Sampler(tilt, events) if events.total < np.inf else None
