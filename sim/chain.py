"""The chain that a sweep runs: message, encoder, interleaver, channel, decoder, error count."""

import functools
import hashlib
import itertools
import math
from typing import NamedTuple

import numpy as np

from dfree import codec
from dfree.channel import BEC, Channel, Interleaver, Quantiser
from dfree.channel.draws import Draws
from dfree.kernels.compiler import kernel, work_clock
from dfree.kernels.flow import Variable, loop
from dfree.kernels.heap import keep_freed_blocks
from dfree.kernels.memory import Array
from dfree.kernels.vector import call, constant
from dfree.sim.channels import UserChannel, UserFunction
from dfree.sim.counts import Counts
from dfree.sim.importance import sampler_for
from dfree.sim.link import Link
from dfree.sim.tilts import tilt_of


class Setup(NamedTuple):
    """All that decides what a point's frames hold. It is small, and goes to the workers."""

    link: Link
    ebn0_db: float | None
    esn0_db: float | None
    p: float | None
    method: str
    seed: int
    function: UserFunction | None = None


def batch_frames(link: Link) -> int:
    """Frames that go through together: enough to hide Python, and few enough for the cache."""
    symbols = link.the_code.coded_length(link.encoded_bits)
    frames = min(1.1e6 / symbols, 2**29 / (link.encoded_bits * link.branches_a_bit), 16384)
    return int(frames) // 64 * 64 or max(int(frames), 1)


class Chain:
    def __init__(self, setup: Setup) -> None:
        keep_freed_blocks(insist=True)
        self.link = link = setup.link
        self.code, self.batch = link.the_code, batch_frames(link)
        self.channel: Channel
        if setup.function is None:
            self.channel = link.seen(link.channel_at(setup.esn0_db, setup.p))
        else:
            self.channel = UserChannel(setup.function, setup.esn0_db or 0.0)
        self.hard = link.decision == "hard"
        self.quantiser = (
            self.channel.quantiser(int(link.decision[4:])) if link.decision[4:] else None
        )
        if isinstance(self.channel, BEC) and link.decoder != "bcjr":
            self.quantiser = Quantiser(8, 1.0)  # the same decisions as ±inf, and faster
        # Shuffling bits changes nothing on a memoryless channel.
        shuffles = link.interleaver and not self.channel.memoryless
        self.interleaver = Interleaver(link.interleaver) if link.interleaver and shuffles else None
        self.crc = codec.CRC(link.crc) if link.crc else None
        self.sampler = None
        if setup.method != "plain":
            forced = setup.method == "importance"
            found = sampler_for(link, tilt_of(self.channel, self.quantiser), forced)
            self.sampler = found if found and (forced or found.pays) else None
        self.method = "importance" if self.sampler else "plain"
        # Decisions and decoders share their noise, so their differences show with fewer frames.
        level = setup.p if setup.ebn0_db is None else setup.ebn0_db
        name = f"{setup.seed} {link.code} {link.channel} {link.frame_bits} {level!r} {self.method}"
        self.key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 1

    def run(self, first: int, stop: int) -> Counts:
        """The counts of these frames."""
        batches = [
            self._batch(at, min(self.batch, stop - at)) for at in range(first, stop, self.batch)
        ]
        errors, weights = map(np.concatenate, zip(*batches, strict=True))
        return Counts.of(stop - first, errors, weights, self.sampler.scale if self.sampler else 1.0)

    def _batch(self, first: int, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """The wrong bits and the weight of each wrong frame."""
        draws = Draws(self.key, first)
        messages = draws.bits(frames, self.link.frame_bits)
        coded = codec.encode(self.code, self.crc.append(messages) if self.crc else messages)
        received = self._receive(coded, draws)
        if self.sampler:
            self.sampler.plant(received, coded, draws, self.hard)
        errors = np.empty(frames, np.int64)
        _count_errors(None).run(messages, np.ascontiguousarray(self._decode(received)), errors)
        wrong = np.flatnonzero(errors)
        if self.sampler and len(wrong):
            return errors[wrong], self.sampler.weights(received[wrong], coded[wrong], self.hard)
        return errors[wrong], np.ones(len(wrong))

    def _receive(self, coded: np.ndarray, draws: Draws) -> np.ndarray:
        sent = self.interleaver.interleave(coded) if self.interleaver else coded
        received = self.channel.send(sent, draws, self.quantiser)
        if self.hard and not self.channel.hard:
            received = (received < 0).view(np.uint8)
        return self.interleaver.deinterleave(received) if self.interleaver else received

    def _decode(self, received: np.ndarray) -> np.ndarray:
        link, code, hard, length = self.link, self.code, self.hard, self.link.encoded_bits
        if link.decoder == "viterbi":
            return codec.viterbi(
                code, received, hard=hard, depth=link.depth, length=length, workers=1
            )
        if self.crc and link.list_size:
            return codec.crc_viterbi(
                code, received, self.crc, link.list_size, hard=hard, length=length, workers=1
            )[0]
        if link.beam:
            return codec.beam_viterbi(code, received, link.beam, hard=hard, length=length)
        if hard:
            p = min(max(self.channel.error_rate(), 1e-30), 0.49)
            received = (1 - 2 * received.astype(np.float32)) * math.log(
                (1 - p) / p if p == p else 9
            )
        llr = codec.bcjr(
            code, received, max_log=link.decoder == "max-log", length=length, workers=1
        )
        return (llr < 0).view(np.uint8)


chain_for = functools.lru_cache(6)(Chain)


def run_segments(setup: Setup, boundaries: list[int]) -> list[tuple[Counts, float]]:
    """One task: the counts and the seconds of the frames between each two boundaries."""
    chain, results = chain_for(setup), []
    for first, stop in itertools.pairwise(boundaries):
        began = work_clock()
        results.append((chain.run(first, stop), work_clock() - began))
    return results


@kernel
def _count_errors(_: None, sent: Array, decoded: Array, errors: Array) -> None:
    """Rows of `decoded` may be longer, by a CRC."""
    for row in loop(errors.size):
        count = Variable(constant(0, np.uint64))
        for at in loop(0, sent.shape[1], 64):
            starts = [bits.offset((row, 0)) for bits in (sent, decoded)]
            a, b = (
                bits.load_within(start + at, 64, 0, start + sent.shape[1])
                for bits, start in zip((sent, decoded), starts, strict=True)
            )
            count.set(count + call("ctpop", (a != b).view(np.uint64)))
        errors[row] = count
