"""Benchmark problems: vectorized objectives that carry their space and their optimum."""

from skunsup._core.exports import publish
from skunsup.optimize.problems._bits import DeceptiveTrap, FlipFlop, FourPeaks, OneMax, SixPeaks
from skunsup.optimize.problems._combinatorial import (
    GraphColoring,
    Knapsack,
    NQueens,
    TravellingSalesman,
)
from skunsup.optimize.problems._continuous import Rastrigin, Rosenbrock
from skunsup.optimize.problems._problem import Problem

__all__ = [
    "DeceptiveTrap",
    "FlipFlop",
    "FourPeaks",
    "GraphColoring",
    "Knapsack",
    "NQueens",
    "OneMax",
    "Problem",
    "Rastrigin",
    "Rosenbrock",
    "SixPeaks",
    "TravellingSalesman",
]

publish(__name__)
