"""Randomized and greedy optimizers, and the spaces that they search."""

from skunsup._core.exports import publish
from skunsup.optimize import problems
from skunsup.optimize._annealing import SimulatedAnnealing
from skunsup.optimize._box import Box
from skunsup.optimize._dependencies import DependencyGraph
from skunsup.optimize._exhaustive import ExhaustiveSearch
from skunsup.optimize._functions import maximize, minimize
from skunsup.optimize._genetic import GeneticAlgorithm
from skunsup.optimize._greedy import BackwardSearch, ForwardSearch
from skunsup.optimize._hill_climbing import HillClimbing
from skunsup.optimize._integers import BitStrings, Integers
from skunsup.optimize._mimic import MIMIC
from skunsup.optimize._newton import NewtonSearch
from skunsup.optimize._optimizer import Optimizer, Run
from skunsup.optimize._permutations import Permutations
from skunsup.optimize._space import Space
from skunsup.optimize._subsets import Subsets
from skunsup.optimize._tabu import TabuSearch

__all__ = [
    "MIMIC",
    "BackwardSearch",
    "BitStrings",
    "Box",
    "DependencyGraph",
    "ExhaustiveSearch",
    "ForwardSearch",
    "GeneticAlgorithm",
    "HillClimbing",
    "Integers",
    "NewtonSearch",
    "Optimizer",
    "Permutations",
    "Run",
    "SimulatedAnnealing",
    "Space",
    "Subsets",
    "TabuSearch",
    "maximize",
    "minimize",
    "problems",
]

publish(__name__)
