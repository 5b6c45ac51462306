import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import cosine_similarity

from skunsup.cluster import HDBSCAN, AgglomerativeClustering


def rows(n=150, seed=0):
    return np.random.default_rng(seed).normal(size=(n, 3))


@pytest.mark.parametrize("graph", [None, grid_to_graph(10, 15)])
def test_a_metric_may_be_a_function_of_the_whole_table(graph):
    X, new = rows(), rows(200, seed=1)
    by_table, by_rows, by_name = (
        AgglomerativeClustering(5, linkage="complete", metric=metric, connectivity=graph).fit(X)
        for metric in [pairwise_distances, lambda a, b: np.linalg.norm(a - b), "euclidean"]
    )
    for model in [by_table, by_rows]:
        assert_allclose(model.linkage_matrix_, by_name.linkage_matrix_)
        assert_array_equal(model.predict(new), by_name.predict(new))


def places(n=300):
    rng = np.random.default_rng(0)
    # The clusters lie at a pole, across the date line, and on the equator.
    centres = np.array([[1.5, 0.0], [0.3, np.pi], [0.0, -1.0]])
    return (centres[np.arange(n) % 3] + rng.normal(0, 0.02, (n, 2)) + np.pi) % (2 * np.pi) - np.pi


@pytest.mark.parametrize("linkage", ["single", "average"])
def test_haversine_in_a_hierarchy(linkage):
    X = places()
    distances = pairwise_distances(X, metric="haversine")
    found = AgglomerativeClustering(linkage=linkage, metric="haversine").fit(X)
    expected = AgglomerativeClustering(linkage=linkage, metric="precomputed").fit(distances)
    assert_allclose(found.distances_, expected.distances_, rtol=1e-7)
    with pytest.raises(ValueError, match="radians"):
        found.fit(np.degrees(X))


@pytest.mark.parametrize("metric", ["haversine", "mahalanobis", "infinity"])
@pytest.mark.parametrize("alpha", [1.0, 200.0])
def test_hdbscan_takes_scikit_learns_metrics(metric, alpha):
    X = places()
    options = {"V": np.cov(X.T)} if metric == "mahalanobis" else None
    name = "chebyshev" if metric == "infinity" else metric
    found = HDBSCAN(metric=metric, metric_params=options, alpha=alpha).fit(X)
    expected = HDBSCAN(metric="precomputed", alpha=alpha).fit(pairwise_distances(X, metric=name))
    assert_allclose(found.core_distances_, expected.core_distances_, rtol=1e-7)
    assert_allclose(found._spanning_tree[1], expected._spanning_tree[1], rtol=1e-7)


@pytest.mark.parametrize("kind", [HDBSCAN, AgglomerativeClustering])
def test_distances_below_zero_by_rounding_are_zero(kind):
    X = np.vstack([rows(), 3 * rows()])
    distances = 1 - cosine_similarity(X)
    assert distances.min() < 0
    settings = {} if kind is HDBSCAN else {"linkage": "average"}
    model = kind(metric="precomputed", **settings).fit(distances)
    expected = kind(metric="precomputed", **settings).fit(distances.clip(0))
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(model.predict(distances), expected.predict(distances.clip(0)))
    with pytest.raises(ValueError, match="Negative"):
        model.fit(distances - 0.01)
