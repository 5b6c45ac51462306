"""Expectation-maximization, accelerated by SQUAREM (Varadhan and Roland 2008)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self, TypeAlias

import numpy as np

# The mixing weights, and then the components' own arrays.
Parameters: TypeAlias = list[np.ndarray]

# Smaller exponents would lead to subnormal numbers, which are slow.
LEAST_EXPONENT = -300.0
# Starts are made and compared on a sample of so many rows, or so many for each component.
_SAMPLE_ROWS = 4_000
_SAMPLE_ROWS_PER_COMPONENT = 200
# A run has converged after so many small gains. One may be a rejected leap on a shallow slope.
_CALM_CYCLES = 2
# It has also converged if the next gain is foreseen to be less than this share of the tolerance.
_NEGLIGIBLE_GAIN = 1e-3
# The limit on a leap's length grows by this factor when it binds, and shrinks when a leap fails.
_LEAP_FACTOR = 4.0
_LEAST_LEAP_LIMIT = 2.0
# A leap takes a step from where it lands, one to value that, and one more if it is rejected.
_STEPS_PER_LEAP = 3


class Components(ABC):
    """The distributions of a mixture, on the rows and weights that it is fitted to."""

    X: np.ndarray
    weights: np.ndarray

    @abstractmethod
    def step(self, parameters: Parameters) -> tuple[float, Parameters]:
        """The mean log-likelihood of `parameters`, less any penalty, and their update."""

    @abstractmethod
    def responsibilities(self, parameters: Parameters) -> np.ndarray:
        """For each component, the probability that each row belongs to it."""

    @abstractmethod
    def on_rows(self, rows: np.ndarray, weights: np.ndarray) -> Self:
        """The same distributions, to be fitted to some of the rows."""

    @abstractmethod
    def coordinates(self) -> np.ndarray:
        """The rows as finite points, free of units, for k-means to start from."""

    @abstractmethod
    def from_labels(self, labels: np.ndarray, k: int) -> Parameters:
        """Parameters that suit a hard clustering of the rows."""

    @abstractmethod
    def n_free(self, parameters: Parameters) -> int:
        """The number of free parameters, with the mixing weights."""

    @abstractmethod
    def collapse_gains(self, parameters: Parameters) -> np.ndarray:
        """For each component, the log-density that is owed to variances at their floor."""

    @abstractmethod
    def units(self) -> list[float | np.ndarray]:
        """The natural size of each array of parameters."""

    def sample_size(self, k: int) -> int:
        """How many rows are enough to tell a good start from a bad one."""
        return max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COMPONENT * k)

    def kmeans_start_near(self, start: Parameters) -> Parameters:
        """Improve on all rows a start that k-means has made on a sample, if that is cheap."""
        return start

    def easier_problems(self, parameters: Parameters) -> list[Self]:
        """What to fit first, in order, if EM would crawl from these parameters."""
        return []


def posterior(log_joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From a row for each component: the log-likelihoods, and in place the responsibilities."""
    top = log_joint.max(axis=0)
    log_joint -= top
    np.exp(np.maximum(log_joint, LEAST_EXPONENT, out=log_joint), out=log_joint)
    totals = log_joint.sum(axis=0)
    log_joint /= totals
    return top + np.log(totals), log_joint


class Run:
    """EM from one start, which can be paused and taken further.

    Attributes
    ----------
    start, parameters : list of ndarray
    history : list of float
        The mean log-likelihood after each cycle, the last being that of `parameters`.
    n_iter : int
        The steps so far.
    converged : bool
        To the tolerance of the last call of `advance`.
    """

    def __init__(
        self, components: Components, start: Parameters, max_iter: int, tick: Callable[[], None]
    ) -> None:
        self.components = components
        self.start = start
        self.parameters = start
        self.n_iter = 0
        self.converged = False
        self._max_iter = max_iter
        self._tick = tick
        self._leap_limit = _LEAP_FACTOR
        self._foreseen_gain = np.inf
        # The share of one plain step's gain that the next is foreseen to make.
        self._gain_ratio = 1.0
        self._leap_gains = [np.inf] * _CALM_CYCLES
        value, self._following = self._step(start)
        self.history = [value]

    def has_converged(self, tol: float) -> bool:
        """A likelihood that is NaN cannot rise, and so counts too."""
        is_calm = max(self._leap_gains[-_CALM_CYCLES:]) < tol
        return bool(is_calm or not self._foreseen_gain > _NEGLIGIBLE_GAIN * tol)

    def gain_left(self) -> float:
        """What all further plain steps would gain, if they shrink as the last did (Aitken)."""
        return self._foreseen_gain / (1 - self._gain_ratio) if self._gain_ratio < 1 else np.inf

    @property
    def has_leapt(self) -> bool:
        """Whether any cycle has tried a leap. The list of their gains begins with placeholders."""
        return len(self._leap_gains) > _CALM_CYCLES

    def has_ended(self, tol: float) -> bool:
        return self.n_iter >= self._max_iter or self.has_converged(tol)

    def advance(self, tol: float, n_steps: float = np.inf) -> Self:
        """Run whole cycles until convergence, or until `n_steps` more steps have been made."""
        pause = self.n_iter + n_steps
        while self.n_iter < pause and not self.has_ended(tol):
            self._cycle(tol)
        self.converged = self.has_converged(tol)
        return self

    def _cycle(self, tol: float) -> None:
        previous = self.parameters
        self.parameters = self._following
        value, self._following = self._step(self.parameters)
        iterates = previous, self.parameters, self._following
        move, bend, next_move = _norms(*iterates, self.components.units())
        # Gains shrink with the square of the moves, so the next one can be foreseen.
        self._gain_ratio = min(next_move / move, 1) ** 2
        self._foreseen_gain = (value - self.history[-1]) * self._gain_ratio
        if not self.has_converged(tol) and self.n_iter + _STEPS_PER_LEAP <= self._max_iter:
            value = self._leap(previous, value, min(max(move / bend, 1), self._leap_limit))
            self._leap_gains.append(value - self.history[-1])
        self.history.append(value)

    def _leap(self, previous: Parameters, value: float, length: float) -> float:
        """Extrapolate the last two moves, or take a plain step if that is worse than `value`."""
        leap = [
            a + 2 * length * (b - a) + length**2 * ((c - b) - (b - a))
            for a, b, c in zip(previous, self.parameters, self._following, strict=True)
        ]
        leap_value, landing = self._step(leap)
        if np.isfinite(leap_value):
            landing_value, after = self._step(landing)
            if landing_value >= value:
                self.parameters = landing
                self._following = after
                self._leap_limit *= _LEAP_FACTOR if length == self._leap_limit else 1
                return landing_value
        self._leap_limit = max(length / _LEAP_FACTOR, _LEAST_LEAP_LIMIT)
        self.parameters = self._following
        value, self._following = self._step(self.parameters)
        return value

    def _step(self, parameters: Parameters) -> tuple[float, Parameters]:
        self.n_iter += 1
        self._tick()
        # A leap may leave the legal parameters, and is then rejected for its NaN.
        with np.errstate(all="ignore"):
            return self.components.step(parameters)


def _norms(first: Parameters, second: Parameters, third: Parameters, units: list) -> list[float]:
    """The lengths of the first move, of its change, and of the second move."""
    squares = np.full(3, 1e-200)
    for a, b, c, unit in zip(first, second, third, units, strict=True):
        move, next_move = (b - a) / unit, (c - b) / unit
        squares += [np.vdot(v, v) for v in (move, next_move - move, next_move)]
    return np.sqrt(squares).tolist()
