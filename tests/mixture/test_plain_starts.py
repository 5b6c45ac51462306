import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import mixture
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from skunsup.mixture import GaussianMixture

X, LABELS = make_blobs(300, centers=[[0, 0], [8, 0], [0, 8]], random_state=0)
PLAIN = ["k-means++", "random", "random_from_data"]
KINDS = ["full", "tied", "diag", "spherical"]


@pytest.mark.parametrize("init_params", PLAIN)
@pytest.mark.parametrize("n_components", [3, "auto"])
def test_plain_starts_find_clear_clusters_also_with_gaps(init_params, n_components):
    table = X.copy()
    table[::50, 0] = np.nan
    model = GaussianMixture(n_components, init_params=init_params, n_init=5, random_state=0)
    assert adjusted_rand_score(LABELS, model.fit_predict(table)) > 0.95


@pytest.mark.parametrize("init_params", PLAIN)
def test_no_iteration_gives_the_start(init_params):
    model = GaussianMixture(3, init_params=init_params, max_iter=0, random_state=0).fit(X)
    assert (model.n_iter_, model.converged_) == (0, False)
    gaps = np.linalg.norm(model.means_[:, None] - X, axis=2).min(axis=1)
    if init_params == "random":
        assert np.abs(model.means_ - X.mean(axis=0)).max() < 1.5
    else:
        assert gaps.max() < 1e-12


def test_spread_rows_fall_into_different_clusters_more_often_than_random_ones():
    def n_covering(init_params):
        starts = (
            GaussianMixture(3, init_params=init_params, max_iter=0, random_state=seed).fit(X)
            for seed in range(20)
        )
        return sum(len(set(s.predict([[0, 0], [8, 0], [0, 8]]))) == 3 for s in starts)

    assert n_covering("k-means++") == 20 > n_covering("random_from_data")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_each_warm_fit_makes_scikit_learns_step(kind):
    start = GaussianMixture(3, covariance_type=kind, init_params="random", max_iter=0)
    start.set_params(random_state=0).fit(X)
    given = {
        "covariance_type": kind,
        "weights_init": start.weights_,
        "means_init": start.means_,
        "precisions_init": start.precisions_,
    }
    expected = mixture.GaussianMixture(3, max_iter=4, tol=0, reg_covar=0, **given).fit(X)
    start.set_params(warm_start=True, max_iter=1, tol=0)
    for _ in range(4):
        start.fit(X)
    assert start.n_iter_ == 1
    assert_allclose(start.means_, expected.means_)
    assert_allclose(start.covariances_, expected.covariances_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_single_steps_add_up_and_converge_near_the_optimum():
    rows = np.random.default_rng(0).normal(size=(400, 1)) + 3 * (np.arange(400) % 3 == 0)[:, None]
    model = GaussianMixture(2, max_iter=1, warm_start=True, random_state=0).fit(rows).fit(rows)
    assert_allclose(model.means_, GaussianMixture(2, max_iter=2, random_state=0).fit(rows).means_)
    while not model.converged_:
        model.fit(rows)
    best = GaussianMixture(2, tol=1e-12, random_state=0).fit(rows).lower_bound_
    assert 1e-8 < best - model.lower_bound_ < 2 * model.tol


def test_a_warm_start_follows_moved_rows_and_keeps_the_numbers():
    model = GaussianMixture(warm_start=True, random_state=0).fit(X)
    means = model.means_
    assert_allclose(model.fit(X + 0.5).means_, means + 0.5, atol=1e-3)


def test_a_warm_start_of_another_model_is_refused_and_loses_nothing():
    model = GaussianMixture(3, warm_start=True, random_state=0).fit(X)
    labels = model.predict(X)
    with pytest.raises(ValueError, match="expecting 2 features"):
        model.fit(X[:, :1])
    with pytest.raises(ValueError, match="warm_start=False"):
        model.set_params(n_components=2).fit(X)
    assert (model.predict(X) == labels).all()
