"""
The optimizers on four peaks
============================

Two easy peaks at 60 lead away from the optimum, 113.
"""

from matplotlib import pyplot

from skunsup.optimize import MIMIC, maximize, problems
from skunsup.plot import DependencyTreeDisplay, ProgressDisplay

problem, ax = problems.FourPeaks(60, 6), pyplot.subplots()[1]
options = {"vectorized": True, "random_state": 0}
for name in ["hill_climbing", "annealing", "tabu", "genetic", "mimic"]:
    result = maximize(problem, problem.space, name, max_evaluations=20_000, **options)
    ProgressDisplay.from_result(result, name=name, ax=ax)

# %%
# On flip flop, neighbouring bits must differ, and MIMIC's tree links them. The search is cut
# short, because a population that has converged shows no dependencies.
problem, mimic = problems.FlipFlop(16), MIMIC(population_size=1_000)
result = maximize(problem, problem.space, mimic, max_evaluations=4_000, **options)
DependencyTreeDisplay.from_result(result)
