"""MultinomialNB, ComplementNB and BernoulliNB, from counts by column and class.

With ``n[j, c]`` the smoothed count of column j in class c, and T its sum over a subset, a row x has
these log-likelihoods:

- multinomial: ``sum(x * log(n)) - sum(x) * log(T)``, plus the prior;
- complement: minus the same, from the counts of all other classes, and with no prior;
- Bernoulli: ``sum(x * log(n / absent)) + sum(log(absent / rows))``, plus the prior.

Each sum has a term for each column, so a step adds or subtracts those of its block. Only stored
values are visited.
"""

from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB

from skunsup._core.aliases import Estimator
from skunsup._core.execution.jit import inner_kernel, kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Predictions,
    Response,
    Rows,
    Rule,
    StepPredictor,
    StepwiseFamily,
)
from skunsup.feature_selection.scoring._models import parameters, tied_labels
from skunsup.feature_selection.scoring._models.responses import (
    posteriors,
    start_argmax,
    update_argmax,
)

# The estimators may raise a smaller `alpha` to this.
_LEAST_ALPHA = 1e-10
# A class must lead by this much. Sums over thousands of words round by about a hundredth of it.
_LEAST_LEAD = 1e-9
# Repeating the estimator's arithmetic on more terms than this takes as long as a refit.
_MAX_TERMS_TO_SETTLE = 200_000

_MULTINOMIAL, _COMPLEMENT, _NORMED_COMPLEMENT, _BERNOULLI = range(4)
_RULES: dict[str, Rule] = {
    "alpha": parameters.at_least(_LEAST_ALPHA),
    "force_alpha": parameters.is_flag,
    "fit_prior": parameters.is_flag,
    "class_prior": parameters.is_distribution,
}


class Tables(NamedTuple):
    """What the kernels read. A test row is *counted* if it is also among the training rows."""

    kind: int
    # The test rows, as the three arrays of a CSC matrix.
    starts: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    # By column and class: the smoothed count, and what a value of one adds to a row.
    counts: np.ndarray
    slopes: np.ndarray
    # By column and class: what the column adds to every row. For a normed complement, to the norm.
    constants: np.ndarray
    # By class and test row.
    log_priors: np.ndarray
    # By class and test row, whether the counts hold the row. Empty if none is counted.
    is_counted: np.ndarray
    # Bernoulli's `slopes` and `constants` without one counted row.
    left_out_slopes: np.ndarray
    left_out_constants: np.ndarray


class _Sums(NamedTuple):
    """Over the columns of a subset."""

    # By class and test row: the terms of the stored values.
    terms: np.ndarray
    # By test row: the sum of its values, and how many are stored.
    lengths: np.ndarray
    n_stored: np.ndarray
    # By class.
    counts: np.ndarray
    constants: np.ndarray
    left_out_constants: np.ndarray


class DiscreteBayes(StepwiseFamily):
    """A label that rounding could decide is found as the estimator finds it, or else declined."""

    serves: ClassVar = {
        MultinomialNB: _RULES,
        ComplementNB: _RULES | {"norm": parameters.is_flag},
        BernoulliNB: _RULES | {"binarize": parameters.or_none(parameters.is_non_negative)},
    }
    takes_weights = True
    takes_sparse = True

    def __init__(self, model: Estimator, rows: Rows) -> None:
        train = as_counted(model, rows.train)
        self._tables = tables_of(model, train, as_counted(model, rows.test), rows)
        # The estimator refuses these, as the refit will report.
        self._is_negative = train.min(axis=0).toarray().ravel() < 0
        self._model = model
        self._reload = rows.reload
        # Whole counts have the same sum in any order.
        self._settles_ties = rows.weights is None and not (train.data % 1).any()

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_step: bool) -> float:
        # A few passes over the rows for each class. Text stores about one value in twenty.
        return n_test * width * (2 + 0.05 * (1 if is_step else size))

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        if self._is_negative[base].any():
            return None
        of_base = _Sums(*_sums_of(self._tables, base))
        n_classes, n_test = self._tables.log_priors.shape

        def predict(blocks: Blocks, response: Response) -> Predictions:
            wants_labels = response == "labels"
            out = np.empty((len(blocks), 1 if wants_labels else n_classes, n_test))
            _respond(self._tables, of_base, base, adding, blocks.columns, blocks.bounds, out)
            declined = blocks.reduce(np.logical_or, self._is_negative)
            if not wants_labels:
                return posteriors(out, declined)
            is_tied = np.isnan(out.sum(axis=(1, 2))) & ~declined
            if self._settles_ties and is_tied.any():
                self._settle(blocks[is_tied].applied_to(base, adding), np.flatnonzero(is_tied), out)
            return self._judged(out, declined)

        return predict

    def _settle(self, subsets: Blocks, places: np.ndarray, labels: np.ndarray) -> None:
        n_terms = subsets.widths.max() * self._tables.log_priors.size
        if n_terms <= _MAX_TERMS_TO_SETTLE:
            rows = self._reload()
            train, test = (as_counted(self._model, part) for part in (rows.train, rows.test))
            labels[places, 0] = tied_labels.of_discrete_bayes(
                self._model, train, test, rows.y, subsets
            )

    def _judged(self, labels: np.ndarray, declined: np.ndarray) -> Predictions:
        """`labels` has NaN for a row whose label is unclear."""
        return Predictions(labels, declined | np.isnan(labels.sum(axis=(1, 2))))


def as_counted(model: Estimator, X: sparse.csc_array) -> sparse.csc_array:
    threshold = getattr(model, "binarize", None)
    return X if threshold is None else sparse.csc_array(threshold < X, dtype=float)


def tables_of(
    model: Estimator, train: sparse.csc_array, test: sparse.csc_array, rows: Rows
) -> Tables:
    """For test rows that are not counted."""
    n_train = len(rows.y)
    weights = np.ones(n_train) if rows.weights is None else rows.weights
    members = sparse.csr_array((weights, (np.arange(n_train), rows.y)))
    counts = (train.T @ members).toarray(order="C")
    totals = np.bincount(rows.y, weights)
    prior_counts = totals if model.fit_prior else np.ones(len(totals))
    priors = parameters.checked_priors(model.class_prior, prior_counts)
    log_priors = np.log(priors)
    if type(model) is ComplementNB:
        kind = _NORMED_COMPLEMENT if model.norm else _COMPLEMENT
        counts = counts.sum(axis=1, keepdims=True) - counts
        log_priors[:] = 0.0
    else:
        kind = _BERNOULLI if type(model) is BernoulliNB else _MULTINOMIAL
    counts += model.alpha
    slopes = constants = np.log(counts)
    if kind == _BERNOULLI:
        smoothed_totals = totals + 2 * model.alpha
        absent = np.log(smoothed_totals - counts)
        slopes = slopes - absent
        constants = absent - np.log(smoothed_totals)
    return Tables(
        kind,
        test.indptr.astype(np.int64),
        test.indices.astype(np.uint32),
        test.data,
        counts,
        slopes,
        constants,
        log_priors[:, None].repeat(rows.test.shape[0], axis=1),
        np.empty((0, 0), dtype=bool),
        slopes,
        constants,
    )


@kernel
def _sums_of(tables: Tables, columns: np.ndarray) -> tuple[np.ndarray, ...]:
    """The fields of `_Sums`."""
    n_classes, n_test = tables.log_priors.shape
    sums = (
        np.zeros((n_classes, n_test)),
        np.zeros(n_test),
        np.zeros(n_test),
        np.zeros(n_classes),
        np.zeros(n_classes),
        np.zeros(n_classes),
    )
    _add_columns(tables, columns, 1.0, _Sums(*sums))
    return sums


@kernel
def _respond(
    tables: Tables,
    of_base: _Sums,
    base: np.ndarray,
    adding: bool,
    columns: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with each class's log-likelihood, or if it has width 1 with the winning class."""
    sums = _Sums(*_sums_of(tables, base[:0]))
    joint = np.empty(tables.log_priors.shape)
    top_two = np.empty((2, out.shape[2]))
    for subset in range(len(out)):
        if must_stop(joint.size):
            return
        block = columns[bounds[subset] : bounds[subset + 1]]
        size = len(base) + len(block) if adding else len(base) - len(block)
        _copy_sums(of_base, sums)
        _add_columns(tables, block, 1.0 if adding else -1.0, sums)
        if out.shape[1] > 1:
            _fill_joint(tables, sums, size, out[subset])
            continue
        _fill_joint(tables, sums, size, joint)
        labels = out[subset, 0]
        start_argmax(top_two, labels, -np.inf)
        for label in range(len(joint)):
            update_argmax(top_two, labels, label, joint[label])
        for row in range(len(labels)):
            lead = top_two[0, row] - top_two[1, row]
            if _LEAST_LEAD < lead < np.inf:
                continue
            # Such a row has the priors alone, whose ties go to the first class in any arithmetic.
            is_blank = tables.kind != _BERNOULLI and (size == 1 or sums.n_stored[row] == 0)
            if not (is_blank and lead == 0):
                labels[row] = _first_twin(tables, joint, row, top_two[0, row], base, block, adding)


@inner_kernel
def _copy_sums(source: _Sums, target: _Sums) -> None:
    for label in range(len(source.terms)):
        target.counts[label] = source.counts[label]
        target.constants[label] = source.constants[label]
        target.left_out_constants[label] = source.left_out_constants[label]
        for row in range(len(source.lengths)):
            target.terms[label, row] = source.terms[label, row]
    for row in range(len(source.lengths)):
        target.lengths[row] = source.lengths[row]
        target.n_stored[row] = source.n_stored[row]


@kernel
def _add_columns(tables: Tables, columns: np.ndarray, sign: float, sums: _Sums) -> None:
    has_counted_rows = len(tables.is_counted) > 0
    for column in columns:
        rows = tables.rows[tables.starts[column] : tables.starts[column + 1]]
        values = tables.values[tables.starts[column] : tables.starts[column + 1]]
        for at in range(len(rows)):
            sums.lengths[rows[at]] += sign * values[at]
            sums.n_stored[rows[at]] += sign
        for label in range(len(sums.terms)):
            sums.counts[label] += sign * tables.counts[column, label]
            sums.constants[label] += sign * tables.constants[column, label]
            sums.left_out_constants[label] += sign * tables.left_out_constants[column, label]
            for at in range(len(rows)):
                if not (has_counted_rows and tables.is_counted[label, rows[at]]):
                    slope = tables.slopes[column, label]
                elif tables.kind == _BERNOULLI:
                    slope = tables.left_out_slopes[column, label]
                else:
                    slope = np.log(tables.counts[column, label] - values[at])
                sums.terms[label, rows[at]] += sign * values[at] * slope


@kernel
def _fill_joint(tables: Tables, sums: _Sums, size: int, joint: np.ndarray) -> None:
    n_classes, n_test = joint.shape
    has_counted_rows = len(tables.is_counted) > 0
    for label in range(n_classes):
        terms = sums.terms[label]
        priors = tables.log_priors[label]
        if tables.kind == _BERNOULLI:
            for row in range(n_test):
                is_counted = has_counted_rows and tables.is_counted[label, row]
                constant = sums.left_out_constants[label] if is_counted else sums.constants[label]
                joint[label, row] = terms[row] + constant + priors[row]
            continue
        log_total = np.log(sums.counts[label])
        factor = 1.0 if tables.kind == _MULTINOMIAL else -1.0
        if size == 1:
            # The one column has the probability one, whose logarithm no norm can divide.
            factor = np.nan if tables.kind == _NORMED_COMPLEMENT else 0.0
        elif tables.kind == _NORMED_COMPLEMENT:
            factor = 1 / (sums.constants[label] - size * log_total)
        for row in range(n_test):
            evidence = terms[row] - sums.lengths[row] * log_total if sums.n_stored[row] else 0.0
            joint[label, row] = factor * evidence + priors[row]
        for row in range(n_test if has_counted_rows else 0):
            if sums.n_stored[row] and tables.is_counted[label, row]:
                length = sums.lengths[row]
                evidence = terms[row] - length * np.log(sums.counts[label] - length)
                joint[label, row] = factor * evidence + priors[row]


@inner_kernel
def _first_twin(
    tables: Tables,
    joint: np.ndarray,
    row: int,
    top: float,
    base: np.ndarray,
    block: np.ndarray,
    adding: bool,
) -> float:
    """The first of the classes that tie for a row, if they have the same counts; else NaN."""
    if len(tables.is_counted) or not np.isfinite(top):
        return np.nan
    first = -1
    for label in range(len(joint)):
        if top - joint[label, row] > _LEAST_LEAD:
            continue
        first = label if first < 0 else first
        n_in_block = _n_differences(tables, block, first, label)
        n_in_base = _n_differences(tables, base, first, label)
        n_differences = n_in_base + n_in_block if adding else n_in_base - n_in_block
        if n_differences or tables.log_priors[first, row] != tables.log_priors[label, row]:
            return np.nan
    return first


@inner_kernel
def _n_differences(tables: Tables, columns: np.ndarray, first: int, second: int) -> int:
    n_differences = 0
    for column in columns:
        n_differences += (
            tables.slopes[column, first] != tables.slopes[column, second]
            or tables.constants[column, first] != tables.constants[column, second]
        )
    return n_differences
