"""Reading the text that names a code."""

import difflib
import re
from typing import NamedTuple

from dfree.codec.names import NAMES
from dfree.kernels import limits

TERMINATIONS = ("zero", "truncate", "tailbite")


class Parts(NamedTuple):
    generators: tuple[tuple[int, ...], ...]
    inverted: tuple[bool, ...]
    feedback: tuple[int, ...]
    puncture: tuple[int, ...]
    termination: str


def parse(text: str) -> Parts:
    """The parts of a code. A ValueError gives the cause, without quoting the text."""
    head, *words = re.sub(r"\s*([,/:=])\s*", r"\1", text.strip().lower()).split(":")
    modifiers = {}
    if head[:1].isalpha():
        head, *defaults = _look_up(head, words).split(":")
        modifiers = _modifiers(defaults)
    given = _modifiers(words)
    if "p" in given and "p" in modifiers:
        raise ValueError("it is punctured twice; give a rate or p=, not both")
    modifiers |= given
    generators, inverted = _generators(head)
    feedback = _feedback(modifiers["fb"], generators) if "fb" in modifiers else ()
    if len(generators) == 1:
        _refuse_left_justified(generators[0] + feedback, len(inverted))
    puncture = _puncture(modifiers.get("p", "1"))
    if len(generators) * len(puncture) > len(inverted) * sum(puncture):
        raise ValueError("it sends fewer bits than it takes in; the rate must be 1 or less")
    return Parts(generators, inverted, feedback, puncture, modifiers.get("termination", "zero"))


def _look_up(name: str, words: list[str]) -> str:
    """The text behind a name. Its variant, if one is given, is taken out of `words`."""
    if name not in NAMES:
        near = difflib.get_close_matches(name, NAMES, 1)
        hint = f"Did you mean {near[0]}? " if near else ""
        hint = "Put spaces between codes. " if "," in name else hint
        raise ValueError(f"no code has that name. {hint}The names are {', '.join(NAMES)}")
    variants = NAMES[name]
    for word in words:
        if word in variants:
            words.remove(word)
            return variants[word]
        if re.fullmatch(r"\d+/\d+", word):
            raise ValueError(f"{name} has no rate {word}; it comes as {', '.join(variants)}")
    return next(iter(variants.values()))


def _modifiers(words: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for word in words:
        key, equals, value = word.partition("=")
        if word in TERMINATIONS:
            key, value = "termination", word
        elif not equals or key not in ("fb", "p"):
            raise ValueError(
                f"{word!r} is no modifier; use fb=OCTAL, p=BITS, zero, truncate or tailbite"
                " (one rate such as 3/4 may follow a name)"
            )
        if key in found:
            raise ValueError(f"{key} is given twice")
        found[key] = value
    return found


def _octal(word: str) -> int:
    if not re.fullmatch(r"[0-9]+", word):
        raise ValueError(f"{word!r} is not an octal number; write generators as in 171,133")
    if re.search("[89]", word):
        raise ValueError(f"{word} holds an 8 or a 9, but generators are octal")
    return int(word, 8)


def _generators(head: str) -> tuple[tuple[tuple[int, ...], ...], tuple[bool, ...]]:
    rows = [row.split(",") for row in head.split("/")]
    if len({len(row) for row in rows}) > 1:
        raise ValueError("its rows differ in length; give each input one generator an output")
    if len(rows) > limits.INPUTS or len(rows[0]) > limits.OUTPUTS:
        raise ValueError(f"the limits are {limits.INPUTS} inputs and {limits.OUTPUTS} outputs")
    generators = tuple(tuple(_octal(word.removesuffix("i")) for word in row) for row in rows)
    if not all(any(row) for row in generators):
        raise ValueError("an input has only zero generators, so it is never sent")
    columns = zip(*rows, strict=True)
    return generators, tuple(any(word.endswith("i") for word in column) for column in columns)


def _feedback(text: str, generators: tuple[tuple[int, ...], ...]) -> tuple[int, ...]:
    feedback = tuple(_octal(word) for word in re.split("[/,]", text))
    if len(feedback) != len(generators):
        raise ValueError(f"fb= needs one polynomial for each of its {len(generators)} inputs")
    for polynomial, row in zip(feedback, generators, strict=True):
        if polynomial.bit_length() < max(row).bit_length():
            raise ValueError(
                f"the feedback {polynomial:o} is narrower than the generator {max(row):o},"
                " but its top bit must tap the current input"
            )
    return feedback


def _refuse_left_justified(polynomials: tuple[int, ...], outputs: int) -> None:
    padding = min((p & -p).bit_length() - 1 for p in polynomials if p)
    if padding:
        meant = ",".join(f"{p >> padding:o}" for p in polynomials[:outputs])
        raise ValueError(
            "no generator taps the oldest cell, as in the left-justified octal of some textbooks;"
            f" did you mean {meant}?"
        )


def _puncture(text: str) -> tuple[int, ...]:
    if len(text) > limits.PUNCTURE_PERIOD:
        raise ValueError(f"its puncturing pattern is over the limit of {limits.PUNCTURE_PERIOD}")
    if "1" not in text or text.strip("01"):
        raise ValueError("p= takes 0s and 1s, with a 1 for each coded bit that is sent")
    return tuple(map(int, text)) if "0" in text else (1,)
