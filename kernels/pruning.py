"""Choosing the survivors of a beam, in scalar kernels."""

import numpy as np
from numba.extending import register_jitable


@register_jitable
def cut_off(costs: np.ndarray, width: int, work: np.ndarray) -> tuple[float, int]:
    """The `width`-th lowest cost, and how many that equal it are among the lowest `width`.

    It is quickselect, without branches that depend on the data. `work` has room for the costs.
    """
    if len(costs) <= width:
        return np.inf, 0
    count, wanted = len(costs), width
    for i in range(count):
        work[i] = costs[i]
    while True:
        a, b, c = work[0], work[count // 2], work[count - 1]
        pivot, below, equal = max(min(a, b), min(max(a, b), c)), 0, 0
        for i in range(count):
            below += work[i] < pivot
            equal += work[i] == pivot
        if below < wanted <= below + equal:
            return pivot, wanted - below
        lower, kept = wanted <= below, 0
        for i in range(count):
            work[kept] = value = work[i]
            kept += (value < pivot) if lower else (value > pivot)
        count, wanted = kept, wanted if lower else wanted - below - equal
