"""Least squares by singular values, for subsets that are too ill-conditioned for moments."""

import numpy as np

from skunsup.feature_selection.scoring._linalg.normal_equations import Updater
from skunsup.feature_selection.scoring._models.responses import RankOne


class SingularSolver:
    """Gives the solution of least norm, without singular values under `cutoff` of the largest."""

    def __init__(
        self, train: np.ndarray, y: np.ndarray, test: np.ndarray, ridge: float, cutoff: float
    ) -> None:
        n_rows, n_columns = train.shape
        if n_rows > n_columns:
            # Any subset of the QR factor's columns poses the same problem as that of the rows.
            triangle = np.asarray(np.linalg.qr(np.hstack([train, y]), mode="r"))[:n_columns]
            train, y = triangle[:, :n_columns], triangle[:, n_columns:]
        self._train, self._y, self._test = train, y, np.ascontiguousarray(test.T)
        self._ridge, self._cutoff = ridge, max(cutoff, 1e-15)

    def solve(self, columns: np.ndarray) -> np.ndarray:
        """Give the outputs, of shape (n_targets, n_test); NaN if the rank hangs on rounding."""
        solution, _, spectrum = self._decompose(columns)
        outputs = solution.T @ self._test[columns]
        is_noise_kept = ((self._cutoff < spectrum) & (spectrum < 1e-13)).any() and not self._ridge
        return outputs * np.nan if is_noise_kept else outputs

    def removals(self, base: np.ndarray) -> Updater | None:
        """Downdate the solution on `base`, unless its rank is unclear."""
        solution, (values, axes), spectrum = self._decompose(base)
        is_singular = len(values) < len(base)
        floor = 100 * max(self._cutoff, 1e-7) if is_singular else max(self._cutoff, 1e-7)
        if not self._ridge and ((min(1e-13, self._cutoff) < spectrum) & (spectrum < floor)).any():
            return None
        test = self._test[base]
        outputs, projected = solution.T @ test, axes.T @ test

        def remove(old: np.ndarray) -> tuple[RankOne, np.ndarray]:
            at = np.searchsorted(base, old)
            # Rows of the inverse, within the span of the data and outside it.
            within = axes[at] / (values**2 + self._ridge)
            pivots, directions = (within * axes[at]).sum(axis=1), within @ projected
            outside = 1 - (axes[at] ** 2).sum(axis=1)
            is_spare = outside > 1e-13
            # Where other columns can stand in for this one, the solution moves outside the span:
            # wholly without a penalty, and with one as far as that allows.
            spare = at[is_spare]
            pivots[is_spare] = self._ridge * pivots[is_spare] + outside[is_spare]
            directions[is_spare] = (
                self._ridge * directions[is_spare] + test[spare] - axes[spare] @ projected
            )
            coefs = -solution[at] / pivots[:, None]
            return RankOne(outputs, coefs, directions), is_spare & (pivots < 1e-5)

        return remove

    def _decompose(self, columns: np.ndarray) -> tuple:
        """The solution; the singular values kept, and their axes; all values over the largest."""
        left, values, right = np.linalg.svd(self._train[:, columns], full_matrices=False)
        spectrum = values / (values[0] or 1)
        rank = np.count_nonzero(spectrum > self._cutoff)
        values, axes = values[:rank], right[:rank].T
        gains = values / (values**2 + self._ridge)
        return axes @ (gains[:, None] * (left[:, :rank].T @ self._y)), (values, axes), spectrum


class PseudoInverse(SingularSolver):
    """Solves ``X'X b = rhs``, without the singular values of X that are under `cutoff` itself."""

    def __init__(self, train: np.ndarray, rhs: np.ndarray, test: np.ndarray, cutoff: float) -> None:
        super().__init__(train, train[:, :0], test, 0.0, cutoff)
        self._rhs = rhs

    def removals(self, base: np.ndarray) -> Updater | None:
        """The downdate holds only if the equations have an exact solution."""
        rhs, axes = self._rhs[base], self._decompose(base)[1][1]
        is_exact = np.abs(rhs - axes @ (axes.T @ rhs)).max() <= 1e-12 * np.abs(rhs).max()
        return super().removals(base) if is_exact else None

    def _decompose(self, columns: np.ndarray) -> tuple:
        _, spectrum, right = np.linalg.svd(self._train[:, columns], full_matrices=False)
        values, axes = spectrum[spectrum > self._cutoff], right[spectrum > self._cutoff].T
        solution = axes @ (axes.T @ self._rhs[columns] / values[:, None] ** 2)
        return solution, (values, axes), spectrum
