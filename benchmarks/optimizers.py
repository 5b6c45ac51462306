"""The speed of the optimizers beside mlrose-ky's, and how often they find the optimum."""

import time

import numpy as np
from harness import main, row, timed

from skunsup.optimize import MIMIC, maximize, minimize, problems

SIZES, N_SEEDS = [30, 100, 200], 3
# So many of the peer's steps or generations make about 10,000 evaluations.
PEER_STEPS = {"annealing": 10_000, "genetic": 50, "mimic": 50}
# The peer's MIMIC takes seconds for a generation where a position has many values.
PEER_SECONDS = 3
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


def mlrose(options):
    """At equal evaluations: ratio | microseconds an evaluation | mean value | evaluations"""
    for name in PEER_STEPS:
        for n in SIZES:
            for problem, make_peer in with_peers(n):
                label = f"{name} {type(problem).__name__} {n}"
                # The peer's MIMIC takes no real numbers.
                if options.only not in label or (name == "mimic" and problem.space.continuous):
                    continue
                try:
                    runs = np.array([duel(name, problem, make_peer, s) for s in range(N_SEEDS)])
                except OverflowError:
                    # Its MIMIC keeps a tour in eight bits a city.
                    row(label, "the peer fails")
                    continue
                ours, theirs = np.median(runs[:, :2], axis=0) * 1e6
                own_value, peer_value, budget = runs[:, 2:].mean(axis=0)
                times = f"{ours:.2f} against {theirs:.1f}"
                values = f"{own_value:.1f} against {peer_value:.1f}"
                row(label, f"{theirs / ours:.1f}x", times, values, f"{budget:,.0f}")


def with_peers(n):
    """Each problem in `n` variables, and a function that makes it for mlrose-ky."""
    import mlrose_ky as peer

    rng = np.random.default_rng(n)
    weights = rng.integers(5, 50, size=n)
    values = weights + rng.integers(20, size=n)
    pairs = np.unique(np.sort(rng.integers(n, size=(3 * n, 2))), axis=0)
    edges = [(0, n - 1), *((a, b) for a, b in pairs.tolist() if a != b and b - a != n - 1)]
    cities = rng.random((n, 2))

    def on_bits(fitness):
        return lambda: peer.DiscreteOpt(n, fitness)

    def trap(bits):
        ones = bits.reshape(-1, 5).sum(axis=1)
        return np.where(ones == 5, 5, 4 - ones).sum()

    def rastrigin(x):
        return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum()

    def rosenbrock(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    def in_box(function, bound):
        fitness = peer.CustomFitness(function, "continuous")
        return lambda: peer.ContinuousOpt(n, fitness, False, -bound, bound)

    return [
        (problems.OneMax(n), on_bits(peer.OneMax())),
        (problems.FlipFlop(n), on_bits(peer.FlipFlop())),
        (problems.FourPeaks(n, n // 10), on_bits(peer.FourPeaks(0.1))),
        (problems.SixPeaks(n, n // 10), on_bits(peer.SixPeaks(0.1))),
        (problems.DeceptiveTrap(n, 5), on_bits(peer.CustomFitness(trap, "discrete"))),
        (
            problems.Knapsack(weights, values, np.ceil(weights.sum() / 2)),
            on_bits(peer.Knapsack(weights, values, 0.5)),
        ),
        (
            problems.GraphColoring(edges, 3),
            lambda: peer.DiscreteOpt(n, peer.MaxKColor(edges), False, 3),
        ),
        (problems.NQueens(n), lambda: peer.DiscreteOpt(n, peer.Queens(), False, n)),
        (
            problems.TravellingSalesman(cities),
            lambda: peer.TSPOpt(n, coords=list(map(tuple, cities))),
        ),
        (problems.Rastrigin(n), in_box(rastrigin, 5.12)),
        (problems.Rosenbrock(n), in_box(rosenbrock, 2.048)),
    ]


def mlrose_run(name, make_problem, seed):
    """The peer's seconds, its value and its number of evaluations."""
    import mlrose_ky

    problem = make_problem()
    # Its fast mode takes time by the square of the values a position, so it is slower on many.
    if name == "mimic" and problem.max_val <= 32:
        problem.set_mimic_fast_mode(True)
    search = {
        "annealing": mlrose_ky.simulated_annealing,
        "genetic": mlrose_ky.genetic_alg,
        "mimic": mlrose_ky.mimic,
    }[name]
    limits = {"max_iters": PEER_STEPS[name], "max_attempts": PEER_STEPS[name]}
    start = time.perf_counter()
    if name == "mimic":
        problem.can_stop = lambda: time.perf_counter() - start > PEER_SECONDS
    value = search(problem, random_state=seed + 1, **limits)[1]
    return time.perf_counter() - start, value, int(problem.fitness_evaluations)


def duel(name, problem, make_peer, seed):
    peer_seconds, peer_value, budget = mlrose_run(name, make_peer, seed)
    search = maximize if problem.greater_is_better else minimize
    options = {"max_evaluations": budget, "vectorized": True, "random_state": seed}
    search(problem, problem.space, name, **options)
    seconds, result = timed(lambda: search(problem, problem.space, name, **options), 0.05)
    return seconds / result.nfev, peer_seconds / budget, result.fun, peer_value, budget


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
