import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_iris

from skunsup.mixture import GaussianMixture, MixtureModel

FAMILIES = {"flag": "bernoulli", "count": "poisson", "wait": "exponential"}


def table(n=3000):
    rng = np.random.default_rng(0)
    z = rng.random(n) < 0.3
    columns = {
        "size": rng.normal(3 * z, 1 + z),
        "flag": rng.random(n) < 0.2 + 0.6 * z,
        "count": rng.poisson(2 + 3 * z),
        "wait": rng.exponential(1 + 4 * z),
        "colour": np.where(rng.random(n) < 0.1 + 0.8 * z, "red", "blue"),
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_the_generating_parameters_are_found_and_sampled(missing):
    X = table().convert_dtypes()
    X = X.mask(np.random.default_rng(1).random(X.shape) < missing)
    model = MixtureModel(families=FAMILIES, random_state=0).fit(X)
    drawn = pd.DataFrame(model.sample(5000)[0], columns=X.columns)
    for fitted in [model, MixtureModel(2, families=FAMILIES, random_state=0).fit(drawn)]:
        found = np.hstack([fitted.weights_[:, None], *fitted.parameters_])[
            fitted.weights_.argsort()
        ]
        expected = [[0.3, 3, 2, 0.8, 5, 5, 0.1, 0.9], [0.7, 0, 1, 0.2, 2, 1, 0.9, 0.1]]
        assert_allclose(found, expected, rtol=0.08, atol=0.05)
        assert np.diff(fitted.lower_bounds_).min() > -1e-9


def test_the_density_is_scipys():
    X = table(200)
    model = MixtureModel(1, families=FAMILIES).fit(X)
    expected = (
        stats.norm(X["size"].mean(), X["size"].std(ddof=0)).logpdf(X["size"])
        + stats.bernoulli(X["flag"].mean()).logpmf(X["flag"])
        + stats.poisson(X["count"].mean()).logpmf(X["count"])
        + stats.expon(scale=X["wait"].mean()).logpdf(X["wait"])
    )
    assert_allclose(model.score_samples(X.assign(colour=None)), expected)
    assert_allclose(model.score_samples(X.assign(colour="unseen")), expected + np.log(1e-10))
    colour = stats.entropy(X["colour"].value_counts())
    assert model.aic(X) == pytest.approx(2 * 6 - 2 * expected.sum() + 400 * colour)


def test_gaussian_columns_are_a_diagonal_mixture():
    X = load_iris().data
    diagonal = GaussianMixture(2, covariance_type="diag", random_state=0).fit(X)
    assert MixtureModel(2, random_state=0).fit(X).bic(X) == pytest.approx(diagonal.bic(X))


@pytest.mark.parametrize(
    ("families", "message"),
    [
        ({"size": "poisson"}, "'size' is Poisson, which takes whole"),
        ({"count": "bernoulli"}, "0 and 1"),
        ({"size": "exponential"}, "from 0"),
        ("gaussian", "'colour' is Gaussian, but holds labels"),
        ({"absent": "poisson"}, "absent"),
        (["gaussian"], "1 entries for 5"),
        ("gamma", "gamma"),
    ],
)
def test_bad_input_is_named(families, message):
    with pytest.raises(ValueError, match=message):
        MixtureModel(2, families=families).fit(table(50))


def test_infinity_is_no_label():
    with pytest.raises(ValueError, match="infinity"):
        MixtureModel(1).fit([[0.0], [1.0], [np.inf]] * 10)


def test_the_unit_of_a_date_does_not_matter():
    days = pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta(np.r_[:40, 400:440], "D")})
    model = MixtureModel(2, random_state=0).fit(days.astype("datetime64[s]"))
    assert model.predict(days.astype("datetime64[ns]")).tolist() == model.labels_.tolist()
    assert np.bincount(model.labels_).tolist() == [40, 40]


def test_weights_choose_the_families_that_repeats_would():
    X, counts = np.array([[1.0], [2], [3], [4.5]]), [9, 9, 9, 0]
    weighted = MixtureModel(1).fit(X, sample_weight=counts)
    assert weighted.categories_[0].tolist() == [1, 2, 3]
    assert_allclose(weighted.parameters_, MixtureModel(1).fit(X.repeat(counts, 0)).parameters_)


def test_a_float32_copy_has_the_same_labels():
    X = np.tile([[0.1], [0.7]], (20, 1))
    assert MixtureModel(1).fit(X).score(X.astype("float32")) == pytest.approx(np.log(0.5))


def test_identifiers_are_pointed_out():
    with pytest.warns(UserWarning, match="'row' has a label for nearly every row"):
        MixtureModel(1).fit(table(60).assign(row=np.arange(60).astype(str)))
