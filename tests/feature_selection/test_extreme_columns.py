"""On values near the limits of floats, the fast engine ends as refits do."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skunsup.feature_selection import AutoSelector, ForwardSelector, evaluate_selection

pytestmark = pytest.mark.filterwarnings("ignore")

Y = np.arange(40) % 2
X = (np.random.default_rng(0).random((40, 3)) + np.outer(Y, [0.6, 0.3, 0])) / 2
SIZES = [("float64", 1024), ("float64", 520), ("float64", -540), ("float64", -1030)]
FAR_FROM_ONE = [("float64", 200), ("float64", -200), ("float32", 128), ("float32", -100)]


def scores(model, table, engine):
    """By column; None if none can be fitted."""
    try:
        selector = ForwardSelector(model, n_features_to_select=1, cv=2, engine=engine).fit(table, Y)
    # scikit-learn's LDA raises the second.
    except (ValueError, IndexError):
        return None
    return selector.cv_results_["mean_test_score"]


def scaled(part, dtype, exponent):
    table = X.copy()
    table[part] = np.ldexp(table[part], exponent)
    return table.astype(dtype)


@pytest.mark.parametrize(
    ("model", "sizes"),
    [
        (linear_model.LinearRegression(), SIZES + FAR_FROM_ONE),
        (linear_model.Ridge(), SIZES + FAR_FROM_ONE),
        (linear_model.RidgeCV(), SIZES),
        (linear_model.Lasso(0.01), SIZES),
        (linear_model.LogisticRegression(C=1e-9), SIZES),
        (PLSRegression(1), SIZES),
        (GaussianNB(), SIZES + FAR_FROM_ONE),
        (MultinomialNB(), SIZES),
        (LinearDiscriminantAnalysis(), SIZES + FAR_FROM_ONE),
        (KNeighborsClassifier(), SIZES + FAR_FROM_ONE),
        (SVC(), SIZES + FAR_FROM_ONE),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("part", [np.s_[:, 0], np.s_[:]], ids=["column", "table"])
@pytest.mark.sweep(every=3)
def test_the_engines_agree(model, sizes, part):
    for size in sizes:
        table = scaled(part, *size)
        found, expected = scores(model, table, "auto"), scores(model, table.astype(float), "refit")
        assert (found is None) == (expected is None), size
        if found is not None:
            np.testing.assert_allclose(found[0], expected[0], atol=1e-6, err_msg=size)


def test_a_sparse_column_is_handed_over_with_its_cause():
    table = sparse.csr_array(scaled(np.s_[:, 0], "float64", -540))
    selector = ForwardSelector(linear_model.Ridge(), n_features_to_select=1, cv=2).fit(table, Y)
    assert "2 where a column's values are so large or so small" in selector.engine_reason_


def test_trees_score_no_column_that_float32_cannot_hold():
    table = scaled(np.s_[:, 0], "float64", 200)
    for engine in ["fast", "refit"]:
        assert np.isnan(scores(DecisionTreeClassifier(), table, engine)).tolist() == [1, 0, 0]


def test_masked_groups_and_test_targets_are_refused():
    groups = np.ma.masked_equal(np.arange(len(Y)) % 5, 0)
    selector = ForwardSelector(linear_model.Ridge(), cv=2, refit=True)
    for fit in [selector.fit, AutoSelector(linear_model.Ridge(), cv=2).fit]:
        with pytest.raises(ValueError, match="groups contains NaN"):
            fit(X, Y, groups=groups)
    with pytest.raises(ValueError, match="groups contains NaN"):
        evaluate_selection(selector, X, Y, cv=2, params={"groups": groups})
    with pytest.raises(ValueError, match="y contains NaN"):
        selector.fit(X, Y).score(X, np.ma.masked_equal(Y, 0))
