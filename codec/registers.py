"""The shift registers of an encoder: the one definition that all tables are built from."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dfree.kernels.registers import cells, move_bits


def parity(word: Any) -> Any:
    return np.bitwise_count(word).astype(np.int64) & 1


class Registers(NamedTuple):
    """One register for each input, in controller form (Lin and Costello, section 11.1).

    Bit i of a message is input i, and bit j of a label is output j before any inversion.
    States and messages may be integers or arrays.
    """

    memories: tuple[int, ...]
    generators: tuple[tuple[int, ...], ...]
    feedback: tuple[int, ...] = ()

    def step(self, state: Any, message: Any) -> tuple[Any, Any]:
        """The next state and the label of one step.

        >>> registers = Registers((2,), ((0o7, 0o5),))
        >>> [int(x) for x in registers.step(0b10, 1)]
        [3, 2]
        """
        entering = message ^ self.tail(state)
        following = label = entering & 0
        for i, memory in enumerate(self.memories):
            content = self._content(state, i) | (entering >> i & 1) << memory
            for j, generator in enumerate(self.generators[i]):
                label = label ^ parity(content & generator) << j
            following = following | move_bits(content >> 1, range(memory), cells(self.memories)[i])
        return following, label

    def tail(self, state: Any) -> Any:
        """The message that cancels the feedback, so that zeros enter the registers."""
        message = state & 0
        for i, polynomial in enumerate(self.feedback):
            message = message | parity(self._content(state, i) & polynomial) << i
        return message

    def _content(self, state: Any, register: int) -> Any:
        return move_bits(state, cells(self.memories)[register], range(self.memories[register]))

    def open_loop(self) -> Registers:
        """The same trellis, driven by the bits that enter the registers."""
        return self._replace(feedback=())

    def unscrambler(self) -> Registers:
        """The encoder that turns the bits that entered the registers back into the message."""
        rows = tuple(
            tuple(polynomial * (i == j) for j in range(len(self.memories)))
            for i, polynomial in enumerate(self.feedback)
        )
        return Registers(self.memories, rows)

    def padded(self) -> Registers:
        """The same code with an untapped cell in each empty register: no parallel branches."""
        extra = [int(memory == 0) for memory in self.memories]
        return Registers(
            tuple(max(memory, 1) for memory in self.memories),
            tuple(tuple(g << extra[i] for g in row) for i, row in enumerate(self.generators)),
            tuple(polynomial << extra[i] for i, polynomial in enumerate(self.feedback)),
        )
