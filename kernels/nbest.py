"""The N best paths through any trellis, from the Viterbi scores of all its nodes.

Each next path follows an earlier one back from the end, leaves it by one other edge, and then
takes the best way to the start (Soong and Huang's tree-trellis search, 1991).
"""

import functools
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from dfree.kernels.compiler import jit


class Graph(NamedTuple):
    """Edges in order of their target, then of their source.

    At step t an edge scores `weight[edge] + local[t, column[edge]]`.
    """

    first: np.ndarray  # by node: its first edge. One more entry ends the last node's.
    source: np.ndarray
    weight: np.ndarray
    column: np.ndarray


def best_paths(
    graph: Graph, alpha: np.ndarray, local: np.ndarray, ends: np.ndarray, frames: int, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edges (frame, rank, step), last nodes and scores of each frame's best paths.

    `alpha` and `local` are by (vector, step, node or column, lane). `ends` has a row of end
    scores, or one for each frame. A score is -inf where there are no more paths.
    """
    edges = np.zeros((frames, count, local.shape[1]), np.int32)
    last, scores = np.zeros((frames, count), np.int64), np.full((frames, count), -np.inf)
    _searches(alpha.dtype.name)(*graph, alpha, local, ends, edges, last, scores)
    return edges, last, scores


@register_jitable
def _offer(scores: np.ndarray, plans: np.ndarray, done: int, score: float, plan: tuple) -> None:
    """Put a path in its place among those after rank `done`. The worst one drops out."""
    place = len(scores) - 1
    while place > done + 1 and scores[place - 1] < score:
        scores[place] = scores[place - 1]
        for i in range(3):
            plans[place, i] = plans[place - 1, i]
        place -= 1
    if place > done:
        scores[place] = score
        plans[place, 0], plans[place, 1], plans[place, 2] = plan


def _search(
    first: np.ndarray,
    source: np.ndarray,
    weight: np.ndarray,
    column: np.ndarray,
    alphas: np.ndarray,
    locals_: np.ndarray,
    ends: np.ndarray,
    all_edges: np.ndarray,
    all_last: np.ndarray,
    all_scores: np.ndarray,
) -> None:
    count, steps = all_edges.shape[1:]
    # A plan is an earlier path, the step at which to leave it, and the edge or the last node.
    plans, opening_plans = np.zeros((count, 3), np.int64), np.zeros((count, 3), np.int64)
    opening, ways = np.empty(count), np.empty(len(source))
    for frame in range(len(all_edges)):
        vector, lane = frame // alphas.shape[3], np.uint64(frame % alphas.shape[3])
        alpha, local = alphas[vector], locals_[vector]
        edges, last, scores = all_edges[frame], all_last[frame], all_scores[frame]
        for node in range(ends.shape[1]):
            score = alpha[steps, node, lane] + ends[frame % len(ends), node]
            if score > scores[-1]:
                _offer(scores, plans, -1, score, (0, steps, node))
        for rank in range(count):
            if scores[rank] == -np.inf:
                break
            parent, step, node = plans[rank, 0], plans[rank, 1], plans[rank, 2]
            last[rank] = node if step == steps else last[parent]
            if step < steps:
                for later in range(step + 1, steps):
                    edges[rank, later] = edges[parent, later]
                edges[rank, step], node = node, source[node]
            while step > 0 and not (rank and step < steps and node == source[edges[0, step]]):
                step -= 1
                low, now, best, chosen = first[node], np.uint64(step), -np.inf, 0
                for i in range(first[node + 1] - low):
                    edge = np.uint64(low + i)
                    way = alpha[now, np.uint64(source[edge]), lane] + weight[edge]
                    way = ways[i] = way + local[now, np.uint64(column[edge]), lane]
                    chosen, best = (low + i if way > best else chosen), max(way, best)
                for i in range(first[node + 1] - low):
                    score = scores[rank] + (ways[i] - best)
                    if (score > scores[-1]) & (low + i != chosen):
                        _offer(scores, plans, rank, score, (rank, step, low + i))
                edges[rank, step], node = chosen, source[chosen]
            # From where it meets the best path, it has that path's edges and ways to leave it.
            for earlier in range(step):
                edges[rank, earlier] = edges[0, earlier]
            for i in range(1, count):
                if rank == 0:
                    opening[i] = scores[i] - scores[0]
                    opening_plans[i, 1], opening_plans[i, 2] = plans[i, 1], plans[i, 2]
                elif not scores[rank] + opening[i] > scores[-1]:
                    break
                elif opening_plans[i, 1] < step:
                    plan = (rank, opening_plans[i, 1], opening_plans[i, 2])
                    _offer(scores, plans, rank, scores[rank] + opening[i], plan)


_searches = functools.cache(lambda dtype: jit(_search))
