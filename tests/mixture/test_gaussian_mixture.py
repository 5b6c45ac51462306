import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import mixture
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from skunsup.mixture import GaussianMixture

R = np.random.default_rng
each_kind = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])


def blobs(spread=1.0, n=600):
    centres = [[0, 0, 0], [9, 0, 4], [0, 9, 8]]
    return make_blobs(n, centers=centres, cluster_std=spread, random_state=0)


@each_kind
def test_the_optimum_is_scikit_learns(kind):
    X = blobs(3)[0] @ [[1, 0.3, 0], [0, 1, 0], [0, 0, 2]]
    ours = GaussianMixture(3, covariance_type=kind, tol=1e-11, random_state=0).fit(X)
    start = {
        "means_init": ours.means_ + 0.3,
        "weights_init": ours.weights_,
        "precisions_init": ours.precisions_,
    }
    options = {"covariance_type": kind, "tol": 1e-12, "reg_covar": 0, "max_iter": 9999, **start}
    theirs = mixture.GaussianMixture(3, **options).fit(X)
    for model in [ours, GaussianMixture(3, **options).fit(X)]:
        for name in ["weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"]:
            assert_allclose(getattr(model, name), getattr(theirs, name), atol=2e-3, err_msg=name)
    for method in ["predict_proba", "score_samples", "bic", "aic"]:
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-3)
    assert ours.lower_bound_ == pytest.approx(ours.score(X))


@each_kind
@pytest.mark.parametrize("seed", range(3))
def test_the_likelihood_never_falls(kind, seed):
    X = R(seed).exponential(size=(150, 3)).round(1)
    X[R(0).random(X.shape) < 0.1] = np.nan
    history = GaussianMixture(5, covariance_type=kind, random_state=seed).fit(X).lower_bounds_
    assert np.diff(history).min() > -1e-9


@each_kind
@pytest.mark.parametrize("unit", [1e-3, 1e6])
def test_auto_finds_the_blobs_in_any_unit(kind, unit):
    X, y = blobs()
    labels = GaussianMixture(covariance_type=kind, random_state=0).fit_predict(X * unit)
    assert adjusted_rand_score(labels, y) == 1


def test_overlapping_components_reach_the_optimum():
    rng = R(0)
    X = np.r_[rng.normal(size=1400), rng.normal(2, 0.6, 600)][:, None]
    model = GaussianMixture(2, random_state=0).fit(X)
    assert sorted(model.weights_.round(2)) == [0.29, 0.71]
    assert round(model.score(X) * 2000, 1) == -3267.6
    with pytest.warns(ConvergenceWarning):
        assert not model.set_params(max_iter=5).fit(X).converged_


@each_kind
def test_float32_far_from_the_origin(kind):
    X = np.array([[10000], [10001]], "float32")
    assert_allclose(GaussianMixture(1, covariance_type=kind).fit(X).covariances_, 0.25)


def test_missing_values_give_andersons_closed_form():
    X = R(0).normal(size=(400, 2)) @ [[1, 2], [0, 1]]
    X[X[:, 0] > 0.3, 1] = np.nan
    model, whole = GaussianMixture(1, tol=1e-12).fit(X), X[X[:, 0] <= 0.3]
    slope, intercept = np.polyfit(*whole.T, 1)
    mean, variance = X[:, 0].mean(), X[:, 0].var()
    last = np.var(whole @ [-slope, 1]) + slope**2 * variance
    assert_allclose(model.means_[0], [mean, intercept + slope * mean], atol=1e-5)
    assert_allclose(model.covariances_[0].ravel(), [variance, *[slope * variance] * 2, last], 1e-4)


def test_the_density_with_gaps_is_the_marginal():
    model = GaussianMixture(3, random_state=0).fit(blobs(3)[0] @ np.tri(3))
    parts = zip(model.weights_, model.means_[:, 1], model.covariances_[:, 1, 1], strict=True)
    density = sum(w * stats.norm.pdf(2, mean, np.sqrt(variance)) for w, mean, variance in parts)
    scores = model.score_samples([[np.nan, 2, np.nan], [np.nan] * 3])
    assert_allclose(scores, [np.log(density), 0], atol=1e-10)


@each_kind
def test_samples_follow_the_model(kind):
    model = GaussianMixture(1, covariance_type=kind, random_state=0).fit(blobs()[0])
    again = GaussianMixture(1, covariance_type=kind).fit(model.sample(40_000)[0])
    assert_allclose(again.covariances_, model.covariances_, atol=0.5)


@pytest.mark.parametrize("k", [4, "auto"])
@pytest.mark.parametrize("distance", [1e4, 1e12])
def test_a_far_outlier_takes_a_component_of_its_own(k, distance):
    X, y = blobs()
    X[0], y[0] = distance, 3
    assert adjusted_rand_score(GaussianMixture(k, random_state=0).fit_predict(X), y) == 1


def test_distant_clusters_keep_their_own_variances():
    X = R(0).normal(size=(1000, 1)) + 1e8 * (np.arange(1000)[:, None] % 2)
    assert_allclose(GaussianMixture(2, random_state=0).fit(X).covariances_, 1, atol=0.15)


def test_too_few_distinct_rows_only_warns():
    with pytest.warns(ConvergenceWarning, match="distinct"):
        model = GaussianMixture(3, random_state=0).fit([[0, 0], [0, 0], [1, 2], [1, 2]])
    assert np.isfinite(model.score([[0, 1]]))


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="Sparse"):
        GaussianMixture().fit(sparse.eye(3))
    with pytest.raises(ValueError, match=r"\[1\] hold only NaN"):
        GaussianMixture().fit([[0, np.nan], [1, np.nan]])
    with pytest.raises(ValueError, match="overflow"):
        GaussianMixture().fit([[np.nan], [1e200], [0]])


@pytest.mark.parametrize("seed", range(4))
def test_no_component_closes_in_on_the_tied_values_of_iris(seed):
    X, y = load_iris(return_X_y=True)
    model = GaussianMixture(3, random_state=seed).fit(X)
    assert len(X) * model.lower_bound_ == pytest.approx(-180.19, abs=0.01)
    assert adjusted_rand_score(y, model.labels_) > 0.9


def test_rarely_used_columns_do_not_rule_the_start():
    X, y = load_digits(n_class=5, return_X_y=True)
    model = GaussianMixture(5, covariance_type="tied", random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) > 0.75


@pytest.mark.exhaustive
def test_the_choice_of_a_size_crosses_a_plateau():
    # About thirteen long components fit this grid better than the next dozen sizes do.
    X = np.repeat(np.argwhere(np.ones((6, 6))), 50, axis=0) + R(0).normal(0, 0.1, (1800, 2))
    assert GaussianMixture(random_state=0).fit(X).n_components_ == 36


def test_shares_as_weights_give_the_criteria_of_the_rows():
    X = blobs()[0]
    model, shares = GaussianMixture(3, random_state=0).fit(X), np.full(len(X), 1 / len(X))
    assert_allclose([model.bic(X, shares), model.aic(X, shares)], [model.bic(X), model.aic(X)])
