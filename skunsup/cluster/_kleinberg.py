"""A search for violations of Kleinberg's three properties of a clustering function."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.utils import Bunch

from skunsup._core.execution.warning_filters import filtered_in_this_thread
from skunsup._core.params import Seed, as_generator, check_integer, draw_seed
from skunsup._core.seeding import seeded

_SCALES = 10.0 ** np.array([0, -2, 2, -5, 5, -9, 9])


def check_kleinberg(
    clusterer: Any, *, n_samples: int = 12, n_trials: int = 30, random_state: Seed = None
) -> Bunch:
    """Probe a clusterer for richness, scale invariance and consistency.

    No clustering function has all three (Kleinberg 2002). Finding no counterexample is not
    a proof that a property holds.

    Parameters
    ----------
    clusterer : estimator
        Has `fit_predict`, and takes rows or, with ``metric="precomputed"``, distances. A row
        labelled as noise counts as a cluster of its own.
    n_samples : int, default=12
        The rows in each trial; at least as many as the clusterer needs.
    n_trials : int, default=30
        How many partitions and data sets are tried.
    random_state : int, Generator or None, default=None
        Seeds the trials, and the clusterer if it has no seed.

    Returns
    -------
    Bunch
        For each property, None if no counterexample was found, or else a Bunch.

        - ``richness``: a ``partition`` that none of the inputs built for it produced.
        - ``scale_invariance``: ``X`` and its multiple ``changed_X``, which get the different
          ``labels`` and ``changed_labels``.
        - ``consistency``: the same, where ``changed_X`` has no longer distances within the
          clusters of ``labels``, and no shorter ones between them.

    Examples
    --------
    >>> from skunsup.cluster import SingleLinkage, check_kleinberg
    >>> report = check_kleinberg(SingleLinkage(distance_threshold=1.0), random_state=0)
    >>> [name for name, counterexample in report.items() if counterexample]
    ['scale_invariance']
    """
    check_integer("n_samples", n_samples, 4)
    check_integer("n_trials", n_trials, 2)
    rng = as_generator(random_state)
    probe = _Probe(seeded(clusterer, draw_seed(rng)))
    partitions = [np.zeros(n_samples, dtype=int), np.arange(n_samples)]
    for _ in range(n_trials - 2):
        partitions.append(_canonical(rng.integers(rng.integers(2, n_samples), size=n_samples)))
    tables = [
        _simplex(partition, 10 ** rng.uniform(-3, 0), rng) * rng.choice(_SCALES)
        for partition in partitions
    ]
    tables += [rng.normal(size=(n_samples, 2)) * rng.choice(_SCALES) for _ in partitions]
    with filtered_in_this_thread("ignore"):
        unreached = (Bunch(partition=p) for p in partitions if not probe.can_reach(p, rng))
        return Bunch(
            richness=next(unreached, None),
            scale_invariance=probe.first_change(tables, lambda X, _: (X * s for s in _SCALES[1:])),
            consistency=probe.first_change(tables, lambda X, y: _consistent_changes(X, y, rng)),
        )


class _Probe:
    def __init__(self, clusterer: Any) -> None:
        self._clusterer = clusterer
        self._takes_distances = getattr(clusterer, "metric", None) == "precomputed"

    def labels(self, X: np.ndarray) -> np.ndarray:
        given = cdist(X, X) if self._takes_distances else X
        return _canonical(clone(self._clusterer).fit_predict(given))

    def first_change(self, tables: list[np.ndarray], changes: Callable) -> Bunch | None:
        for X in tables:
            labels = self.labels(X)
            for changed in changes(X, labels):
                if ((found := self.labels(changed)) != labels).any():
                    return Bunch(X=X, labels=labels, changed_X=changed, changed_labels=found)
        return None

    def can_reach(self, partition: np.ndarray, rng: np.random.Generator) -> bool:
        n = len(partition)
        shapes = [_simplex(partition, spread, rng) for spread in (1e-6, 0.1)]
        shapes.append(np.arange(n, dtype=float)[:, None])
        if any((self.labels(X * s) == partition).all() for X in shapes for s in _SCALES):
            return True
        if getattr(self._clusterer, "metric", None) is None or partition.any():
            return False
        # Kleinberg's distances need no triangle inequality: one pair may be far, and all else near.
        distances = 1 - np.eye(n)
        distances[0, 1] = distances[1, 0] = 1e9
        try:
            twin = clone(self._clusterer).set_params(metric="precomputed")
            return not _canonical(twin.fit_predict(distances)).any()
        except ValueError:
            return False


def _simplex(partition: np.ndarray, spread: float, rng: np.random.Generator) -> np.ndarray:
    """Clusters at equal distances from each other."""
    corners = np.eye(partition.max() + 1)[partition]
    return corners + spread * rng.normal(size=corners.shape)


def _consistent_changes(
    X: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Each cluster moves along a new axis of its own, which lengthens only distances between."""
    k, diameter = labels.max() + 1, cdist(X, X).max()
    axes = np.eye(k)[labels] * diameter
    yield np.hstack([X, axes * (np.arange(k) == rng.integers(k)) * 10 ** rng.uniform(0, 6)])
    # Squeezing columns shortens distances everywhere; a push by the diameter repairs those between.
    squeezes = rng.choice([1e-3, 1.0], size=(k, X.shape[1]))
    yield np.hstack([X * squeezes[labels], axes])


def _canonical(labels: np.ndarray) -> np.ndarray:
    labels = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    _, firsts, codes = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]
