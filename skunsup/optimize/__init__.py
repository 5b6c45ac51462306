"""Randomized and greedy optimizers, and the spaces that they search."""

# `__all__` is public. The names imported as themselves serve skunsup's other packages, which run
# their searches through the same driver. They may change with any release.

from skunsup._core.exports import publish
from skunsup.optimize import problems
from skunsup.optimize._affordable import AffordableSubsets as AffordableSubsets
from skunsup.optimize._annealing import SimulatedAnnealing
from skunsup.optimize._box import Box
from skunsup.optimize._comparison import OptimizerComparison, compare_optimizers
from skunsup.optimize._dependencies import DependencyGraph
from skunsup.optimize._driver import (
    CUT_SHORT as CUT_SHORT,
    CutStep as CutStep,
    Driver as Driver,
    EvaluateRows as EvaluateRows,
    check_limits as check_limits,
    evaluation_limit as evaluation_limit,
)
from skunsup.optimize._exhaustive import ExhaustiveSearch
from skunsup.optimize._functions import maximize, minimize
from skunsup.optimize._genetic import GeneticAlgorithm
from skunsup.optimize._greedy import BackwardSearch, ForwardSearch
from skunsup.optimize._hill_climbing import HillClimbing
from skunsup.optimize._integers import BitStrings, Integers
from skunsup.optimize._mimic import MIMIC
from skunsup.optimize._named import NamedSpace
from skunsup.optimize._names import as_optimizer as as_optimizer
from skunsup.optimize._newton import NewtonSearch
from skunsup.optimize._optimizer import (
    Optimizer,
    Run,
    is_systematic as is_systematic,
    usual_budget as usual_budget,
)
from skunsup.optimize._permutations import Permutations
from skunsup.optimize._space import Space, row_bytes as row_bytes
from skunsup.optimize._subsets import (
    Batch as Batch,
    Flips as Flips,
    Subsets,
    subset_sizes as subset_sizes,
)
from skunsup.optimize._tabu import TabuSearch
from skunsup.optimize._variables import Choice, Integer, Permutation, Real, Subset

__all__ = [
    "MIMIC",
    "BackwardSearch",
    "BitStrings",
    "Box",
    "Choice",
    "DependencyGraph",
    "ExhaustiveSearch",
    "ForwardSearch",
    "GeneticAlgorithm",
    "HillClimbing",
    "Integer",
    "Integers",
    "NamedSpace",
    "NewtonSearch",
    "Optimizer",
    "OptimizerComparison",
    "Permutation",
    "Permutations",
    "Real",
    "Run",
    "SimulatedAnnealing",
    "Space",
    "Subset",
    "Subsets",
    "TabuSearch",
    "compare_optimizers",
    "maximize",
    "minimize",
    "problems",
]

publish(__name__)
