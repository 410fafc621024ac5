"""Codes as other tools spell them (docs/other-tools.md)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfree.codec.code import Code, as_code, spell
from dfree.codec.encoder import encode
from dfree.codec.grammar import Parts


def from_matlab(
    constraint_length: Any, generators: Any, feedback: Any = None, termination: str = "zero"
) -> Code:
    """From the arguments of `poly2trellis`, whose octal numbers are written as decimal ones.

    >>> from_matlab(7, [171, 133])
    Code('171,133:zero')
    """
    lengths, rows = np.ravel(constraint_length).astype(int).tolist(), np.atleast_2d(generators)
    if len(lengths) != len(rows):
        raise ValueError(f"{len(lengths)} constraint lengths do not fit {len(rows)} generator rows")

    def taps(number: Any, length: int) -> int:
        digits = str(int(number))
        if digits.strip("01234567") or int(digits, 8).bit_length() > length:
            raise ValueError(
                f"{digits} is no octal number of {length} bits; write it as MATLAB does, with no 0o"
            )
        return _reverse(int(digits, 8), length)

    loops = [] if feedback is None else zip(np.ravel(feedback), lengths, strict=True)
    delays = [[taps(g, length) for g in row] for row, length in zip(rows, lengths, strict=True)]
    return _from_delays(delays, [taps(*loop) for loop in loops], termination)


def from_gnuradio(polynomials: Sequence[int], termination: str = "zero") -> Code:
    """From GNU Radio's or libfec's polynomials: the low bit is the input, and a minus inverts.

    >>> from_gnuradio([79, -109])
    Code('171,133i:zero')
    """
    code = _from_delays([[abs(int(p)) for p in polynomials]], [], termination)
    return code.replace(inverted=tuple(bool(p < 0) for p in polynomials))


from_libfec = from_gnuradio


def from_sionna(gen_poly: Sequence[str], rsc: bool = False, terminate: bool = False) -> Code:
    """From the arguments of Sionna's `ConvEncoder`, which sends no tail by default."""
    if not all(isinstance(bits, str) and bits and not bits.strip("01") for bits in gen_poly):
        raise ValueError(f"Sionna's generators are strings such as '1011011', not {gen_poly!r}")
    delays = [int(bits[::-1], 2) for bits in gen_poly]
    return _from_delays([delays], delays[:1] if rsc else [], "zero" if terminate else "truncate")


def from_komm(code: Any) -> Code:
    """From a `ConvolutionalCode` or a `TerminatedConvolutionalCode` of komm."""
    modes = {"zero-termination": "zero", "direct-truncation": "truncate", "tail-biting": "tailbite"}
    inner = getattr(code, "convolutional_code", code)
    delays = [[int(g) for g in row] for row in inner.feedforward_polynomials]
    loops = (
        [] if inner.feedback_polynomials is None else [int(f) for f in inner.feedback_polynomials]
    )
    return _from_delays(delays, loops, modes[getattr(code, "mode", "zero-termination")])


def from_commpy(trellis: Any, termination: str = "zero") -> Code:
    """The code that a scikit-commpy `Trellis` really encodes, whatever its format options."""
    k, n, following = trellis.k, trellis.n, trellis.next_state_table

    def run(symbols: Sequence[int]) -> tuple[list[int], np.ndarray]:
        states = [0]
        for symbol in symbols:
            states.append(int(following[states[-1], symbol]))
        labels = trellis.output_table[states[:-1], symbols]
        return states[1:], labels[:, None] >> np.arange(n)[::-1] & 1

    rows, loops = [], []
    for i in range(k):
        states, response = run([1 << k - 1 - i] + [0] * (trellis.total_memory + 1))
        loop = _recurrence(states)
        products = [np.convolve(column, loop)[: len(loop)] % 2 for column in response.T]
        rows.append([_number(product) for product in products])
        loops.append(_number(loop))
    code = _from_delays(rows, loops, "truncate")
    symbols = np.random.default_rng(0).integers(1 << k, size=200)
    message = symbols[:, None] >> np.arange(k)[::-1] & 1
    if not np.array_equal(encode(code, message.ravel()), run(symbols.tolist())[1].ravel()):
        raise ValueError("this trellis is not linear, so no shift register makes it")
    return code.replace(termination=termination)


def spellings(code: Code | str) -> dict[str, str]:
    """The unpunctured code as each tool takes it. A tool that cannot is left out."""
    code = as_code(code)
    widths = [memory + 1 for memory in code.memories]
    delays = [
        [_reverse(g, width) for g in row]
        for row, width in zip(code.generators, widths, strict=True)
    ]
    loops = [_reverse(f, width) for f, width in zip(code.feedback, widths, strict=False)]

    def matlab(rows: Sequence[Sequence[int]], base: str = "o") -> str:
        text = "; ".join(" ".join(f"{x:{base}}" for x in row) for row in rows)
        return f"[{text}]" if " " in text else text

    def python(row: Sequence[int]) -> str:
        return f"[{', '.join(map(oct, row))}]"

    arguments = [
        matlab([widths], "d"),
        matlab(code.generators),
        *[matlab([code.feedback])] * bool(loops),
    ]
    matrix = f"[{', '.join(map(python, delays))}]"
    found = {
        "MATLAB": f"poly2trellis({', '.join(arguments)})",
        "komm": f"ConvolutionalCode({', '.join([matrix, *[python(loops)] * bool(loops)])})",
    }
    if not loops:
        found["CommPy"] = f"Trellis(np.array({list(code.memories)}), np.array({matrix}))"
    if not loops and code.inputs == 1:
        signed = [-g if flag else g for g, flag in zip(delays[0], code.inverted, strict=True)]
        found["GNU Radio"] = f"k={widths[0]}, rate={code.outputs}, polys={signed}"
        found["Sionna"] = f"gen_poly={tuple(f'{g:0{widths[0]}b}' for g in code.generators[0])}"
    return found


def _reverse(number: int, width: int) -> int:
    return int(f"{number:0{width}b}"[::-1], 2)


def _number(bits: Any) -> int:
    return sum(int(bit) << delay for delay, bit in enumerate(bits))


def _from_delays(rows: list[list[int]], loops: list[int], termination: str) -> Code:
    """From polynomials in which bit d taps the input of d steps ago."""
    loops = loops or [1] * len(rows)
    widths = [max(*row, loop).bit_length() for row, loop in zip(rows, loops, strict=True)]
    generators = tuple(
        tuple(_reverse(g, w) for g in row) for row, w in zip(rows, widths, strict=True)
    )
    # A row that never taps its current input keeps its width only through a feedback of 1.
    plain = all(
        loop == 1 and any(g & 1 for g in row) for row, loop in zip(rows, loops, strict=True)
    )
    feedback = () if plain else tuple(map(_reverse, loops, widths))
    return as_code(spell(Parts(generators, (False,) * len(rows[0]), feedback, (1,), termination)))


def _recurrence(states: list[int]) -> list[int]:
    """The shortest a, with a[0] = 1, for which the XOR of a[j] · states[m - j] is zero."""
    sums = {0: 0}  # each XOR of earlier states, and which of them it takes
    for m, state in enumerate(states):
        if state in sums:
            return [1, *(sums[state] >> m - j & 1 for j in range(1, m + 1))]
        sums |= {value ^ state: taken | 1 << m for value, taken in sums.items()}
    raise ValueError("this trellis is not linear, so no shift register makes it")
