"""A convolutional code, and the lengths of its frames."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from fractions import Fraction
from typing import Any, NoReturn

from dfree.codec import grammar
from dfree.codec.names import NAMES
from dfree.codec.registers import Registers
from dfree.kernels import limits


class Code:
    """An immutable code, from the text that names it (docs/codes.md).

    >>> code = Code("k7:3/4")
    >>> str(code), str(code.rate), code.constraint_length
    ('171,133:p=110110:zero', '3/4', 7)
    """

    generators: tuple[tuple[int, ...], ...]  # one row an input; the top bit is the current input
    inverted: tuple[bool, ...]
    feedback: tuple[int, ...]  # one polynomial an input, or none
    puncture: tuple[int, ...]  # repeats over the serial coded bits; 1 is sent
    termination: str
    memories: tuple[int, ...]  # the cells of each input's register
    _text: str

    def __init__(self, text: str | Code) -> None:
        if not isinstance(text, str | Code):
            raise TypeError(
                f"a code is named by text such as '171,133' or 'k7', not by {text!r}:"
                " 171 and 0o171 cannot be told apart once they are integers"
            )
        try:
            parts = grammar.parse(str(text))
            widest = parts.feedback or map(max, parts.generators)
            memories = tuple(polynomial.bit_length() - 1 for polynomial in widest)
            if sum(memories) > limits.ENCODER_MEMORY:
                raise ValueError(f"it has {sum(memories)} state bits; the limit is K = 32")
        except ValueError as error:
            raise ValueError(f"{text!r:.80} is not a code: {error}") from None
        vars(self).update(parts._asdict(), memories=memories, _text=spell(parts))

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("a Code cannot be changed; make a new one")

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Code({self._text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Code) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> tuple[Any, ...]:
        return as_code, (self._text,)

    def replace(self, **changes: Any) -> Code:
        """A copy with other `generators`, `inverted`, `feedback`, `puncture` or `termination`."""
        parts = grammar.Parts(*(getattr(self, name) for name in grammar.Parts._fields))
        return as_code(spell(parts._replace(**changes)))

    @functools.cached_property
    def inputs(self) -> int:
        return len(self.generators)

    @functools.cached_property
    def outputs(self) -> int:
        return len(self.inverted)

    @functools.cached_property
    def constraint_length(self) -> int:
        """K: the longest register and its input."""
        return max(self.memories) + 1

    @functools.cached_property
    def states(self) -> int:
        return 1 << sum(self.memories)

    @functools.cached_property
    def rate(self) -> Fraction:
        """Message bits a sent bit, after puncturing and before any tail."""
        return Fraction(self.inputs * len(self.puncture), self.outputs * sum(self.puncture))

    @functools.cached_property
    def merge_steps(self) -> int:
        """About how long survivors take to merge in strong noise: longer at a high rate."""
        return math.ceil(6 * self.constraint_length / max(1 - float(self.rate), 0.05))

    @functools.cached_property
    def period(self) -> int:
        """The steps after which the puncturing repeats."""
        return len(self.puncture) // math.gcd(len(self.puncture), self.outputs)

    @functools.cached_property
    def tail_steps(self) -> int:
        return max(self.memories) if self.termination == "zero" else 0

    @functools.cached_property
    def registers(self) -> Registers:
        return Registers(self.memories, self.generators, self.feedback)

    @property
    def short(self) -> str:
        """The shortest text for this code: its `kN` name, or a punctured standard's."""
        names = _names_by_text()
        text = self._text.removesuffix(f":{self.termination}")
        return names.get(text, text) + f":{self.termination}".removesuffix(":zero")

    def sent(self, steps: int) -> int:
        """The symbols that this many steps send. For negative steps the pattern runs backwards."""
        periods, rest = divmod(steps * self.outputs, len(self.puncture))
        return periods * self._sent_before[-1] + self._sent_before[rest]

    def steps_for(self, symbols: int) -> range:
        """The step counts that send exactly this many symbols. It starts where they would fall."""
        return range(self._steps_to_send(symbols), self._steps_to_send(symbols + 1))

    def _steps_to_send(self, symbols: int) -> int:
        periods, rest = divmod(symbols - 1, self._sent_before[-1])
        coded = periods * len(self.puncture) + bisect.bisect_left(self._sent_before, rest + 1)
        return max(-(-coded // self.outputs), 0)

    def coded_length(self, length: int) -> int:
        """The symbols in a frame of `length` message bits, tail included."""
        if length < 0 or length % self.inputs:
            raise ValueError(
                f"{self.short} takes {self.inputs} bits a step, and {length} bits are no whole"
                " number of steps; pad the message"
            )
        return self.sent(length // self.inputs + self.tail_steps)

    def message_length(self, symbols: int, length: int | None = None) -> int:
        """The message bits in a frame of `symbols`. `length` settles it where several fit."""
        if length is not None:
            if self.coded_length(length) != symbols:
                expected = f"{length} bits make {self.coded_length(length)} symbols"
                raise ValueError(f"under {self.short}, {expected}, but {symbols} were given")
            return length
        steps = self.steps_for(symbols)
        fits = [(t - self.tail_steps) * self.inputs for t in steps if t >= self.tail_steps]
        if len(fits) == 1:
            return fits[0]
        if fits:
            raise ValueError(
                f"under {self.short}, {symbols} symbols fit messages of {fits[0]} to {fits[-1]}"
                " bits, because a whole step is punctured; give length="
            )
        if steps.start <= self.tail_steps:
            tail = f"the tail of {self.short} alone has {self.coded_length(0)}"
            raise ValueError(f"{symbols} symbols are too few: {tail}; time is the last axis")
        raise ValueError(
            f"no frame of {self.short} has {symbols} symbols; the nearest have"
            f" {self.sent(steps.start - 1)} and {self.sent(steps.start)}"
        )

    @functools.cached_property
    def _sent_before(self) -> list[int]:
        return [0, *itertools.accumulate(self.puncture)]


def spell(parts: grammar.Parts) -> str:
    """The canonical text. It ends in the termination, so no spreadsheet reads it as a number."""
    rows = [[f"{generator:o}" for generator in row] for row in parts.generators]
    rows[0] = [word + "i" * flag for word, flag in zip(rows[0], parts.inverted, strict=True)]
    words = ["/".join(",".join(row) for row in rows)]
    if parts.feedback:
        words.append("fb=" + "/".join(f"{polynomial:o}" for polynomial in parts.feedback))
    if 0 in parts.puncture:
        words.append("p=" + "".join(map(str, parts.puncture)))
    return ":".join([*(["uncoded"] if words == ["1"] else words), parts.termination])


@functools.cache
def _names_by_text() -> dict[str, str]:
    return {
        text: name if rate == "1/2" else f"{name}:{rate}"
        for name, variants in reversed(NAMES.items())
        for rate, text in variants.items()
        if name.startswith("k") or ":p=" in text
    }


_from_text = functools.lru_cache(1024)(Code)


def as_code(code: Code | str) -> Code:
    if isinstance(code, Code):
        return code
    return _from_text(code) if isinstance(code, str) else Code(code)
