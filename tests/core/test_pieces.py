"""A long call that is cut into pieces gives what the one call gives."""

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn import decomposition

from skunsup._core.execution import stopping
from skunsup._numerics import pieces
from skunsup.cluster import AgglomerativeClustering
from skunsup.decomposition import KernelPCA

RNG = np.random.default_rng(0)
TALL = RNG.normal(size=(90, 7)) * (RNG.random((90, 7)) < 0.6)
SMALL = RNG.normal(size=(7, 4))
FORMS = [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array]


@pytest.fixture
def ended(monkeypatch):
    """Makes pieces tiny, and holds an entry for each that has ended."""
    monkeypatch.setattr(pieces, "_WORK_PER_PIECE", 10)
    entries = []
    with stopping.under(stopping.with_check(lambda: entries.append(None))):
        yield entries


@pytest.mark.parametrize("left", FORMS)
@pytest.mark.parametrize("right", FORMS)
@pytest.mark.parametrize(("A", "B"), [(TALL, SMALL), (SMALL.T, TALL.T)], ids=["tall", "wide"])
def test_product(A, B, left, right, ended):
    np.testing.assert_allclose(pieces.product(left(A), right(B)), A @ B, atol=1e-12)
    assert len(ended) > 5


def test_sparse_product(ended):
    found = pieces.sparse_product(sparse.csr_array(TALL), sparse.csc_array(SMALL))
    np.testing.assert_allclose(found.toarray(), TALL @ SMALL, atol=1e-12)
    assert len(ended) > 5


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gram(form, dtype, ended):
    found = pieces.gram(form(TALL.astype(dtype)))
    np.testing.assert_allclose(found, TALL.T @ TALL, atol=1e-4)
    assert found.dtype == dtype
    assert len(ended) > 5


def test_triangular_factor(ended):
    factor = pieces.triangular_factor(TALL[:, :2])
    np.testing.assert_allclose(factor.T @ factor, TALL[:, :2].T @ TALL[:, :2])
    assert factor.shape == (2, 2)
    assert len(ended) > 5


@pytest.mark.parametrize("k", [1, 3])
def test_query_tree(k, ended):
    points, queries = np.random.default_rng(1).normal(size=(2, 60, 16))
    distances, positions = pieces.query_tree(points, queries, k, p=np.inf)
    expected = cdist(queries, points, "chebyshev")
    np.testing.assert_array_equal(positions, expected.argsort()[:, :k])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :k])
    assert len(ended) > 5


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "mahalanobis", "braycurtis"])
def test_distances_of_all_pairs(metric, ended):
    X = np.random.default_rng(1).random((40, 3))
    # Bray and Curtis's distance from this row to itself is 0 / 0.
    X[5] *= metric != "braycurtis"
    model = AgglomerativeClustering(linkage="average", metric=metric).fit(X)
    np.testing.assert_allclose(model.distances_, hierarchy.linkage(X, "average", metric)[:, 2])
    assert len(ended) >= len(X)


def test_a_kernel_of_scikit_learn(ended):
    found = KernelPCA(3, kernel="laplacian").fit(TALL).eigenvalues_
    assert len(ended) >= len(TALL)
    peer = decomposition.KernelPCA(3, kernel=lambda a, b: np.exp(-abs(a - b).mean()))
    np.testing.assert_allclose(found, peer.fit(TALL).eigenvalues_)
