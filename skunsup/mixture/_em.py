"""Expectation-maximization, accelerated by SQUAREM (Varadhan and Roland 2008)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

# The mixing weights, and then the components' own arrays.
Parameters: TypeAlias = list[np.ndarray]


class Components(ABC):
    """The distributions of a mixture, on the rows and weights that it is fitted to."""

    X: np.ndarray
    weights: np.ndarray

    @abstractmethod
    def step(self, parameters: Parameters) -> tuple[float, Parameters]:
        """The mean log-likelihood of `parameters`, and their update."""

    @abstractmethod
    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        """The rows as finite points, free of units, for k-means to start from."""

    @abstractmethod
    def from_labels(self, rows: np.ndarray, labels: np.ndarray, k: int) -> Parameters:
        """Parameters that suit a hard clustering of some rows."""

    @abstractmethod
    def n_parameters(self, k: int) -> int: ...

    @abstractmethod
    def collapse_gains(self, parameters: Parameters) -> np.ndarray:
        """For each component, the log-density that is owed to variances at their floor."""

    @abstractmethod
    def units(self) -> list[float]:
        """The natural size of each array of parameters."""


class Fit(NamedTuple):
    """`history` holds the mean log-likelihood after each cycle, the last being `parameters`'."""

    parameters: Parameters
    history: list[float]
    n_iter: int
    converged: bool


def posterior(log_joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From a row for each component: the log-likelihoods, and in place the responsibilities."""
    top = log_joint.max(axis=0)
    log_joint -= top
    # Smaller exponents would give subnormal numbers, which are slow.
    np.exp(np.maximum(log_joint, -300, out=log_joint), out=log_joint)
    totals = log_joint.sum(axis=0)
    log_joint /= totals
    return top + np.log(totals), log_joint


def expectation_maximization(
    components: Components, start: Parameters, tol: float, max_iter: int, tick: Callable
) -> Fit:
    n_iter, longest, n_calm = 0, 4.0, 0

    def step(parameters: Parameters) -> tuple[float, Parameters]:
        nonlocal n_iter
        n_iter += 1
        tick()
        # A leap may leave the legal parameters, and is then rejected for its NaN.
        with np.errstate(all="ignore"):
            return components.step(parameters)

    value, following = step(start)
    current, history = start, [value]
    while n_iter < max_iter and n_calm < 2:
        previous, current = current, following
        value, following = step(current)
        iterates = previous, current, following
        move, bend, next_move = _norms(*iterates, components.units())
        # Gains shrink with the square of the moves, so the next one can be foreseen.
        if not (value - history[-1]) * min(next_move / move, 1) ** 2 > 1e-3 * tol:
            n_calm = 2
        elif n_iter + 3 <= max_iter:
            length = min(max(move / bend, 1), longest)
            leap = [
                a + 2 * length * (b - a) + length**2 * ((c - b) - (b - a))
                for a, b, c in zip(*iterates, strict=True)
            ]
            leap_value, landing = step(leap)
            landing_value, after = step(landing) if np.isfinite(leap_value) else (np.nan, leap)
            if landing_value >= value:
                current, value, following = landing, landing_value, after
                longest *= 4 if length == longest else 1
            else:
                current, longest = following, max(length / 4, 2.0)
                value, following = step(current)
            # One small gain may be a rejected leap on a long, shallow slope.
            n_calm = n_calm + 1 if value - history[-1] < tol else 0
        history.append(value)
    return Fit(current, history, n_iter, n_calm == 2)


def _norms(first: Parameters, second: Parameters, third: Parameters, units: list) -> list[float]:
    """The lengths of the first move, of its change, and of the second move."""
    squares = np.full(3, 1e-200)
    for a, b, c, unit in zip(first, second, third, units, strict=True):
        move, next_move = (b - a) / unit, (c - b) / unit
        squares += [np.vdot(v, v) for v in (move, next_move - move, next_move)]
    return np.sqrt(squares).tolist()
