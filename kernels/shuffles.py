"""Moving numbers between the lanes of several vectors."""

from collections.abc import Sequence

from dfree.kernels.vector import Value, shuffle, tree


def interleave(rows: Sequence[Value]) -> list[Value]:
    """A transposition: the first number of every row, then the second of every row, and so on."""
    lanes, half, rows = rows[0].lanes, len(rows) // 2, list(rows)
    low = [i // 2 + i % 2 * lanes for i in range(lanes)]
    high = [i + lanes // 2 for i in low]
    for _ in range(half.bit_length()):
        rows = [shuffle(rows[i], rows[i + half], part) for i in range(half) for part in (low, high)]
    return rows


def deal(vectors: Sequence[Value]) -> list[Value]:
    """The reverse of `interleave`: the numbers dealt out in turn to as many vectors."""
    lanes, vectors = vectors[0].lanes, list(vectors)
    for _ in range(len(vectors).bit_length() - 1):
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        vectors = [shuffle(a, b, range(odd, 2 * lanes, 2)) for odd in (0, 1) for a, b in pairs]
    return vectors


def concatenate(vectors: Sequence[Value]) -> Value:
    return tree(lambda a, b: shuffle(a, b, range(2 * a.lanes)), vectors)


def gather(vectors: Sequence[Value], picks: Sequence[tuple[int, int]]) -> Value:
    """A vector of the given (vector, lane) pairs."""
    lanes = len(picks)
    result = shuffle(vectors[picks[0][0]], None, [lane for _, lane in picks])
    for source in sorted({vector for vector, _ in picks} - {picks[0][0]}):
        order = [lanes + lane if vector == source else i for i, (vector, lane) in enumerate(picks)]
        result = shuffle(result, vectors[source], order)
    return result
