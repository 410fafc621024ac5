"""From a sweep's options to the setups of its points, refusing whatever cannot run."""

import itertools
import math
from typing import Any

from dfree.channel import AWGN
from dfree.kernels import limits
from dfree.kernels.checks import check_count
from dfree.sim import channels
from dfree.sim.chain import Setup
from dfree.sim.link import Link, make_link
from dfree.sim.ranges import numbers, several, words

_DEFAULT_LIST, _DEFAULT_BEAM = 8, 256


def make_links(
    codes: Any,
    *,
    channel: Any = "awgn",
    channel_name: str | None = None,
    decision: Any = "soft",
    frame_bits: Any = None,
    depth: Any = None,
    modulation: Any = "bpsk",
    demapper: Any = "exact",
    interleaver: Any = None,
    decoder: Any = None,
    list_size: Any = None,
    crc: str | None = None,
    beam: Any = None,
    **unknown: Any,
) -> dict[Link, channels.UserFunction | None]:
    """Every combination of the options, each with the user's channel function if it has one."""
    for name in unknown:
        raise TypeError(
            f"there is no option {name}" + "; use dfree.plots" * (name in ("plot", "fer"))
        )
    given = several(channel, "channel")
    named = {channels.canonical(c, channel_name): c if callable(c) else None for c in given}
    if len([*filter(callable, given)]) > len([*filter(None, named.values())]):
        raise ValueError("two channel functions have one name; rename one")
    axes: dict[str, list[Any]] = {
        "code": several(codes, "codes"),
        "channel": list(named),
        "modulation": words(modulation, "modulation"),
        "demapper": words(demapper, "demapper"),
        "interleaver": words(interleaver, "interleaver"),
        "frame_bits": _whole_numbers(frame_bits, "frame_bits"),
        "decision": words(decision, "decision"),
    }
    decoders = _decoders(decoder, depth=depth, list_size=list_size, beam=beam)
    _check_size(math.prod(map(len, axes.values())) * len(decoders))
    links = (
        make_link(**dict(zip(axes, values, strict=True)), **settings, crc=crc)
        for values in itertools.product(*axes.values())
        for settings in decoders
    )
    return {link: named[link.channel] for link in links}


def _whole_numbers(values: Any, name: str) -> list[Any]:
    """None, `exact` or whole numbers. Text may hold ranges."""
    found: list[Any] = []
    for word in words(values, name):
        if isinstance(word, str) and word != "exact":
            found += [int(x) if x.is_integer() else x for x in numbers(word, name)]
        else:
            found.append(None if word == "exact" else word)
    return found


def _decoders(decoder: Any, **settings: Any) -> list[dict[str, Any]]:
    """Each decoder with each value of the one setting that is its own."""
    owners = {"viterbi": "depth", "list": "list_size", "beam": "beam"}
    implied = [name for name, setting in owners.items() if settings[setting] is not None]
    names = (implied or ["viterbi"]) if decoder is None else words(decoder, "decoder")
    for name in set(implied) - set(names):
        raise ValueError(f"{owners[name]} is a setting of the {name} decoder, which is not in use")
    defaults, found = {"list": _DEFAULT_LIST, "beam": _DEFAULT_BEAM}, []
    for name in names:
        own = owners.get(name)
        for value in _whole_numbers(settings[own], own) if own else [None]:
            value = defaults.get(name) if value is None else value
            found.append({"decoder": name, **({own: value} if own else {})})
    return found


def _check_size(points: int) -> None:
    if points > limits.SWEEP_POINTS:
        raise ValueError(f"that is {points} points or more; the limit is {limits.SWEEP_POINTS}")


def the_axis(**given: Any) -> tuple[str, Any]:
    """The one of `ebn0_db`, `esn0_db` and `p` that was given, and its values."""
    axes = [(name, values) for name, values in given.items() if values is not None]
    if len(axes) != 1:
        raise ValueError(
            "give the noise levels as exactly one of --ebn0, --esn0 and --p (in Python: ebn0_db,"
            " esn0_db and p)"
        )
    return axes[0]


def levels(
    kind: str, bits_a_symbol: float, axis: str, value: float
) -> tuple[float | None, float | None, float | None]:
    """Eb/N0, Es/N0 and p, as far as they apply to a kind of channel."""
    if axis == "p":
        if kind not in channels.BY_PROBABILITY:
            raise ValueError(
                f"p is for the bsc, bec and gilbert channels; {kind} takes Eb/N0 or Es/N0"
            )
        if not 0 < value <= (1 if kind == "bec" else 0.5):
            raise ValueError(
                f"p must be above 0 and at most {1 if kind == 'bec' else 0.5}, not {value}"
            )
        return None, None, value
    if kind in channels.BY_PROBABILITY and kind != "bsc":
        raise ValueError(f"the {kind} channel has no Eb/N0 or Es/N0; give p")
    offset = 10 * math.log10(bits_a_symbol)
    ebn0_db, esn0_db = (value, value + offset) if axis == "ebn0_db" else (value - offset, value)
    return ebn0_db, esn0_db, AWGN(esn0_db).error_rate() if kind == "bsc" else None


def make_setups(
    links: dict[Link, channels.UserFunction | None], axis: str, values: Any, method: str, seed: int
) -> list[Setup]:
    if method not in ("auto", "plain", "importance"):
        raise ValueError(f"{method!r} is no method; use auto, plain or importance")
    seed, values = (
        check_count(seed, "seed", 0, 10**11 - 1),
        numbers(values, axis.removesuffix("_db")),
    )
    _check_size(len(links) * len(values))
    setups = {}
    for (link, function), value in itertools.product(links.items(), values):
        *decibels, p = levels(link.kind, link.bits_a_symbol, axis, value)
        # Few enough digits to come back unchanged from a spreadsheet.
        ebn0_db, esn0_db = (x if x is None else round(x, 6) + 0.0 for x in decibels)
        p = p and float(f"{p:.6g}")
        if function is None:
            link.channel_at(esn0_db, p)
        setups[link, ebn0_db, p] = Setup(link, ebn0_db, esn0_db, p, method, seed, function)
    return list(setups.values())
