"""What a Viterbi kernel is compiled for. Codes of one shape share a kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dfree.kernels.registers import Shift
from dfree.kernels.vector import VECTOR_BYTES

# Past this many state bits the metrics of a vector of frames no longer fit the first cache.
MOST_MEMORY_FOR_FRAMES_IN_LANES = 9


@dataclass(frozen=True)
class Shape:
    """A trellis without its branch labels, and the numbers that it is searched with.

    The search goes in *passes* of `radix` steps. In a pass, a *group* of states that differ only
    in the bits about to leave stays in registers. Each survivor carries a *tag*: the member of
    the group that it came from, which is all that traceback needs to know about the pass.
    """

    memories: tuple[int, ...]
    outputs: int
    antipodal: bool  # a butterfly has one label and its complement, as in most good codes
    symbol: str  # the type of the received values
    hard: bool
    metric: str
    radix: int
    tags_in_metrics: bool  # in the low bits of integers that have room for them
    scored: bool = False  # keep the absolute path metric, not only the differences
    windowed: bool = False  # trace back from the best state of every step

    @cached_property
    def inputs(self) -> int:
        return len(self.memories)

    @cached_property
    def states(self) -> int:
        return 1 << sum(self.memories)

    @cached_property
    def lanes(self) -> int:
        return VECTOR_BYTES // np.dtype(self.metric).itemsize

    @cached_property
    def width(self) -> int:
        """States in a vector."""
        return self.lanes if sum(self.memories) > MOST_MEMORY_FOR_FRAMES_IN_LANES else 1

    @cached_property
    def frames(self) -> int:
        """Frames, or pieces of frames, in a vector."""
        return self.lanes // self.width

    @cached_property
    def shift(self) -> Shift:
        return Shift.of(self.memories, self.radix)

    @cached_property
    def tag_bits(self) -> int:
        return self.radix * self.inputs

    @cached_property
    def scale(self) -> int:
        """The low bits of an integer metric: for tags, and for the halves of LLRs."""
        return 0 if self.floating else self.tag_bits if self.tags_in_metrics else 1

    @cached_property
    def members(self) -> int:
        return 1 << self.tag_bits

    @cached_property
    def groups(self) -> int:
        return self.states // self.members // self.width

    @cached_property
    def floating(self) -> bool:
        return np.dtype(self.metric).kind == "f"

    @cached_property
    def word(self) -> np.dtype:
        """The type that tags are packed into."""
        return np.dtype(f"u{np.dtype(self.metric).itemsize}")

    @cached_property
    def state(self) -> np.dtype:
        return self.word if self.width == 1 else np.dtype(np.uint32)

    @cached_property
    def field(self) -> int:
        """The bits that a packed tag takes: a power of two."""
        return 1 << (self.tag_bits - 1).bit_length()

    @cached_property
    def tags_per_word(self) -> int:
        return min(8 * self.word.itemsize // self.field, self.states // self.width)

    @cached_property
    def words(self) -> int:
        """Vectors of packed tags in a pass."""
        return self.states // self.width // self.tags_per_word

    @cached_property
    def parts(self) -> list[range]:
        """The outputs, split so that a table of costs for each part is smaller than the trellis."""
        most = min(max((self.states // self.width).bit_length() - 2, 3), 6)
        count = -(-self.outputs // most)
        cuts = [self.outputs * i // count for i in range(count + 1)]
        return [range(cuts[i], cuts[i + 1]) for i in range(count)]

    @cached_property
    def slot_words(self) -> int:
        """64-bit words that hold a cost slot for each part of each butterfly of a group's pass."""
        return -(-self.radix * (self.members >> self.inputs) * len(self.parts) // 4)

    def cost_slot(self, step: int, part: int) -> int:
        """Where the costs of a part's labels start among those of the pass."""
        return (step * len(self.parts) + part) << len(self.parts[-1])
