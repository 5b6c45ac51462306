"""Reading X as the metric of a clusterer needs it."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skunsup._core.aliases import Matrix, MetricName, Table
from skunsup._core.input import tables
from skunsup._core.input.numeric import fit_input
from skunsup._core.input.precomputed import (
    check_distances,
    check_non_negative,
    check_square,
    without_negative_rounding,
)
from skunsup._core.params import check_metric
from skunsup.cluster._euclidean import euclidean
from skunsup.cluster._expected_gower import ExpectedGower
from skunsup.cluster._gower import (
    GOWER_METRICS,
    Coding,
    Gower,
    coded,
    column_weights,
    learn_codings,
)
from skunsup.cluster._metric import Metric
from skunsup.cluster._precomputed import Graph, Precomputed
from skunsup.cluster._spherical import Cosine, Haversine

# scikit-learn's names for metrics that scipy calls otherwise.
_ALIASES: dict[MetricName, str] = {
    "l2": "euclidean",
    "l1": "cityblock",
    "manhattan": "cityblock",
    "infinity": "chebyshev",
    "p": "minkowski",
}


class MetricClusterer(ClusterMixin, BaseEstimator):
    """A clusterer that sees its rows only through their distances."""

    metric: MetricName
    # What Gower's distance has learnt of the columns. Other metrics need nothing.
    _codings: list[Coding] | None = None

    @property
    def _metric_name(self) -> MetricName:
        check_metric(self.metric)
        return (
            _ALIASES.get(self.metric, self.metric) if isinstance(self.metric, str) else self.metric
        )

    def _read_training(
        self, X: Table, *, is_counted: np.ndarray | bool = True, allows_infinity: bool = False
    ) -> Matrix:
        """Give X as numbers. Only rows that are counted set the ranges for Gower's distance."""
        if self._metric_name in GOWER_METRICS:
            table = self._table(X, reset=True)
            self._codings = learn_codings(self, table, np.asarray(is_counted))
            return coded(self, table, self._codings)
        self._codings = None
        if tables.is_frame(X) and (names := list(tables.non_numeric_columns(X))):
            try:
                tables.as_numbers(X, ensure_all_finite=False)
            except ValueError as error:
                raise ValueError(
                    f"The columns {names} are not numeric. Use metric='gower', or encode them."
                ) from error
        X = fit_input(self, X, allows_infinity=allows_infinity)
        if self._metric_name != "precomputed":
            return X
        X = without_negative_rounding(X)
        if sparse.issparse(X):
            check_square(X)
            check_non_negative(X)
        else:
            check_distances(X, symmetric=True)
        return X

    def _read_new(self, X: Table, *, allows_infinity: bool = False) -> Matrix:
        check_is_fitted(self, "labels_")
        if self._codings is not None:
            return coded(self, self._table(X, reset=False), self._codings)
        X = fit_input(self, X, reset=False, allows_infinity=allows_infinity)
        if self._metric_name == "precomputed":
            X = without_negative_rounding(X)
            check_non_negative(X)
        return X

    def _table(self, X: Table, reset: bool) -> Table:
        if sparse.issparse(X):
            raise TypeError("Sparse data was passed, but Gower's distance needs X.toarray().")
        table = tables.as_table(X)
        validate_data(self, table, reset=reset, skip_check_array=True)
        return table

    def _metric_on(self, rows: Matrix, options: Mapping | None = None) -> Metric:
        """The metric, with these training rows."""
        name = self._metric_name
        if self._codings is not None:
            names = list(getattr(self, "feature_names_in_", range(len(self._codings))))
            kind = Gower if name == "gower" else ExpectedGower
            return kind(rows, self._codings, column_weights(options, names))
        if name == "precomputed":
            return Graph(rows) if sparse.issparse(rows) else Precomputed(rows)
        is_euclidean = name == "euclidean" and not options
        if is_euclidean or (name == "minkowski" and dict(options or {}) in ({}, {"p": 2})):
            return euclidean(rows)
        if name == "haversine" and not options:
            return Haversine(rows)
        return Cosine(rows) if name == "cosine" and not options else Metric(name, rows, options)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.pairwise = inputs.positive_only = self.metric == "precomputed"
        inputs.allow_nan = inputs.string = self.metric in GOWER_METRICS
        return tags
