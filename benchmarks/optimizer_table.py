"""Every optimizer on every problem: how often it finds the optimum, and at what cost."""

import argparse
import time

import numpy as np

from skunsup.optimize import MIMIC, maximize, minimize, problems

BUDGET = 20_000
OPTIMIZERS = {
    "hill climbing": "hill_climbing",
    "annealing": "annealing",
    "tabu": "tabu",
    "genetic": "genetic",
    "MIMIC tree": "mimic",
    "MIMIC chain": MIMIC(model="chain"),
    "MIMIC independent": MIMIC(model="independent"),
    "MIMIC network": MIMIC(model="network"),
    "Newton": "newton",
    "exhaustive": "exhaustive",
}


def instances():
    rng = np.random.default_rng(0)
    weights = rng.integers(5, 50, size=40)
    values = weights + rng.integers(20, size=40)
    # Edges only between different hidden colours, so that a perfect colouring exists.
    pairs = rng.integers(30, size=(100, 2))
    edges = pairs[pairs[:, 0] % 3 != pairs[:, 1] % 3]
    # On a circle, the shortest tour goes round it.
    angles = rng.uniform(0, 2 * np.pi, size=25)
    cities = np.column_stack([np.cos(angles), np.sin(angles)])
    shortest = problems.TravellingSalesman(cities)(angles.argsort())
    return [
        problems.OneMax(100),
        problems.FlipFlop(60),
        problems.FourPeaks(60, 6),
        problems.SixPeaks(60, 6),
        problems.DeceptiveTrap(32),
        problems.Knapsack(weights, values, weights.sum() // 2),
        problems.GraphColoring(edges, 3, optimum=0),
        problems.NQueens(16),
        problems.TravellingSalesman(cities, optimum=shortest),
        problems.Rastrigin(5),
        problems.Rosenbrock(5),
    ]


def cell(problem, optimizer, n_seeds):
    search, sign = (maximize, 1) if problem.greater_is_better else (minimize, -1)
    options = {"vectorized": True, "target": problem.optimum - sign * 1e-3}
    try:
        search(problem, problem.space, optimizer, max_evaluations=500, **options)
    except (TypeError, ValueError):
        return "refused"
    start = time.perf_counter()
    results = [
        search(problem, problem.space, optimizer, max_evaluations=BUDGET, random_state=s, **options)
        for s in range(n_seeds)
    ]
    milliseconds = (time.perf_counter() - start) / n_seeds * 1e3
    costs = [result.nfev for result in results if sign * (result.fun - options["target"]) >= 0]
    evaluations = f"{np.median(costs):,.0f}" if costs else "-"
    return f"{len(costs) / n_seeds:.0%} {evaluations} {milliseconds:.0f}ms"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    n_seeds = parser.parse_args().seeds
    print(f"Success within {BUDGET:,} evaluations; median evaluations of a success; mean time")
    print("problem", *OPTIMIZERS, sep=" | ")
    for problem in instances():
        cells = [cell(problem, optimizer, n_seeds) for optimizer in OPTIMIZERS.values()]
        print(f"{type(problem).__name__} {problem.space.n}", *cells, sep=" | ", flush=True)
