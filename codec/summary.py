"""The facts about a code, in one place."""

import math
from typing import Any

from dfree.codec.code import Code, as_code
from dfree.codec.distances import column_distances, lossless_depth
from dfree.codec.events import fits_event_graph, is_catastrophic
from dfree.codec.interop import spellings
from dfree.codec.spectrum import spectrum


def info(code: Code | str, terms: int = 8) -> dict[str, Any]:
    """Plain values, ready for JSON. What a catastrophic or too large code lacks is None.

    The asymptotic gains are 10·log10(R·d) for soft decisions and 10·log10(R·ceil(d/2)) for hard.

    >>> info("k7")["free_distance"]
    10
    """
    code = as_code(code)
    facts: dict[str, Any] = {
        "code": str(code),
        "rate": str(code.rate),
        "constraint_length": code.constraint_length,
        "states": code.states,
        **dict.fromkeys(
            ["catastrophic", "free_distance", "events", "bit_errors", "column_distances"]
        ),
        **dict.fromkeys(["asymptotic_gain_db", "asymptotic_hard_gain_db", "traceback_depth"]),
        "spellings": spellings(code),
    }
    if fits_event_graph(code):
        facts |= {"catastrophic": is_catastrophic(code), "column_distances": column_distances(code)}
    if facts["catastrophic"] is False:
        found = spectrum(code, terms)
        facts |= found._asdict() | {
            "asymptotic_gain_db": 10 * math.log10(code.rate * found.free_distance),
            "asymptotic_hard_gain_db": 10 * math.log10(code.rate * -(-found.free_distance // 2)),
            "traceback_depth": lossless_depth(code),
        }
    return facts
