"""A link: everything about a curve but its noise level."""

import math
import re
from dataclasses import dataclass, fields, replace
from typing import Any

from dfree.channel import AWGN, BSC, Channel, Interleaver, Modulation
from dfree.channel.gaussian import Gaussian
from dfree.codec import CRC, Code
from dfree.codec.code import as_code
from dfree.codec.events import fits_event_graph, refuse_catastrophic
from dfree.codec.scoring import frame_length
from dfree.codec.trellis import check_size
from dfree.kernels import limits
from dfree.kernels.checks import check_count
from dfree.sim import channels

DEFAULT_FRAME_BITS = 2048
DECODERS = ("viterbi", "bcjr", "max-log", "list", "beam")


@dataclass(frozen=True, kw_only=True)
class Link:
    """The fields are columns of the results file, and hold canonical text."""

    code: str
    channel: str = "awgn"
    decision: str = "soft"
    depth: int | None = None
    frame_bits: int = DEFAULT_FRAME_BITS
    modulation: str = "bpsk"
    demapper: str = "exact"
    interleaver: str | None = None
    decoder: str = "viterbi"
    list_size: int | None = None
    crc: str | None = None
    beam: int | None = None

    @property
    def link(self) -> "Link":
        return Link(**{field.name: getattr(self, field.name) for field in fields(Link)})

    @property
    def the_code(self) -> Code:
        return as_code(self.code)

    @property
    def kind(self) -> str:
        return self.channel.partition(":")[0]

    @property
    def encoded_bits(self) -> int:
        """The message and its CRC."""
        return self.frame_bits + (CRC(self.crc).width if self.crc else 0)

    @property
    def bits_a_symbol(self) -> float:
        """Es / Eb. It charges the tail, puncturing, any CRC and a padded last symbol."""
        sent = self.the_code.coded_length(self.encoded_bits)
        return self.frame_bits / math.ceil(sent / Modulation(self.modulation).bits)

    @property
    def branches_a_bit(self) -> float:
        code = self.the_code
        states = min(self.beam or code.states, code.states) * (self.list_size or 1)
        return (states << code.inputs) / code.inputs

    def channel_at(self, esn0_db: float | None, p: float | None) -> Channel:
        max_log = self.demapper == "max-log"
        return channels.build(self.channel, esn0_db, p, modulation=self.modulation, max_log=max_log)

    def seen(self, channel: Channel) -> Channel:
        """The simplest channel that looks the same to the decoder, before any quantiser."""
        if isinstance(channel, AWGN) and self.modulation == "qpsk":
            channel = AWGN(channel.esn0_db - 10 * math.log10(2))
        if self.decision == "hard" and isinstance(channel, Gaussian) and channel.memoryless:
            return BSC(channel.error_rate())
        return channel

    @property
    def maximum_likelihood(self) -> bool:
        exact = self.decoder in ("viterbi", "max-log") and self.depth is None
        return exact and self.decision in ("soft", "hard")


def canonical_link(code: Code | str, channel: str, frame_bits: int, **options: Any) -> Link:
    """The one spelling of a link whose options make sense together."""
    link = Link(
        code=str(as_code(code)),
        channel=channel if channel.startswith("user:") else channels.canonical(channel),
        frame_bits=check_count(frame_bits, "frame_bits", 1, limits.SWEEP_FRAME_BITS),
        **options,
    )
    return _check_decoder(_check_channel(link))


def make_link(code: Code | str, channel: str, frame_bits: int | None, **options: Any) -> Link:
    """A link that can run. The default frame is rounded up to a length that the code allows."""
    length = DEFAULT_FRAME_BITS if frame_bits is None else frame_bits
    code, link = as_code(code), canonical_link(code, channel, length, **options)
    if link.decoder != "beam":
        check_size(code)
    if fits_event_graph(code):
        refuse_catastrophic(code)
    for extra in range(4 * code.inputs if frame_bits is None else 0):
        try:
            return _check_length(replace(link, frame_bits=DEFAULT_FRAME_BITS + extra))
        except ValueError:
            continue
    return _check_length(link)


def _check_length(link: Link) -> Link:
    code = link.the_code
    if not code.coded_length(link.encoded_bits):
        raise ValueError(f"{code.short} sends nothing for frames of {link.frame_bits} bits")
    frame_length(code, code.coded_length(link.encoded_bits), link.encoded_bits)
    return link


def _check_channel(link: Link) -> Link:
    if not re.fullmatch("hard|soft[2-8]?", str(link.decision)):
        raise ValueError(f"{link.decision!r} is no decision; use soft, hard or soft2 to soft8")
    if link.demapper not in ("exact", "max-log"):
        raise ValueError(f"{link.demapper!r} is no demapper; use exact or max-log")
    if Modulation(link.modulation).bits > 1 and link.kind not in channels.GAUSSIAN:
        raise ValueError(f"{link.channel} carries bits, so it takes no {link.modulation}")
    if link.kind == "bec" and link.decision == "hard":
        raise ValueError("hard decisions would lose the bec's erasures; use soft")
    interleaver = None if link.interleaver in (None, "none") else Interleaver(link.interleaver).text
    return replace(
        link,
        interleaver=interleaver and interleaver.removesuffix(":0"),
        # Every decision is the same on these channels, and so is either demapper up to QPSK.
        decision="hard" if link.kind in channels.FLIPPING else link.decision,
        demapper=link.demapper if Modulation(link.modulation).bits > 2 else "exact",
    )


def _check_decoder(link: Link) -> Link:
    if link.decoder not in DECODERS:
        raise ValueError(f"{link.decoder!r} is no decoder; use {', '.join(DECODERS)}")
    if link.depth is not None and link.the_code.termination == "tailbite":
        raise ValueError(f"{link.the_code.short} is tail-biting, and has no traceback window")
    if link.decoder == "list" and not link.crc:
        raise ValueError("a list decoder needs a crc to choose among its messages")
    if link.decoder == "bcjr" and link.decision[4:]:
        raise ValueError(f"bcjr needs true LLRs, which {link.decision} levels are not; use max-log")
    counts = {}
    ranges = {
        "depth": (0, math.inf),
        "list_size": (1, limits.LIST_SIZE),
        "beam": (1, limits.BEAM_WIDTH),
    }
    for name, (least, most) in ranges.items():
        if (value := getattr(link, name)) is not None:
            counts[name] = check_count(value, name, least, most)
    return replace(link, crc=link.crc and str(CRC(link.crc)), **counts)  # type: ignore[arg-type]
