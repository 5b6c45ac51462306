"""Lists and distributions of parameter values, laid out in a unit cube."""

import itertools
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from skunsup._core.params import draw_seed
from skunsup.optimize import Box, below, row_bytes

# Unordered values get a coordinate each, up to this many.
_MAX_UNORDERED = 8
# The cube's faces stand for these quantiles of a distribution that has no bound there.
_TAIL = 1e-3
# A distribution that can only be sampled is represented by this many draws.
_N_DRAWS = 4096


class _Choice:
    """Numbers lie in order along one coordinate. Other values compete: the highest wins."""

    def __init__(self, values: Sequence) -> None:
        numbers = [value for value in values if isinstance(value, Real)]
        others = [value for value in values if not isinstance(value, Real)]
        entries = [*sorted(numbers), *others]
        # A repeated value keeps its larger chance, but is one setting.
        self._values = list({_identity(value): value for value in entries}.values())
        code_of = {_identity(value): code for code, value in enumerate(self._values)}
        self._codes, self.size = np.array([code_of[_identity(v)] for v in entries]), len(code_of)
        # One odd value, as in max_depth=[2, 4, None], does not spoil the order of the rest.
        self.width = len(entries) if len(others) > 1 and 2 < len(entries) <= _MAX_UNORDERED else 1

    def codes(self, coordinates: np.ndarray) -> np.ndarray:
        if self.width > 1:
            return self._codes[coordinates.argmax(axis=1)]
        return self._codes[_positions(coordinates, len(self._codes)).astype(int)]

    def value(self, code: float) -> Any:
        return self._values[int(code)]


class _Range:
    """A range is never listed, since it may be vast."""

    width = 1

    def __init__(self, values: range) -> None:
        self._values, self.size = values if values.step > 0 else values[::-1], len(values)

    def codes(self, coordinates: np.ndarray) -> np.ndarray:
        return _positions(coordinates, self.size)

    def value(self, code: float) -> int:
        return self._values[min(int(code), self.size - 1)]


def _positions(coordinates: np.ndarray, size: int) -> np.ndarray:
    return np.minimum(np.floor(coordinates[:, 0] * size), size - 1)


def _identity(value: Any) -> Any:
    # To max_features, 1 and 1.0 are different settings.
    return (type(value), value) if isinstance(value, Real | str) else id(value)


class _Quantile:
    """A coordinate is a quantile, so uniform points follow the distribution."""

    width, size = 1, math.inf

    def __init__(self, distribution: Any) -> None:
        self._distribution = distribution
        self.value = (
            int if isinstance(distribution.rvs(random_state=0), int | np.integer) else float
        )
        self._margins = np.where(np.isfinite(distribution.ppf([0, 1])), 1e-9, _TAIL)

    def codes(self, coordinates: np.ndarray) -> np.ndarray:
        return self._distribution.ppf(
            coordinates[:, 0].clip(self._margins[0], 1 - self._margins[1])
        )


class ParameterSpace(Box):
    """Points that decode to the same parameters share a key, so they are fitted once."""

    def __init__(self, param_space: Any, rng: np.random.Generator) -> None:
        grids = [param_space] if isinstance(param_space, Mapping) else param_space
        if not (
            isinstance(grids, Sequence) and grids and all(isinstance(g, Mapping) for g in grids)
        ):
            raise TypeError(f"param_space must be a dict or a list of dicts; got {param_space!r}.")
        self._grids = _Choice(
            [{name: _axis(name, grid[name], rng) for name in sorted(grid)} for grid in grids]
        )
        self._branches = [self._grids.value(at) for at in range(len(grids))]
        self._slices: dict[Any, slice] = {}
        n = 0
        for axis in [self._grids, *(a for branch in self._branches for a in branch.values())]:
            # An axis of one value reads the first coordinate, and ignores it.
            self._slices[axis] = slice(n, n := n + axis.width) if axis.size > 1 else slice(0, 1)
        super().__init__(np.zeros(max(n, 1)), 1)

    @property
    def size(self) -> int | float:
        return sum(math.prod(axis.size for axis in branch.values()) for branch in self._branches)

    def mutate(self, points: np.ndarray, rng: np.random.Generator, step: float = 0.1) -> np.ndarray:
        """Some moves draw one coordinate anew, since a short step seldom changes a choice."""
        is_redrawn = np.arange(self.n) == below(self.n, len(points), rng)[:, None]
        jumps = np.where(is_redrawn, rng.random(points.shape), points)
        return np.where(
            rng.random((len(points), 1)) < 0.3, jumps, super().mutate(points, rng, step)
        )

    def keys(self, points: np.ndarray) -> list[bytes]:
        return row_bytes(self._codes(points) + 0.0)

    def parameters(self, points: np.ndarray) -> list[dict[str, Any]]:
        return [
            {
                name: axis.value(code)
                for (name, axis), code in zip(self._grids.value(grid).items(), codes, strict=False)
            }
            for grid, *codes in self._codes(points).tolist()
        ]

    def all_parameters(self) -> list[dict[str, Any]]:
        """Every setting of a finite space."""
        return [
            {
                name: axis.value(code)
                for (name, axis), code in zip(branch.items(), codes, strict=True)
            }
            for branch in self._branches
            for codes in itertools.product(*(range(int(axis.size)) for axis in branch.values()))
        ]

    def _codes(self, points: np.ndarray) -> np.ndarray:
        """For each point, its grid and then a number for each of that grid's parameters."""
        codes = np.zeros((len(points), 1 + max(map(len, self._branches))))
        codes[:, 0] = self._grids.codes(points[:, self._slices[self._grids]])
        for grid, branch in enumerate(self._branches):
            rows = codes[:, 0] == grid
            for column, axis in enumerate(branch.values(), start=1):
                codes[rows, column] = axis.codes(points[rows, self._slices[axis]])
        return codes


def _axis(name: str, values: Any, rng: np.random.Generator) -> _Choice | _Range | _Quantile:
    if hasattr(values, "rvs"):
        if hasattr(values, "ppf"):
            return _Quantile(values)
        source = np.random.RandomState(draw_seed(rng))
        return _Choice([values.rvs(random_state=source) for _ in range(_N_DRAWS)])
    if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not len(values):
        raise TypeError(
            f"param_space[{name!r}] must be a non-empty list or a distribution; got {values!r}. "
            "Put a single value in a list."
        )
    return _Range(values) if isinstance(values, range) else _Choice(list(values))
