"""Private: explicit vectors, compilation and caching, and the recursions built on them.

A *traced* kernel is a Python function that runs once, at compile time, on `Value` objects.
Its arithmetic is recorded as vector instructions for numba. A `for` over a Python range is
unrolled, which keeps lists of vectors in registers; a `for` over `loop(...)` is a real loop.
"""
