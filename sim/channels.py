"""Channels by the text that names them in options and results, and users' own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfree.channel import AWGN, BEC, BSC, Channel, GilbertElliott, Quantiser, Rayleigh, Rice
from dfree.channel.draws import Draws
from dfree.kernels.checks import ENOUGH_TO_JUDGE, as_soft, check_no_nan

UserFunction = Callable[[np.ndarray, float, np.random.Generator], Any]

_SETTINGS: dict[str, dict[str, float]] = {
    "awgn": {},
    "bsc": {},
    "bec": {},
    "rayleigh": {"block": 1},
    "rice": {"k": 1.0, "block": 1},
    "gilbert": {"burst": 10.0, "good": 0.0, "bad": 0.5},
}
GAUSSIAN, FLIPPING, BY_PROBABILITY = {"awgn", "rayleigh", "rice"}, {"bsc", "gilbert"}, {"bec"}
BY_PROBABILITY |= FLIPPING


def parse(text: str) -> tuple[str, dict[str, float]]:
    """The kind and all the settings of a channel such as `rice:k=4,block=16`."""
    kind, _, rest = text.lower().replace(" ", "").partition(":")
    kind = kind.removesuffix("-elliott")
    if kind not in _SETTINGS:
        raise ValueError(f"{text!r} is no channel; use {', '.join(_SETTINGS)}, one at a time")
    settings = dict(_SETTINGS[kind])
    for word in filter(None, rest.replace(":", ",").split(",")):
        name, _, value = word.partition("=")
        try:
            settings[name] = type(_SETTINGS[kind][name])(value)
        except (KeyError, ValueError):
            known = ",".join(f"{key}={x:g}" for key, x in _SETTINGS[kind].items())
            example = f"its settings are as in {kind}:{known}" if known else "it has no settings"
            raise ValueError(f"{kind} does not take {word!r}; {example}") from None
    return kind, settings


def canonical(channel: str | UserFunction, name: str | None = None) -> str:
    if isinstance(channel, str):
        kind, settings = parse(channel)
        shown = [f"{key}={x:.12g}" for key, x in settings.items() if (key, x) != ("block", 1)]
        return f"{kind}:{','.join(shown)}".removesuffix(":")
    if isinstance(channel, Channel) or not callable(channel):
        raise TypeError(
            "a sweep sets the noise level itself, so give a channel's name, such as 'awgn', or a"
            f" function channel(coded, esn0_db, rng), not {channel!r}"
        )
    name = name or getattr(channel, "__name__", "<lambda>")
    if name == "<lambda>" or not name.isprintable() or name != name.strip():
        raise ValueError("give channel_name=, one line of text, to name your channel in results")
    return f"user:{name}"  # the prefix also keeps a spreadsheet from taking it for a formula


def build(text: str, esn0_db: float | None, p: float | None, **modulation: Any) -> Channel:
    kind, settings = parse(text)
    makers: dict[str, Any] = {"awgn": AWGN, "rayleigh": Rayleigh, "rice": Rice}
    if kind in makers:
        return makers[kind](esn0_db, **settings, **modulation)
    makers = {"bsc": BSC, "bec": BEC, "gilbert": GilbertElliott.with_mean}
    return makers[kind](p, **settings)


@dataclass(frozen=True)
class UserChannel(Channel):
    function: UserFunction
    esn0_db: float

    @property
    def memoryless(self) -> bool:
        return False

    def send(
        self, rows: np.ndarray, draws: Draws, quantiser: Quantiser | None = None
    ) -> np.ndarray:
        llr = as_soft(self.function(rows.copy(), self.esn0_db, np.random.default_rng(draws)))
        if llr.shape != rows.shape:
            raise ValueError(f"your channel returned shape {llr.shape} for bits of {rows.shape}")
        check_no_nan(llr, "LLRs from your channel")
        first_ones = llr.flat[:1024][rows.flat[:1024] == 1]
        if len(first_ones) >= ENOUGH_TO_JUDGE and first_ones.min() > 0:
            raise ValueError(
                "your channel gives every 1 a positive LLR, but positive means 0. On uint8 bits"
                " 1 - 2 * coded wraps round; write 1.0 - 2.0 * coded"
            )
        return quantiser(llr) if quantiser else llr
