"""The estimators that merge clusters from the bottom up."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skunsup._core.execution.threads import thread_map
from skunsup._core.input.numeric import fit_input, new_input
from skunsup._core.params import check_choice, check_integer, check_number
from skunsup.cluster._chain import nearest_neighbour_chain
from skunsup.cluster._dendrogram import Merges, labels_after, linkage_matrix
from skunsup.cluster._metric import Metric, Precomputed
from skunsup.cluster._spanning_tree import euclidean_tree, prim
from skunsup.cluster._ward import ward

_RULES = "n_clusters", "distance_threshold", "distance_fraction"


class _Hierarchy(ClusterMixin, BaseEstimator):
    metric: Any
    linkage: str

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the whole hierarchy of the rows of X, and cut it by the stop rule."""
        check_choice("linkage", self.linkage, ["ward", "single", "complete", "average"])
        X = fit_input(self, X)
        rule = _stop_rule(len(X), *(getattr(self, name, None) for name in _RULES))
        is_precomputed = self.metric == "precomputed"
        metric = Precomputed(X) if is_precomputed else Metric(self.metric, X)

        self.linkage_matrix_ = linkage_matrix(_merges(metric, self.linkage))
        self.children_ = self.linkage_matrix_[:, :2].astype(int)
        self.distances_, self.n_leaves_ = self.linkage_matrix_[:, 2].copy(), len(X)
        self._rows = None if is_precomputed else X.copy()
        self._largest_given = float(X.max()) if is_precomputed else None
        self.labels_ = self._labels(*rule)
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self

    def cut(
        self,
        n_clusters: int | None = None,
        *,
        distance_threshold: float | None = None,
        distance_fraction: float | None = None,
    ) -> np.ndarray:
        """Give the training rows' labels under another stop rule. The model stays as it is."""
        check_is_fitted(self)
        rules = n_clusters, distance_threshold, distance_fraction
        return self._labels(*_stop_rule(self.n_leaves_, *rules))

    def predict(self, X: Any) -> np.ndarray:
        """Give each row the label of its nearest training row.

        With precomputed distances, X holds the distances to the training rows.
        """
        X = new_input(self, X)
        if self._rows is None:
            return self.labels_[X.argmin(axis=1)]
        return self.labels_[Metric(self.metric, self._rows).nearest(X)]

    def _labels(self, rule: str, value: Any) -> np.ndarray:
        # Rows at no distance stay together, or `predict` could not agree with the labels.
        n_equal = int(np.searchsorted(self.distances_, 0, side="right"))
        if rule == "distance_fraction":
            rows = self._rows
            value *= self._largest_given if rows is None else Metric(self.metric, rows).diameter()
        if rule != "n_clusters":
            n_merges = int(np.searchsorted(self.distances_, value))
        elif (n_merges := self.n_leaves_ - value) < n_equal:
            message = f"X has only {self.n_leaves_ - n_equal} distinct rows for {value} clusters."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return labels_after(self.children_, max(n_merges, n_equal))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


class AgglomerativeClustering(_Hierarchy):
    """Merge the two nearest clusters until a stop rule holds.

    Parameters
    ----------
    n_clusters : int, optional
        Stop at this many clusters. With no rule given, it is 2.
    metric : str or callable, default="euclidean"
        One of scipy's, "manhattan", or "precomputed" for a square matrix of distances.
    linkage : {"ward", "single", "complete", "average"}, default="ward"
        The distance between clusters: by the variance that merging adds, or the least,
        greatest or mean distance between their rows. Ward needs Euclidean distances. The
        last two hold all pairwise distances in memory, and refuse what would not fit.
    distance_threshold : float, optional
        Merge only clusters that are nearer than this.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Clusters are numbered in the order of their first rows.
    n_clusters_, n_leaves_ : int
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The whole hierarchy in scipy's format.
    children_, distances_ : ndarray
        Its pairs and its heights.

    Examples
    --------
    >>> from skunsup.cluster import AgglomerativeClustering
    >>> model = AgglomerativeClustering(2).fit([[0], [1], [5], [20]])
    >>> model.labels_, model.cut(3), model.predict([[17]])
    (array([0, 0, 0, 1]), array([0, 0, 1, 2]), array([1]))
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        metric: Any = "euclidean",
        linkage: str = "ward",
        distance_threshold: float | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.linkage = linkage
        self.distance_threshold = distance_threshold


class SingleLinkage(_Hierarchy):
    """Join rows along a minimum spanning tree until a stop rule holds, in linear memory.

    Each rule gives up one of Kleinberg's three properties; see `check_kleinberg`.

    Parameters
    ----------
    n_clusters : int, optional
        Stop at this many clusters. With no rule given, it is 2.
    distance_threshold : float, optional
        Join only rows that are nearer than this.
    distance_fraction : float, optional
        Join only rows that are nearer than this share of the largest distance between rows.
    metric : str or callable, default="euclidean"
        One of scipy's, "manhattan", or "precomputed" for a square matrix of distances.

    Attributes
    ----------
    labels_, n_clusters_, n_leaves_, linkage_matrix_, children_, distances_
        As in `AgglomerativeClustering`.

    Examples
    --------
    >>> from skunsup.cluster import SingleLinkage
    >>> SingleLinkage(distance_fraction=0.1).fit_predict([[0], [1], [5], [20]])
    array([0, 0, 1, 2])
    """

    linkage = "single"

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        distance_threshold: float | None = None,
        distance_fraction: float | None = None,
        metric: Any = "euclidean",
    ) -> None:
        self.n_clusters = n_clusters
        self.distance_threshold = distance_threshold
        self.distance_fraction = distance_fraction
        self.metric = metric


def _stop_rule(n_rows: int, *values: Any) -> tuple[str, Any]:
    given = {name: value for name, value in zip(_RULES, values, strict=True) if value is not None}
    if len(given) > 1:
        raise ValueError(f"Give one stop rule, and leave the others None; got {given}.")
    ((name, value),) = (given or {"n_clusters": 2}).items()
    if name == "n_clusters":
        check_integer(name, value, 1)
        if value > n_rows:
            raise ValueError(f"n_samples={n_rows} should be >= n_clusters={value}.")
    else:
        check_number(name, value, 0, 1 if name == "distance_fraction" else np.inf)
    return name, value


def _merges(metric: Metric, linkage: str) -> Merges:
    n = len(metric.X)
    if linkage in ("complete", "average"):
        return Merges(*nearest_neighbour_chain(metric.condensed(), n, linkage == "average"))
    if metric.name == "euclidean":
        with thread_map() as mapper:
            return (ward if linkage == "ward" else euclidean_tree)(metric.X, mapper)
    if linkage == "ward":
        raise ValueError(f"Ward's linkage needs metric='euclidean'; got {metric.name!r}.")
    return prim(n, metric.from_row)
