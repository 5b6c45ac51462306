"""Linear discriminant analysis without each row.

Let u be a row less the mean of its class, which has n rows, and ``a = n / (n - 1)``. Without the
row, the scatter loses ``a u u'``, and the row lies at ``a u`` from its class's mean. Sherman and
Morrison's formula then gives its distance to each mean from products in the whitened coordinates.
"""

import numpy as np
from sklearn import discriminant_analysis

from skunsup import decomposition
from skunsup._core import versions
from skunsup._core.aliases import Estimator
from skunsup._core.execution.jit import inner_kernel, summing_kernel
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Predictions,
    Response,
    Rows,
    StepPredictor,
    Unsupported,
)
from skunsup.feature_selection.scoring._leave_one_out.forms.form import SpanForm, left_out_priors
from skunsup.feature_selection.scoring._linalg.centring import centre
from skunsup.feature_selection.scoring._linalg.leverage import LEAST_SLACK
from skunsup.feature_selection.scoring._linalg.span import Span, basis_of
from skunsup.feature_selection.scoring._models import parameters
from skunsup.feature_selection.scoring._models.lda import DEFAULT_TOL, INFLATION_MARGIN
from skunsup.feature_selection.scoring._models.responses import from_row_decisions


class LeftOutDiscriminant(SpanForm):
    """A row without which the estimator might cut the scatter's rank has no prediction."""

    models = (
        discriminant_analysis.LinearDiscriminantAnalysis,
        decomposition.LinearDiscriminantAnalysis,
    )

    @staticmethod
    def is_scale_free(model: Estimator) -> bool:
        return True

    def __init__(self, model: Estimator, rows: Rows, scales: np.ndarray | None) -> None:
        counts = np.bincount(rows.y)
        parameters.checked_priors(model.priors, counts)
        if len(rows.y) <= len(counts) + 1:
            raise Unsupported("there are no more rows than classes")
        centre(rows.train, None)
        means = np.empty((len(counts), rows.train.shape[1]))
        for label in range(len(counts)):
            members = rows.train[rows.y == label]
            means[label] = centre(members, None)
            rows.train[rows.y == label] = members
        lengths = np.linalg.norm(rows.train, axis=0)
        table = np.concatenate([rows.train, means]) / np.where(lengths > 0, lengths, 1.0)
        self._span = Span(table.T, len(rows.y))
        self._codes = rows.y.astype(np.uint32)
        self._factors = (counts / (counts - 1))[rows.y]
        self._log_priors = left_out_priors(model.priors, rows.y)
        is_unbiased = type(model) is self.models[0] and versions.is_lda_scatter_unbiased()
        self._divisor = len(rows.y) - 1 - len(counts) * is_unbiased
        self._cutoff = INFLATION_MARGIN * (model.tol or DEFAULT_TOL) ** 2

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        if not adding and len(base) > len(self._codes):
            return None
        spectrum = self._span.spectrum(base, 0.0, for_removals=not adding)
        basis = basis_of(spectrum, 0.0)
        is_ambiguous = self._span.is_ambiguous(basis)
        if is_ambiguous and not adding:
            return None
        inflation = (basis.coefs**2).sum(axis=1).max(initial=0)
        sums = _sums_of(basis.directions, self._codes, len(self._log_priors))
        sign = 1.0 if adding else -1.0

        def predict(blocks: Blocks, response: Response) -> Predictions:
            change = self._span.change(basis, adding, blocks)
            inflations = inflation + change.totals(change.inflations)
            least_slacks = np.maximum(self._cutoff * inflations, LEAST_SLACK)
            decisions = np.empty((len(blocks), *self._log_priors.shape))
            fold = self._codes, self._factors, self._log_priors, self._divisor
            step = sums, change.directions, blocks.bounds, sign, least_slacks
            _fill_decisions(*fold, *step, decisions)
            ranks = len(basis.directions) + sign * change.totals(change.is_found)
            declined = is_ambiguous | (change.totals(change.is_ambiguous) > 0) | (ranks == 0)
            if len(self._log_priors) == 2:
                decisions = np.diff(decisions, axis=1)
            elif response == "decisions":
                # The estimator's have a further term, which is the same for all classes.
                declined[:] = True
            return from_row_decisions(decisions, response, declined)

        return predict


@summing_kernel
def _sums_of(directions: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
    """With d the row less a class's mean: ``d'd`` and ``u'd`` by class and row, when whitened."""
    sums = np.zeros((2, n_classes, len(codes)))
    _add_directions(directions, codes, 1.0, sums)
    return sums


@inner_kernel
def _add_directions(
    directions: np.ndarray, codes: np.ndarray, sign: float, sums: np.ndarray
) -> None:
    n_rows = len(codes)
    positions = np.empty(n_rows)
    for at in range(len(directions)):
        deviations = directions[at, :n_rows]
        means = directions[at, n_rows:]
        for row in range(n_rows):
            positions[row] = deviations[row] + means[codes[row]]
        for label in range(len(means)):
            mean = means[label]
            for row in range(n_rows):
                sums[0, label, row] += sign * (positions[row] - mean) ** 2
                sums[1, label, row] += sign * (positions[row] - mean) * deviations[row]


@summing_kernel
def _fill_decisions(
    codes: np.ndarray,
    factors: np.ndarray,
    log_priors: np.ndarray,
    divisor: int,
    base_sums: np.ndarray,
    directions: np.ndarray,
    bounds: np.ndarray,
    sign: float,
    least_slacks: np.ndarray,
    out: np.ndarray,
) -> None:
    gains = np.empty(len(codes))
    for subset in range(len(out)):
        sums = base_sums.copy()
        _add_directions(directions[bounds[subset] : bounds[subset + 1]], codes, sign, sums)
        for row in range(len(codes)):
            slack = 1 - factors[row] * sums[1, codes[row], row]
            gains[row] = factors[row] / slack if slack > least_slacks[subset] else np.nan
        for label in range(len(log_priors)):
            for row in range(len(codes)):
                distance = sums[0, label, row] + gains[row] * sums[1, label, row] ** 2
                distance *= factors[row] ** 2 if codes[row] == label else 1.0
                out[subset, label, row] = log_priors[label, row] - divisor / 2 * distance
