"""Channels that flip or erase bits."""

from dataclasses import dataclass

import numpy as np

from dfree.channel.base import Channel, check_probability
from dfree.channel.draws import BLOCK, LANES, Block, Draws, Purpose, blocks, store_all, threshold
from dfree.channel.quantiser import Quantiser
from dfree.kernels.compiler import kernel
from dfree.kernels.flow import Variable, when
from dfree.kernels.memory import Array
from dfree.kernels.shuffles import concatenate
from dfree.kernels.vector import Value, constant, select, shuffle


@dataclass(frozen=True)
class BSC(Channel):
    """The binary symmetric channel: flips each bit with probability `p`, and returns bits."""

    p: float
    hard = True

    def __post_init__(self) -> None:
        check_probability(self.p, "p")

    def send(
        self, rows: np.ndarray, draws: Draws, quantiser: Quantiser | None = None
    ) -> np.ndarray:
        out = np.empty_like(rows)
        _flip(None).run(*draws, threshold(self.p), rows, out)
        return out

    def error_rate(self) -> float:
        return self.p


@dataclass(frozen=True)
class BEC(Channel):
    """The binary erasure channel: the LLR is 0 with probability `p`, and otherwise ±inf."""

    p: float

    def __post_init__(self) -> None:
        check_probability(self.p, "p")

    def send(
        self, rows: np.ndarray, draws: Draws, quantiser: Quantiser | None = None
    ) -> np.ndarray:
        sure = np.int8(quantiser.levels[-1]) if quantiser else np.float32(np.inf)
        out = np.empty(rows.shape, sure.dtype)
        _erase(out.dtype.name).run(*draws, threshold(self.p), sure, rows, out)
        return out

    def error_rate(self) -> float:
        return self.p / 2


@dataclass(frozen=True)
class GilbertElliott(Channel):
    """A burst channel that returns bits. A Markov chain moves between a good and a bad state.

    `to_bad` and `to_good` are the chances of changing state after a bit, and `p_good` and `p_bad`
    of an error in each state. Each frame starts in a state drawn from the long-run shares.
    """

    to_bad: float
    to_good: float
    p_good: float = 0.0
    p_bad: float = 0.5
    hard = True

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_probability(value, name)
        if self.to_bad + self.to_good == 0:
            raise ValueError("to_bad and to_good are both 0, so the state is never settled")

    @classmethod
    def with_mean(
        cls, p: float, burst: float = 10.0, good: float = 0.0, bad: float = 0.5
    ) -> "GilbertElliott":
        """The channel of mean error rate `p` whose bad state lasts `burst` bits on average."""
        if not burst >= 1:
            raise ValueError(f"a burst lasts at least 1 bit, not {burst}")
        most = (bad * burst + good) / (burst + 1)
        if not good <= p <= most < bad:
            raise ValueError(
                f"with error rates of {good:g} (good) and {bad:g} (bad) and bursts of {burst:g}"
                f" bits, p must be from {good:g} to {most:.3g}, not {p:g}"
            )
        return cls(min((p - good) / (bad - p) / burst, 1), 1 / burst, good, bad)

    @property
    def text(self) -> str:
        """This channel as `sweep` takes it, with `error_rate()` as `p`."""
        return f"gilbert:burst={1 / self.to_good:.6g},good={self.p_good:.6g},bad={self.p_bad:.6g}"

    @property
    def memoryless(self) -> bool:
        return False

    @property
    def bad_share(self) -> float:
        return self.to_bad / (self.to_bad + self.to_good)

    def send(
        self, rows: np.ndarray, draws: Draws, quantiser: Quantiser | None = None
    ) -> np.ndarray:
        chances = (self.bad_share, self.to_bad, 1 - self.to_good, self.p_good, self.p_bad)
        out = np.empty_like(rows)
        _burst(None).run(*draws, np.array(list(map(threshold, chances))), rows, out)
        return out

    def error_rate(self) -> float:
        return self.p_good + self.bad_share * (self.p_bad - self.p_good)


@kernel
def _flip(_: None, key: Value, first: Value, chance: Value, coded: Array, out: Array) -> None:
    for block, offset in blocks(key, first, out, BLOCK):
        sent = [coded.load_within(offset + i, LANES, 0, coded.size) for i in range(0, BLOCK, LANES)]
        errors = block.chances(Purpose.NOISE, chance)
        store_all(
            out, offset, [x ^ error.astype(np.uint8) for x, error in zip(sent, errors, strict=True)]
        )


@kernel
def _erase(
    _: str, key: Value, first: Value, chance: Value, sure: Value, coded: Array, out: Array
) -> None:
    for block, offset in blocks(key, first, out, BLOCK):
        erased = concatenate(block.chances(Purpose.NOISE, chance))
        llr = select(coded.load_within(offset, BLOCK, 0, coded.size) != 0, -sure, sure)
        store_all(out, offset, [select(erased, 0, llr)])


@kernel
def _burst(_: None, key: Value, first: Value, chances: Array, coded: Array, out: Array) -> None:
    was_bad = Variable(constant(False, bool))
    for block, offset in blocks(key, first, out, BLOCK):

        def trials(purpose: Purpose, i: int, block: Block = block) -> Value:
            return concatenate(block.chances(purpose, chances[i])).view(np.uint64)

        # A bit for each symbol: is it bad if the one before was good, and if that was bad?
        after_good, after_bad = (Variable(trials(Purpose.STATE, i)) for i in (1, 2))
        with when(block.number == 0):
            opening = constant([1] + [0] * (BLOCK // 64 - 1), np.uint64)
            for rule in (after_good, after_bad):
                rule.set(rule & ~opening | trials(Purpose.STATE, 0) & opening)
        good, bad = after_good.get(), after_bad.get()
        for shift in (1, 2, 4, 8, 16, 32):  # compose the rules over ever longer stretches
            earlier = (good << shift, bad << shift | (1 << shift) - 1)
            good, bad = [state & bad | ~state & good for state in earlier]
        states = []
        for word in range(good.lanes):
            state = shuffle(select(was_bad, bad, good), None, [word])
            was_bad.set(state >> 63 != 0)
            states.append(state.view(bool))
        in_bad = concatenate(states).view(np.uint64)
        errors = in_bad & trials(Purpose.NOISE, 4) | ~in_bad & trials(Purpose.NOISE, 3)
        sent = coded.load_within(offset, BLOCK, 0, coded.size)
        store_all(out, offset, [sent ^ errors.view(bool).astype(np.uint8)])
