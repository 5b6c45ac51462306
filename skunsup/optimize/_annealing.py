"""Simulated annealing."""

import itertools
import math
from collections.abc import Callable, Generator

import numpy as np

from skunsup._core.execution.jit import kernel
from skunsup._core.params import check_choice, check_integer, check_number
from skunsup.optimize._optimizer import Optimizer, Run, Search
from skunsup.optimize._progress import StepSize, best_first
from skunsup.optimize._subsets import Batch

# The temperature as a share of the first, after `step` of `n_steps` steps.
_SCHEDULES: dict[str, Callable[[int, int], float]] = {
    "geometric": lambda step, n_steps: 0.002 ** (step / n_steps),
    "linear": lambda step, n_steps: 1 - step / n_steps,
    "logarithmic": lambda step, n_steps: 1 / math.log2(step + 2),
}
# Shorter rounds of cooling would be all heat.
_MIN_STEPS = 20


class SimulatedAnnealing(Optimizer):
    """Walk at random, accepting a loss `d` with probability ``exp(-d / T)`` as `T` falls.

    Several chains walk side by side, so that each step is a batch. As they cool, those that
    fall behind are replaced by copies of better ones (population annealing). If budget is
    left when they are cold, they are heated again.

    Parameters
    ----------
    initial_temperature : float or "auto", default="auto"
        "auto" takes it from the typical change that a move makes to the objective.
    schedule : {"geometric", "linear", "logarithmic"} or callable, default="geometric"
        The first two cool over the budget, to 0.002 of the initial temperature (in a
        continuous space, to the square of that) and to zero.
        The third divides it by ``log2(step + 2)``. A callable takes the step, from 0, and
        returns the temperature itself.
    n_chains : int or "auto", default="auto"
        Number of chains; 1 is the classic algorithm, and "auto" grows with the budget.

    Examples
    --------
    >>> from skunsup.optimize import BitStrings, SimulatedAnnealing, maximize
    >>> cooling = SimulatedAnnealing(schedule=lambda step: 0.97**step)
    >>> maximize(sum, BitStrings(30), cooling, random_state=0).fun
    30.0
    """

    def __init__(
        self,
        *,
        initial_temperature: float | str = "auto",
        schedule: str | Callable[[int], float] = "geometric",
        n_chains: int | str = "auto",
    ) -> None:
        self.initial_temperature = initial_temperature
        self.schedule = schedule
        self.n_chains = n_chains

    def check(self, run: Run) -> None:
        """Raise if a parameter is wrong."""
        check_number("initial_temperature", self.initial_temperature, 0, or_else=["auto"])
        check_integer("n_chains", self.n_chains, 1, or_else=["auto"])
        if not callable(self.schedule):
            check_choice("schedule", self.schedule, _SCHEDULES)

    def search(self, run: Run) -> Search:
        """Cool the chains, and report where they stand as ``"chains"``."""
        n_chains = self.n_chains
        if isinstance(n_chains, str):
            n_chains = min(max(round(math.sqrt(run.budget) / 3.5), 1), 256)
        starts = run.first_points(n_chains)
        while True:
            values = yield starts
            best = best_first(values)[:n_chains]
            yield from self._cool_until_frozen(run, _Chains(run, starts[best], values[best]))
            starts = run.space.sample(n_chains, run.rng)

    def _cool_until_frozen(self, run: Run, chains: "_Chains") -> Search:
        while True:
            hottest, fresh, level = 0.0, 1.0, 1.0
            for temperature in (yield from self._temperatures(run, chains)):
                proposals, before = chains.propose(), run.n_evaluations
                values = yield proposals
                level += 0.1 * (chains.level_share(values) - level)
                chains.accept(proposals, values, temperature)
                hottest = max(hottest, temperature)
                fresh += 0.1 * ((run.n_evaluations - before) / len(proposals) - fresh)
                # Frozen chains propose mostly known points, and have no plateau to drift on.
                is_frozen = fresh < 0.3 and level < 0.005
                if is_frozen and temperature < hottest / 2 and not callable(self.schedule):
                    return

    def _temperatures(self, run: Run, chains: "_Chains") -> Search:
        """Return the temperatures of one round of cooling."""
        if callable(self.schedule):
            return map(_checked_temperature, map(self.schedule, itertools.count()))
        first, share = self.initial_temperature, _SCHEDULES[self.schedule]
        if isinstance(first, str):
            first = (yield from chains.typical_change()) / 2
        # A search that has only a time limit may outlast the budget that it planned for.
        left = run.budget - run.n_evaluations % run.budget
        n_steps = max(left // len(chains.points), _MIN_STEPS)
        # Near a smooth optimum, differences of value shrink with the square of the distance.
        power = 2 if run.space.continuous and self.schedule == "geometric" else 1
        return (first * share(step, n_steps) ** power for step in range(n_steps))


def _checked_temperature(temperature: float) -> float:
    check_number("The schedule's temperature", temperature, 0)
    return float(temperature)


class _Chains:
    """Metropolis chains, with the importance weights that they have gathered by cooling."""

    def __init__(self, run: Run, points: np.ndarray, values: np.ndarray) -> None:
        self.points, self._values = points, values
        self._space, self._rng, self._report = run.space, run.rng, run.report
        self._log_weights = np.zeros(len(points))
        self._step = StepSize(success_rate=0.25)
        self._temperature = 0.0

    def propose(self) -> np.ndarray:
        return self._space.mutate(self.points, self._rng, self._step.value)

    def level_share(self, values: np.ndarray) -> float:
        return np.count_nonzero(values == self._values) / len(values)

    def accept(self, proposals: np.ndarray, values: np.ndarray, temperature: float) -> None:
        n = len(values)
        temperature = max(temperature, 1e-300)
        cooling = 1 / temperature - 1 / self._temperature if temperature < self._temperature else 0
        self._temperature = temperature
        sources = _metropolis(
            self._values,
            values,
            self._log_weights,
            temperature,
            float(cooling),
            self._rng.random(n + 1),
        )
        self.points = np.concatenate([self.points, proposals]).take(sources, axis=0)
        self._report["chains"] = self.points
        if self._space.continuous:
            self._step.update(sources >= n)

    def typical_change(self) -> Generator[Batch, np.ndarray, float]:
        """The median change of value over a few trial moves that change it at all."""
        changes = []
        for _ in range(math.ceil(6 / len(self.points))):
            values = yield self.propose()
            known = np.isfinite(values) & np.isfinite(self._values)
            changes += np.abs(values[known] - self._values[known]).tolist()
        changes = [change for change in changes if change > 0]
        return float(np.median(changes)) if changes else 0.0


@kernel
def _metropolis(
    current: np.ndarray,
    proposed: np.ndarray,
    log_weights: np.ndarray,
    temperature: float,
    cooling: float,
    uniforms: np.ndarray,
) -> np.ndarray:
    """Update `current`, and give each chain's next point as a row of (points, proposals)."""
    n = len(current)
    sources, leader = np.arange(n), -np.inf
    for i in range(n):
        if proposed[i] >= current[i] or (
            uniforms[i] < np.exp((proposed[i] - current[i]) / temperature)
        ):
            current[i], sources[i] = proposed[i], n + i
        leader = max(leader, current[i])
    if cooling == 0:
        return sources

    heaviest = -np.inf
    for i in range(n):
        if current[i] < leader:
            log_weights[i] = max(log_weights[i] + cooling * (current[i] - leader), -1e300)
        heaviest = max(heaviest, log_weights[i])
    cumulative, total, squares = np.empty(n), 0.0, 0.0
    for i in range(n):
        weight = np.exp(log_weights[i] - heaviest)
        total, squares = total + weight, squares + weight * weight
        cumulative[i] = total
    if total * total > 0.9 * n * squares:
        return sources

    # The weights have grown uneven: resample systematically.
    survivors, values, parent = sources.copy(), current.copy(), 0
    for i in range(n):
        while parent < n - 1 and cumulative[parent] <= (i + uniforms[n]) / n * total:
            parent += 1
        survivors[i], current[i], log_weights[i] = sources[parent], values[parent], 0.0
    return survivors
