"""The selector that sorts columns by relevance."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import stats
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from skunsup._core.execution.memory import require_memory
from skunsup._core.execution.threads import thread_map
from skunsup._core.input import tables
from skunsup._core.input.columns import CodedTable, dense_columns, factorize
from skunsup._core.params import Seed, as_generator, check_jobs, check_number
from skunsup._numerics.levels import Levels
from skunsup.feature_selection._base import BaseSelector
from skunsup.feature_selection._binning import (
    Target,
    checked_target,
    coarsening_for,
    read_table,
)
from skunsup.feature_selection._relevance import strength
from skunsup.feature_selection._relevance.forest import Data
from skunsup.feature_selection._relevance.screening import relevant_columns
from skunsup.feature_selection._task.inputs import accepted_input
from skunsup.feature_selection.scoring import Blocks, Engine, Step, Task

_MAX_LABELS = 52
_MAX_LEVELS = 250


class RelevanceSelector(BaseSelector):
    """Keep every column that tells something about the target, alone or with others.

    A *strongly* relevant column tells something that no others do. A *weakly* relevant one is
    informative, but others can replace it. Relevance belongs to the data; what a column does
    for one model is its usefulness.

    Parameters
    ----------
    estimator : estimator, optional
        Serves only to measure `usefulness_`.
    alpha : float, default=0.05
        The chance of keeping any irrelevant column, and also of calling a column strong that
        a forest can do without. From 0.001; the time grows as its inverse.
    scoring, cv, n_jobs
        For `usefulness_`, as in `WrapperSelector`.
    discrete_features, discrete_target
        As in `FilterSelector`. A classifier or regressor settles the second.
    random_state : int, Generator or None, default=None
        Seeds the trees and the permutations.

    Attributes
    ----------
    relevance_ : ndarray of shape (n_features,)
        "strong", "weak" or "irrelevant". A column is "weak" until shown to be strong.
    support_ : ndarray of shape (n_features,)
        Which columns are strong or weak; possibly none.
    p_values_ : ndarray of shape (n_features,)
        Of irrelevance, adjusted for the number of columns. The least is about ``alpha / 2``.
    usefulness_ : ndarray of shape (n_features,) or None
        The estimator's cross-validated score with all columns, less that without each one.
        NaN if X has one column, and None without an estimator.

    Examples
    --------
    >>> import numpy as np
    >>> from skunsup.feature_selection import RelevanceSelector
    >>> a, b, noise = np.random.default_rng(0).integers(2, size=(3, 200))
    >>> X = np.column_stack([a, b, b, noise])
    >>> RelevanceSelector(random_state=0).fit(X, a ^ b).relevance_.tolist()
    ['strong', 'weak', 'weak', 'irrelevant']
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        alpha: float = 0.05,
        scoring: Any = None,
        cv: Any = 5,
        discrete_features: Any = "auto",
        discrete_target: Any = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.scoring = scoring
        self.cv = cv
        self.discrete_features = discrete_features
        self.discrete_target = discrete_target
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Test each column of X against y. The rows must be independent of each other."""
        check_number("alpha", self.alpha, 0.001, 0.5)
        check_jobs(self.n_jobs)
        self._check_names(X)
        X, (rng, folds_rng) = tables.as_table(X), as_generator(self.random_state).spawn(2)
        require_memory(20 * X.shape[0] * X.shape[1], "RelevanceSelector", "Filter columns first.")
        target = checked_target(y, X.shape[0], self._discrete_target())
        usefulness = None if self.estimator is None else self._usefulness(X, y, folds_rng)
        table = read_table(X, self.discrete_features)
        data = _tree_data(table, target)
        with thread_map() as mapper:
            p_values, support = relevant_columns(data, self.alpha, rng, mapper)
            is_strong = support.copy()
            if support.sum() > 1:
                found = _strength(table, target, data, np.flatnonzero(support), rng, mapper)
                is_strong[support] = found <= self.alpha / len(found)

        validate_data(self, X, skip_check_array=True)
        self.relevance_ = np.select([is_strong, support], ["strong", "weak"], "irrelevant")
        self.support_, self.p_values_, self.usefulness_ = support, p_values, usefulness
        return self

    def _discrete_target(self) -> Any:
        if self.estimator is None or self.discrete_target != "auto":
            return self.discrete_target
        return is_classifier(self.estimator) or (not is_regressor(self.estimator) and "auto")

    def _usefulness(self, X: Any, y: Any, rng: np.random.Generator) -> np.ndarray:
        task = Task(self.estimator, X, y, scoring=self.scoring, cv=self.cv, random_state=rng)
        everything = np.ones(X.shape[1], dtype=bool)
        with Engine(task, "auto", self.n_jobs) as engine:
            full = engine.scorer.score(everything[None]).values
            if np.isnan(full):
                engine.raise_error_of(everything)
            if len(everything) == 1:
                return full * np.nan
            removals = Step(everything, Blocks.of_one(np.arange(len(everything))), adding=False)
            return full - engine.scorer.score(removals).values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        if self.estimator is not None:
            tags.input_tags = accepted_input(self.estimator)
        tags.target_tags.required = True
        return tags


def _tree_data(table: CodedTable, target: Target) -> Data:
    n = len(target.codes)
    coarsening = coarsening_for(n)._replace(n_bins=_MAX_LEVELS)
    levels = Levels(*table, coarsening)
    codes = np.empty(table.matrix.shape[::-1], dtype=np.uint8)
    for column, is_label in enumerate(table.is_label):
        own = levels.codes(column)
        counts = np.bincount(own)
        # By falling frequency, so that the rarest labels are the ones to share the last level.
        ranks = (
            np.argsort(np.argsort(-counts, kind="stable")) if is_label else np.cumsum(counts > 0)
        )
        codes[column] = np.minimum(ranks, _MAX_LABELS if is_label else 255)[own]
    if target.has_classes:
        return Data(codes, table.is_label, target.codes, np.ones(n))
    return Data(codes, table.is_label, np.zeros(n, dtype=int), stats.rankdata(target.codes) / n)


def _strength(
    table: CodedTable,
    target: Target,
    data: Data,
    columns: np.ndarray,
    rng: np.random.Generator,
    mapper: Callable,
) -> np.ndarray:
    """For each of the relevant `columns`, the p-value of its being weak."""
    coarsening, codes = coarsening_for(len(target.codes)), data.levels[columns].astype(int)
    if codes.max() <= coarsening.max_levels + 1 and strength.has_full_cells(codes):
        return strength.p_values_by_counting(codes, target.binned(coarsening), rng)
    own = data._replace(levels=data.levels[columns], is_label=data.is_label[columns])
    p_values = strength.p_values_by_forest(own, rng, mapper)
    if len(numeric := np.flatnonzero(~own.is_label)) > 1:
        with np.errstate(invalid="ignore", divide="ignore"):
            is_derived = strength.are_derived(dense_columns(table.matrix, columns[numeric]))
        p_values[numeric[is_derived]] = 1.0
    # The trees saw only a column's commonest labels. With all of them it may replace others.
    y = target.binned(coarsening)
    for at in np.flatnonzero(own.is_label):
        labels = factorize(dense_columns(table.matrix, columns[[at]])[0])[1]
        if labels.max() >= _MAX_LABELS:
            for other in np.delete(np.arange(len(columns)), at):
                given_labels = strength.p_value_by_counting(codes[other], labels, y, rng)
                p_values[other] = max(p_values[other], given_labels)
    return p_values
