"""The speed of the optimizers beside mlrose-ky's, and how often they find the optimum."""

import time

import numpy as np
from harness import main, row, timed

from skunsup.optimize import MIMIC, GeneticAlgorithm, maximize, minimize, problems

N_BITS, N_SEEDS = 100, 5
BUDGET, N_TABLE_SEEDS = 20_000, 20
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


def mlrose_run(name, fitness, seed):
    """Its value and its number of evaluations, which is about 10,000."""
    import mlrose_ky

    problem = mlrose_ky.DiscreteOpt(N_BITS, fitness)
    problem.set_mimic_fast_mode(True)
    search, n_steps = {
        "annealing": (mlrose_ky.simulated_annealing, 10_000),
        "genetic": (mlrose_ky.genetic_alg, 50),
        "mimic": (mlrose_ky.mimic, 50),
    }[name]
    value = search(problem, max_iters=n_steps, max_attempts=n_steps, random_state=seed + 1)[1]
    return value, int(problem.fitness_evaluations)


def mlrose(options):
    """On 100 bits at equal evaluations: ratio | microseconds an evaluation | mean value"""
    import mlrose_ky

    pairs = [
        (problems.OneMax(N_BITS), mlrose_ky.OneMax()),
        (problems.FlipFlop(N_BITS), mlrose_ky.FlipFlop()),
        (problems.FourPeaks(N_BITS, 10), mlrose_ky.FourPeaks(0.1)),
    ]
    # Our defaults; and, since a larger batch costs less a point, the peer's population.
    entrants = [(name, name) for name in ["annealing", "genetic", "mimic"]]
    for name, optimizer in [*entrants, ("genetic", GeneticAlgorithm(population_size=200))]:
        for problem, fitness in pairs:
            if options.only in (label := f"{optimizer} {type(problem).__name__}"):
                duels = (duel(name, optimizer, problem, fitness, seed) for seed in range(N_SEEDS))
                runs = np.array(list(duels))
                ours, theirs = np.median(runs[:, :2], axis=0) * 1e6
                values = "{:.1f} against {:.1f}".format(*runs[:, 2:].mean(axis=0))
                row(label, f"{theirs / ours:.1f}x", f"{ours:.2f} against {theirs:.1f}", values)


def duel(name, optimizer, problem, fitness, seed):
    peer_seconds, (peer_value, budget) = timed(lambda: mlrose_run(name, fitness, seed), 0.3)
    options = {"max_evaluations": budget, "vectorized": True, "random_state": seed}
    maximize(problem, problem.space, optimizer, **options)
    seconds, result = timed(lambda: maximize(problem, problem.space, optimizer, **options), 0.2)
    return seconds / result.nfev, peer_seconds / budget, result.fun, peer_value


def four_peaks(options):
    """MIMIC on four peaks, 60 bits, threshold 6: seeds that reach 113 | most evaluations"""
    problem = problems.FourPeaks(60, 6)
    limits = {"max_evaluations": 50_000, "target": 113, "vectorized": True}
    runs = [maximize(problem, problem.space, "mimic", random_state=s, **limits) for s in range(10)]
    row(f"{sum(run.fun == 113 for run in runs)} of 10", f"{max(run.nfev for run in runs):,}")


def table(options):
    """Within 20,000 evaluations: success rate, median evaluations of a success, mean time"""
    row("problem", *OPTIMIZERS)
    for problem in instances():
        if options.only in (label := f"{type(problem).__name__} {problem.space.n}"):
            row(label, *(cell(problem, optimizer) for optimizer in OPTIMIZERS.values()))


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


def cell(problem, optimizer):
    search, sign = (maximize, 1) if problem.greater_is_better else (minimize, -1)
    options = {"vectorized": True, "target": problem.optimum - sign * 1e-3}
    try:
        search(problem, problem.space, optimizer, max_evaluations=500, **options)
    except (TypeError, ValueError):
        return "refused"
    start = time.perf_counter()
    results = [
        search(problem, problem.space, optimizer, max_evaluations=BUDGET, random_state=s, **options)
        for s in range(N_TABLE_SEEDS)
    ]
    milliseconds = (time.perf_counter() - start) / N_TABLE_SEEDS * 1e3
    costs = [result.nfev for result in results if sign * (result.fun - options["target"]) >= 0]
    evaluations = f"{np.median(costs):,.0f}" if costs else "-"
    return f"{len(costs) / N_TABLE_SEEDS:.0%} {evaluations} {milliseconds:.0f}ms"


if __name__ == "__main__":
    main(__doc__, mlrose, four_peaks, table)
