"""Link quality, from how far the received symbols are from the re-encoded message."""

import math
from statistics import NormalDist

import numpy as np

from dfree.codec.chunks import Machine
from dfree.codec.code import Code
from dfree.codec.trellis import inversion_mask
from dfree.kernels.compiler import kernel
from dfree.kernels.flow import Variable, loop
from dfree.kernels.memory import Array
from dfree.kernels.vector import Value, across, constant, minimum, select

BLOCK = 256  # symbols in a row of sums
COUNT, SIZE, POWER, WRONG, WRONG_SIZE = range(5)  # the columns: Σ 1, |y|, y², and for wrong signs
_MOST_ROWS = 2048


def block_sums(symbols: np.ndarray, coded: np.ndarray) -> np.ndarray:
    """A row of sums for each block of symbols, of which the last may be short."""
    kind = symbols.dtype if symbols.dtype in (np.int8, np.float32) else np.dtype(np.float64)
    sums = np.empty((-(-len(symbols) // BLOCK), 5))
    _add_up(kind.name).run(np.ascontiguousarray(symbols, kind), coded, sums)
    return sums


@kernel
def _add_up(kind: str, symbols: Array, coded: Array, sums: Array) -> None:
    lanes = 32 if kind == "int8" else 16
    narrow, wide = (np.int16, np.int32) if kind == "int8" else (kind, np.float64)
    for block in loop(sums.shape[0]):
        totals = [Variable(constant(0, x, lanes)) for x in (narrow, wide, narrow, narrow)]
        for at in loop(block * BLOCK, (block + 1) * BLOCK, lanes):
            y = symbols.load_within(at, lanes, 0, symbols.size).astype(narrow)
            toward_sent = select(coded.load_within(at, lanes, 0, symbols.size) != 0, -y, y)
            size = abs(y) if kind == "int8" else select(abs(y) < np.inf, abs(y), 0)
            power = (size * size).astype(wide) if kind == "int8" else size.astype(wide) * size
            wrong = toward_sent < 0
            terms = [size, power, wrong.astype(narrow), select(wrong, size, 0)]
            for total, term in zip(totals, terms, strict=True):
                total.set(total + term)
        sums[block, COUNT] = minimum(symbols.size - block * BLOCK, BLOCK)
        for column, total in enumerate(totals, start=SIZE):
            sums[block, column] = across(Value.__add__, total.get())


class Monitor:
    """Re-encodes a stream's decoded bits, and compares them with its symbols."""

    def __init__(self, code: Code, phase: int = 0) -> None:
        self.code, self.steps = code, phase
        self.machine = Machine(code.registers.padded(), code.puncture, inversion_mask(code))
        self.state: np.ndarray | None = None
        self.symbols, self.coded = np.zeros(0, np.int8), np.zeros(0, np.uint8)

    def push(
        self, symbols: np.ndarray, bits: np.ndarray, start_state: int, last: bool = False
    ) -> np.ndarray:
        """The sums of the blocks that are now decoded. `last` ends the stream."""
        code, first, tail = self.code, self.steps, self.code.tail_steps * last
        self.steps += len(bits) // code.inputs
        coded = np.empty(
            len(self.coded) + code.sent(self.steps + tail) - code.sent(first), np.uint8
        )
        coded[: len(self.coded)] = self.coded
        if len(bits) or tail:
            self.state = np.array([start_state]) if self.state is None else self.state
            self.machine.run(bits[None], self.state, coded[None, len(self.coded) :], tail, first)
        done = len(coded) if last else len(coded) // BLOCK * BLOCK
        # Only enough new symbols to fill a block join the old ones, which saves copying them all.
        borrowed = -len(self.symbols) % BLOCK
        old, new = np.concatenate([self.symbols, symbols[:borrowed]]), symbols[borrowed:]
        split = min(len(old), done)
        sums = [block_sums(old[:split], coded), block_sums(new[: done - split], coded[split:])]
        self.symbols, self.coded = np.concatenate([old[split:], new[done - split :]]), coded[done:]
        return np.concatenate(sums)


class Quality:
    """A record of link quality over time, whose rows grow longer so that it stays small."""

    def __init__(self, rate: float) -> None:
        self.rate, self._span = rate, 8 * BLOCK
        self._rows = np.zeros((2 * _MOST_ROWS, 5))

    def add(self, first_symbol: int, sums: np.ndarray) -> None:
        if not len(sums):
            return
        while first_symbol + len(sums) * BLOCK > len(self._rows) * self._span:
            halved = self._rows[::2] + self._rows[1::2]
            self._rows, self._span = np.concatenate([halved, 0 * halved]), 2 * self._span
        row, per_row = first_symbol // self._span, self._span // BLOCK
        starts = np.arange(-(first_symbol % self._span // BLOCK), len(sums), per_row).clip(0)
        self._rows[row : row + len(starts)] += np.add.reduceat(sums, starts)

    @property
    def symbols(self) -> int:
        return int(self._rows[:, COUNT].sum())

    @property
    def corrected(self) -> int:
        return int(self._rows[:, WRONG].sum())

    @property
    def totals(self) -> np.ndarray:
        return self._rows.sum(axis=0)

    @property
    def ebn0_db(self) -> float:
        """The median over time, which a changing gain does not disturb. inf without noise."""
        rows = self._rows[self._rows[:, COUNT] > 0]
        steady = len(rows) and self._is_hard(self.totals)
        return (
            self._estimate(self.totals)
            if steady
            else float(np.median([*map(self._estimate, rows)] or math.nan))
        )

    def history(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The middle symbol, Eb/N0 in dB and share of corrected symbols. NaN while not locked."""
        rows = self._rows[: np.flatnonzero(self._rows[:, COUNT]).max(initial=-1) + 1]
        share = rows[:, WRONG] / np.where(rows[:, COUNT], rows[:, COUNT], np.nan)
        return (
            (np.arange(len(rows)) + 0.5) * self._span,
            np.array([*map(self._estimate, rows)]),
            share,
        )

    @staticmethod
    def _is_hard(row: np.ndarray) -> bool:
        return bool((row[SIZE] / row[COUNT]) ** 2 > 0.999999 * row[POWER] / row[COUNT])

    def _estimate(self, row: np.ndarray) -> float:
        """From the mean and variance towards the decoded bits; for hard bits, from their errors."""
        if not row[SIZE]:
            return math.nan
        if self._is_hard(row):
            snr = (
                NormalDist().inv_cdf(row[WRONG] / row[COUNT]) ** 2
                if 0 < row[WRONG] < row[COUNT]
                else math.inf
            )
        else:
            mean = (row[SIZE] - 2 * row[WRONG_SIZE]) / row[COUNT]
            snr = mean**2 / (row[POWER] / row[COUNT] - mean**2)
        return 10 * math.log10(max(snr, 1e-9) / 2 / self.rate)
