"""MIMIC's distribution over permutations, in which no item may be drawn twice.

An elite has too few rows to fill a table of items by items for each pair of positions. So one
table says which items stand next to each other anywhere, and another which stand where.
"""

import numpy as np
from numpy.random import Generator

from skunsup._core.execution.jit import kernel
from skunsup.optimize._dependencies import DependencyGraph


def sequence_graph(n: int, is_linked: bool) -> DependencyGraph:
    return DependencyGraph(np.arange(n), np.arange(n)[:, None] * is_linked - 1)


def sample_orderings(
    elite: np.ndarray, is_linked: bool, noise: float, n_points: int, rng: Generator
) -> np.ndarray:
    n = elite.shape[1]

    def shares(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        counts = np.bincount((rows * n + columns).ravel(), minlength=n * n).reshape(n, n)
        return counts / len(elite)

    places, links = shares(np.arange(n), elite), shares(elite[:, :-1], elite[:, 1:])
    floor = noise / n + 1e-12
    places, links, uniforms = places + floor, links + links.T + floor, rng.random((n_points, n))
    # Assignments hang on places and tours on links, so half the sample leans on each.
    first, second = np.split(uniforms, [n_points // 2 if is_linked else n_points])
    return np.vstack([_draw(places, np.ones((n, n)), first), _draw(places**0.2, links, second)])


@kernel
def _draw(places: np.ndarray, links: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Fill each row from the left, with odds of ``places * links`` among the items left."""
    n = len(places)
    drawn, cumulative = np.empty(uniforms.shape, np.int64), np.empty(n)
    for point in range(len(drawn)):
        items = drawn[point]
        for at in range(n):
            items[at] = at
        for at in range(n):
            total = 0.0
            for other in range(at, n):
                link = links[items[at - 1], items[other]] if at else 1.0
                cumulative[other] = total = total + places[at, items[other]] * link
            chosen = at
            while chosen < n - 1 and cumulative[chosen] <= uniforms[point, at] * total:
                chosen += 1
            items[at], items[chosen] = items[chosen], items[at]
    return drawn
