"""The problems against their definitions, and their optima against exhaustive search."""

import numpy as np
import pytest
from scipy.optimize import rosen

from skunsup.optimize import maximize, minimize, problems

SQUARE = [[0, 0], [1, 1], [0, 1], [1, 0]]
FINITE = [
    problems.OneMax(6),
    problems.FlipFlop(7),
    problems.FourPeaks(11, 2),
    problems.FourPeaks(6, 3),
    problems.SixPeaks(11, 2),
    problems.DeceptiveTrap(8),
    problems.Knapsack([3, 4, 5, 9, 4, 2], [3, 4, 4, 10, 4, 1], 11),
    problems.GraphColoring([(0, 1), (1, 2), (2, 0)], 2, optimum=1),
    problems.NQueens(6),
    problems.TravellingSalesman(SQUARE, optimum=4),
]


@pytest.mark.parametrize("problem", FINITE, ids=lambda problem: type(problem).__name__)
def test_the_optimum_is_what_exhaustive_search_finds(problem):
    search = maximize if problem.greater_is_better else minimize
    result = search(problem, problem.space, "exhaustive", vectorized=True)
    assert result.fun == problem.optimum == problem(result.x)


@pytest.mark.parametrize(
    ("problem", "point", "value"),
    [
        (problems.FlipFlop(5), [0, 1, 1, 0, 1], 3),
        (problems.FourPeaks(8, 1), [1, 1, 1, 0, 1, 1, 0, 0], 3 + 8),
        (problems.FourPeaks(8, 2), [1, 1, 1, 0, 1, 1, 0, 0], 3),
        (problems.SixPeaks(8, 1), [0, 0, 0, 1, 0, 0, 1, 1], 3 + 8),
        (problems.Knapsack([3, 4], [5, 6], 5), [1, 1], -2),
        (problems.NQueens(4), [0, 1, 2, 3], 6),
        (problems.TravellingSalesman(SQUARE), [0, 1, 2, 3], 2 + 2 * np.sqrt(2)),
        (problems.Rastrigin(2), [1, 0.5], 1 + 20.25),
        (problems.Rosenbrock(3), [0.3, -1, 2], rosen([0.3, -1, 2])),
    ],
)
def test_values(problem, point, value):
    assert problem(point) == pytest.approx(value)
    np.testing.assert_allclose(problem([point, point]), [value, value])
