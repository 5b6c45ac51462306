import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from skunsup.cluster import KMeans

R = np.random.default_rng


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("width", "k"), [(1, 3), (2, 40), (30, 9)])
def test_lloyd_follows_scikit_learn_step_by_step(width, k, form):
    X, weights = R(k).normal(size=(1500, width)), R(0).random(1500)
    options = {"init": X[:k], "n_init": 1, "tol": 0}
    ours = KMeans(k, **options).fit(form(X), sample_weight=weights)
    theirs = cluster.KMeans(k, **options).fit(X, sample_weight=weights)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-10)
    assert_allclose(ours.transform(form(X)), cdist(X, theirs.cluster_centers_), atol=1e-9)
    assert -ours.score(form(X), sample_weight=weights) == pytest.approx(theirs.inertia_)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)


@pytest.mark.parametrize("seed", range(5))
def test_the_default_finds_every_cluster_of_a_grid(seed):
    grid = 7.0 * np.indices((8, 8)).reshape(2, -1).T
    X, _ = make_blobs(3200, centers=grid, random_state=0)
    assert cdist(grid, KMeans(64, random_state=seed).fit(X).cluster_centers_).min(axis=1).max() < 1


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_float32_far_from_the_origin(form):
    X = form(np.array([[10000], [10001]], "float32"))
    model = KMeans(2, random_state=0).fit(X)
    assert sorted(model.labels_) == [0, 1]
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("distance", [1e5, 1e12, 1e60])
def test_a_far_outlier_leaves_the_other_clusters_whole(distance):
    X, y = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    X[0], y[0] = distance, 3
    assert adjusted_rand_score(KMeans(4, random_state=0).fit_predict(X), y) == 1


def test_near_clusters_in_distant_groups():
    X, y = make_blobs(400, centers=[[0], [12], [1e8], [1e8 + 12]], random_state=0)
    assert adjusted_rand_score(KMeans(4, random_state=0).fit_predict(X), y) == 1


def test_an_empty_cluster_is_refilled():
    model = KMeans(3, init=[[0], [1e3], [2e3]]).fit([[0.0], [1], [10], [11], [30]])
    assert sorted(model.cluster_centers_.ravel()) == [0.5, 10.5, 30]


def test_too_few_distinct_rows_only_warns():
    with pytest.warns(ConvergenceWarning, match="distinct"):
        model = KMeans(3, random_state=0).fit([[0.1], [0.1], [0.7], [0.7]])
    assert model.inertia_ < 1e-30


def test_threads_change_nothing_on_many_chunks():
    X = R(0).normal(size=(70_000, 2))
    with threadpool_limits(2):
        expected = KMeans(5, random_state=0).fit(X).cluster_centers_
    with threadpool_limits(1):
        assert_array_equal(KMeans(5, random_state=0).fit(X).cluster_centers_, expected)


@pytest.mark.parametrize(("size", "message"), [(1e200, "overflow"), (1e-200, "underflow")])
def test_extreme_values_are_named(size, message):
    with pytest.raises(ValueError, match=message):
        KMeans(2).fit(size * np.eye(3))


def test_a_function_as_init_gets_the_rows_as_they_are_and_plain_runs():
    X = np.random.default_rng(0).normal(size=(300, 4)) + 100

    def first_rows(table, n_clusters, random_state):
        return table[:n_clusters].copy()

    found = KMeans(6, init=first_rows, n_init=1, tol=0).fit(X)
    expected = cluster.KMeans(6, init=first_rows, n_init=1, tol=0).fit(X)
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_)
    assert KMeans(6, init=first_rows).partial_fit(X).inertia_ < 1.1 * found.inertia_


def test_the_best_of_a_functions_ten_starts_is_kept():
    X = np.random.default_rng(0).normal(size=(300, 4))
    starts = []

    def random_rows(table, n_clusters, random_state):
        starts.append(table[random_state.randint(len(table), size=n_clusters)])
        return starts[-1]

    found = KMeans(6, init=random_rows, random_state=0).fit(X).inertia_
    inertias = [KMeans(6, init=start).fit(X).inertia_ for start in starts]
    assert (len(set(inertias)), found) == (10, min(inertias))


def test_starts_that_cannot_be_made_are_named():
    with pytest.warns(RuntimeWarning, match="one start and not n_init=5"):
        KMeans(2, init=[[0.0], [1.0]], n_init=5).fit([[0.0], [1.0], [2.0]])
    with pytest.raises(ValueError, match=r"init must have the shape \(2, 1\)"):
        KMeans(2, init=lambda X, k, random_state: X).fit([[0.0], [1.0], [2.0]])


def test_a_function_as_init_cannot_change_the_users_table():
    def shuffled(table, n_clusters, random_state):
        random_state.shuffle(table)
        return table[:n_clusters]

    X = R(0).normal(size=(50, 2))
    model = KMeans(3, init=shuffled, random_state=0).fit(X)
    assert_array_equal(X, R(0).normal(size=(50, 2)))
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("seed", range(5))
def test_iterations_are_counted_as_scikit_learn_counts_them(seed):
    X = R(seed).normal(size=(200, 3))
    settings = {"init": X[:4], "n_init": 1, "tol": 0}
    assert KMeans(4, **settings).fit(X).n_iter_ == cluster.KMeans(4, **settings).fit(X).n_iter_


def test_a_subclass_whose_fit_takes_no_weights_still_labels_and_transforms():
    class Unweighted(KMeans):
        def fit(self, X, y=None):
            return super().fit(X)

    X = [[0.0], [1.0], [10.0]]
    assert len(set(Unweighted(2).fit_predict(X))) == 2
    assert Unweighted(2).fit_transform(X).min(axis=1).tolist() == [0.5, 0.5, 0]
    assert KMeans(2).fit_transform(X, None, [3, 1, 1]).min(axis=1).tolist() == [0.25, 0.75, 0]
