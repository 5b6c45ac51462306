"""Scores that differ only by rounding, made equal, so that a column beats its later copy."""

import math

import numpy as np

from skunsup.feature_selection.scoring import Scores

# Two ways of computing one score agree to about this share of it.
_ROUNDING = 1e-11
# Scores are compared at so many bits, or twelve digits. The sum of the same folds' scores in
# another order differs in the last few of the 53.
_COMPARED_BITS = 40


def rounded(values: np.ndarray) -> np.ndarray:
    """Scores as they are compared, so that means which are equal on paper do tie."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(np.ldexp(fractions, _COMPARED_BITS)), exponents - _COMPARED_BITS)


class TieLeveller:
    """Follows the best subset of one batch through its pieces."""

    def __init__(self) -> None:
        self._best_value = -np.inf
        self._best_evidence: np.ndarray | None = None

    def level(self, scores: Scores) -> Scores:
        """Give the best subset's scores to all that equal it but for rounding, in place."""
        evidence = scores.values[:, None] if scores.by_fold is None else scores.by_fold
        best = np.fmax(scores.values, -np.inf).argmax()
        if not math.isfinite(scores.values[best]):
            return scores
        tolerance = _ROUNDING * np.abs(evidence[best]).max()
        if self._best_evidence is None or (
            scores.values[best] > self._best_value
            and np.abs(evidence[best] - self._best_evidence).max() > tolerance
        ):
            self._best_value = scores.values[best]
            self._best_evidence = evidence[best].copy()
        # Most rows differ in their mean already, and leave-one-out has very many folds.
        near = np.flatnonzero(np.abs(scores.values - self._best_value) <= 2 * tolerance)
        tied = near[(np.abs(evidence[near] - self._best_evidence) <= tolerance).all(axis=1)]
        evidence[tied] = self._best_evidence
        scores.values[tied] = self._best_value
        return scores
