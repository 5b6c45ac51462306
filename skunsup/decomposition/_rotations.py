"""Rotations of factor loadings. Each gives T, such that ``loadings @ T`` is the new pattern."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from skunsup._core.execution.stopping import end_piece


def _orthomax(loadings: np.ndarray, weight: float) -> np.ndarray:
    """Maximize the fourth powers, less `weight` times what evenness among the factors costs."""
    k, starts = loadings.shape[1], []
    for turn in _starts(k):
        for _ in range(1000):
            end_piece()
            turned = loadings @ turn
            slope = loadings.T @ (turned**3 - weight * turned * (turned**2).mean(axis=0))
            # Leaning on the last rotation keeps the iteration from swinging about the optimum.
            left, _, right = np.linalg.svd(slope + 0.5 * np.linalg.norm(slope, 2) * turn)
            turn, before = left @ right, turn
            if np.abs(turn - before).max() < 1e-10:
                break
        squares = (loadings @ turn) ** 2
        starts.append((round((squares**2 - weight * squares.mean(axis=0) ** 2).sum(), 8), turn))
    return max(starts, key=lambda found: found[0])[1]


def _promax(loadings: np.ndarray) -> np.ndarray:
    """Fit the fourth power of the normalized varimax solution (Hendrickson and White 1964)."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    turn = _orthomax(loadings / np.where(lengths > 0, lengths, 1), 1.0)
    turned = loadings @ turn
    skew = np.linalg.lstsq(turned, turned * np.abs(turned) ** 3, rcond=None)[0]
    return turn @ skew * np.linalg.norm(np.linalg.inv(skew), axis=1)


def _oblimin(loadings: np.ndarray) -> np.ndarray:
    """Direct quartimin: minimize the products of squared loadings on different factors."""
    k = loadings.shape[1]

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        end_piece()
        lengths = np.linalg.norm(x.reshape(k, k), axis=1, keepdims=True)
        axes = x.reshape(k, k) / lengths
        turn = np.linalg.inv(axes)
        pattern = loadings @ turn
        others = (pattern**2).sum(axis=1, keepdims=True) - pattern**2
        slope = -pattern.T @ (pattern * others) @ turn.T
        slope = (slope - axes * (slope * axes).sum(axis=1, keepdims=True)) / lengths
        return (pattern**2 * others).sum() / 4, slope.ravel()

    start, options = _orthomax(loadings, 1.0).T.ravel(), {"gtol": 1e-9, "ftol": 1e-15}
    axes = optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", options=options
    ).x.reshape(k, k)
    return np.linalg.inv(axes / np.linalg.norm(axes, axis=1, keepdims=True))


def _starts(k: int) -> list[np.ndarray]:
    """Unrotated loadings are often a stationary point."""
    rng = np.random.default_rng(0)
    return [np.eye(k), *(np.linalg.qr(rng.normal(size=(k, k)))[0] for _ in range(2))]


ROTATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "varimax": lambda loadings: _orthomax(loadings, 1.0),
    "quartimax": lambda loadings: _orthomax(loadings, 0.0),
    "promax": _promax,
    "oblimin": _oblimin,
}
