"""How the cells of k shift registers are numbered as the bits of one state.

Cells are ordered by how soon they leave. The k bits that leave next are the lowest, and with one
register the newest bit is the top one. The functions work on integers, numpy arrays and traced
values alike.
"""

import functools
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple


@functools.cache
def cells(memories: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    """For each register, the state bits of its cells from the oldest to the newest."""
    order = sorted((age, i) for i, memory in enumerate(memories) for age in range(memory))
    return tuple(
        tuple(order.index((age, i)) for age in range(memory)) for i, memory in enumerate(memories)
    )


def move_bits(word: Any, sources: Iterable[int], targets: Iterable[int]) -> Any:
    """Bit `sources[i]` of `word` at position `targets[i]`, and zeros elsewhere."""
    moved = word & 0
    moves = sorted(zip(sources, targets, strict=True), key=lambda move: move[1] - move[0])
    for shift, together in itertools.groupby(moves, key=lambda move: move[1] - move[0]):
        part = word & sum(1 << source for source, _ in together)
        moved = moved | (part << shift if shift >= 0 else part >> -shift)
    return moved


class Shift(NamedTuple):
    """Some steps of registers that are all at least that long.

    The lowest bits of the state leave, the rest are kept, and as many enter. Bits that leave or
    enter are in message order: by step, then by register.
    """

    kept_at: tuple[int, ...]
    entering_at: tuple[int, ...]

    @staticmethod
    @functools.cache
    def of(memories: tuple[int, ...], steps: int = 1) -> "Shift":
        entering = tuple(row[step - steps] for step in range(steps) for row in cells(memories))
        return Shift(tuple(bit for bit in range(sum(memories)) if bit not in entering), entering)

    def join(self, kept: Any, entering: Any) -> Any:
        """The state after the shift."""
        old = move_bits(kept, range(len(self.kept_at)), self.kept_at)
        return old | move_bits(entering, range(len(self.entering_at)), self.entering_at)

    def kept(self, state: Any) -> Any:
        return move_bits(state, self.kept_at, range(len(self.kept_at)))

    def entering(self, state: Any) -> Any:
        return move_bits(state, self.entering_at, range(len(self.entering_at)))
