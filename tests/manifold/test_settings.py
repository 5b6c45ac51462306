"""The methods, metrics and stop rules that t-SNE shares with its namesake."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, stats
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness
from sklearn.neighbors import NearestNeighbors

from skunsup._numerics.nearest import Neighbours
from skunsup.manifold import TSNE, _affinities
from skunsup.manifold._exact_forces import ExactForces
from skunsup.manifold._neighbours import others_only

R = np.random.default_rng
X = R(0).normal(size=(60, 4))
START = R(1).normal(size=(60, 2))


def closeness_of(Y):
    return (1 - np.eye(len(Y))) / (1 + cdist(Y, Y, "sqeuclidean"))


def all_affinities(distances, perplexity):
    def shares(row, log_precision):
        squares = np.where(np.arange(len(distances)) == row, np.inf, distances[row] ** 2)
        weights = np.exp(-np.exp(log_precision) * (squares - squares.min()))
        return weights / weights.sum()

    def fitted(row):
        def excess(log_precision):
            return stats.entropy(shares(row, log_precision)) - np.log(perplexity)

        return shares(row, optimize.brentq(excess, -20, 20))

    given = np.array([fitted(row) for row in range(len(distances))])
    return (given + given.T) / (2 * len(given))


@pytest.mark.parametrize("width", [1, 2, 6])
def test_exact_forces_are_the_gradient(width):
    affinities, Y = all_affinities(cdist(X, X), 5), R(1).normal(size=(60, width))

    def divergence(flat):
        return stats.entropy(affinities.ravel(), closeness_of(flat.reshape(Y.shape)).ravel())

    sums = ExactForces(affinities.astype("float32"), map).sums(Y)
    gradient = 4 * (sums.attraction - sums.repulsion / sums.normalizer)
    assert_allclose(gradient.ravel(), optimize.approx_fprime(Y.ravel(), divergence), atol=1e-6)


@pytest.mark.parametrize(("metric", "width"), [("euclidean", 2), ("cityblock", 5)])
def test_the_exact_method_minimizes_the_divergence_of_all_pairs(metric, width, monkeypatch):
    monkeypatch.setattr(_affinities, "_PAIRS_PER_BLOCK", 1000)
    model = TSNE(width, perplexity=5, method="exact", metric=metric, random_state=0).fit(X)
    affinities = all_affinities(cdist(X, X, metric), 5)
    expected = stats.entropy(affinities.ravel(), closeness_of(model.embedding_).ravel())
    assert model.kl_divergence_ == pytest.approx(expected, 1e-4)
    assert trustworthiness(X, model.embedding_, metric=metric) > 0.9


def test_limits_of_the_methods():
    with pytest.raises(ValueError, match="needs method='exact'"):
        TSNE(4).fit(X)
    with pytest.raises(MemoryError, match="barnes_hut"):
        TSNE(method="exact").fit(np.arange(1e6)[:, None])


def after_three_steps(table, **settings):
    """Before rounding has grown, equal affinities give equal maps."""
    return TSNE(perplexity=5, init=START, max_iter=3, angle=0, **settings).fit(table)


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        ("cityblock", None),
        ("chebyshev", None),
        ("correlation", None),
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 1, "w": np.arange(1.0, 5)}),
        ("seuclidean", None),
        ("mahalanobis", None),
        ("mahalanobis", {"VI": np.diag([1.0, 2, 3, 4])}),
        (lambda a, b, power: np.abs(a - b).sum() ** power, {"power": 2}),
    ],
)
def test_a_metric_gives_the_map_of_its_distances(metric, options):
    new = R(2).normal(size=(9, 4))
    estimated = {
        "seuclidean": {"V": X.var(axis=0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.inv(np.cov(X.T))},
    }
    arguments = options or estimated.get(metric, {})
    found = after_three_steps(X, metric=metric, metric_params=options)
    expected = after_three_steps(cdist(X, X, metric, **arguments), metric="precomputed")
    assert_allclose(found.embedding_, expected.embedding_, atol=1e-3)
    placed = expected.transform(cdist(new, X, metric, **arguments))
    assert_allclose(found.transform(new), placed, atol=1e-3)
    assert_array_equal(found.transform(X), found.embedding_)


def test_sparse_rows_under_another_metric():
    digits = load_digits().data[:200]
    Y = TSNE(metric="manhattan", random_state=0).fit_transform(sparse.csr_array(digits))
    assert trustworthiness(digits, Y, metric="manhattan") > 0.98


@pytest.mark.parametrize("has_diagonal", [False, True])
def test_a_sparse_graph_gives_the_map_of_all_distances(has_diagonal):
    search, new = NearestNeighbors(n_neighbors=15 + has_diagonal).fit(X), R(2).normal(size=(9, 4))
    graph = search.kneighbors_graph(X if has_diagonal else None, mode="distance")
    found = after_three_steps(graph, metric="precomputed")
    expected = after_three_steps(cdist(X, X), metric="precomputed")
    assert_allclose(found.embedding_, expected.embedding_, atol=1e-3)
    placed = found.transform(search.kneighbors_graph(new, mode="distance"))
    assert_allclose(placed, expected.transform(cdist(new, X)), atol=1e-3)
    with pytest.raises(ValueError, match="has 15 neighbours, and the perplexity needs 18"):
        found.set_params(perplexity=6).fit(graph)


def test_a_row_is_never_its_own_neighbour():
    found = others_only(Neighbours(np.array([[0, 1], [0, 1], [0, 1]]), np.zeros((3, 2))))
    assert found.rows.tolist() == [[1], [0], [0]]


def test_the_stop_rules_end_the_descent_where_it_stands():
    def fitted(**settings):
        return TSNE(perplexity=5, random_state=0, **settings).fit(X)

    stopped = fitted(min_grad_norm=1e9)
    assert (stopped.n_iter_, fitted(min_grad_norm=1e-30).n_iter_) == (300, 750)
    assert stopped.kl_divergence_ > fitted().kl_divergence_
    # With so long a step the map jumps about, and its divergence soon fails to fall.
    assert fitted(n_iter_without_progress=0, learning_rate=1e6).n_iter_ < 750
    assert fitted(n_iter_without_progress=0, learning_rate=1).n_iter_ == 750
