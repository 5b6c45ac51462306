"""Values near the limits of floats, masks and odd frames give a right answer or name the cause.

Estimators and functions are found without being listed. An overflow that NumPy warns of fails.
"""

import inspect
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from public_estimators import (
    ESTIMATORS,
    KEEPS_UNITS,
    NEEDS_UNITS,
    READERS,
    RESCALES,
    assert_masked_values_are_missing,
    data,
    outcome,
    wraps_a_model,
)
from public_functions import FUNCTIONS, call
from scipy import sparse
from sklearn.base import clone, is_clusterer
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from skunsup import information
from skunsup._numerics.codes import joint_codes
from skunsup.cluster import KMeans
from skunsup.decomposition import ICA, PCA, PLS, KernelPCA, LinearDiscriminantAnalysis
from skunsup.feature_selection import FilterSelector, RelevanceSelector
from skunsup.mixture import GaussianMixture

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N_ROWS = 60
NAMES_THE_CAUSE = re.compile("overflow|underflow|weights count rows")
# The largest value, one whose square overflows, the same at the small end, and a subnormal one.
# They are powers of two, so that scaling by them rounds only the last.
EXPONENTS = {"float32": [128, 70, -70, -124, -130], "float64": [1024, 460, -460, -600, -1030]}
SIZES = [(dtype, exponent) for dtype in EXPONENTS for exponent in EXPONENTS[dtype]]

# Settings that lead to other arithmetic than the defaults do.
VARIANTS = [FilterSelector(name) for name in ["variance", "entropy", "independence"]]
VARIANTS += [
    GaussianMixture(3, covariance_type="diag", random_state=0),
    ICA(random_state=0),
    KernelPCA(2, eigen_solver="nystroem", random_state=0),
    LinearDiscriminantAnalysis(shrinkage="auto"),
    PCA(2),
    PCA(2, svd_solver="arpack"),
    PLS(scale=False),
]
MEASURES = [name for name in FUNCTIONS if hasattr(information, name)]


def shortened(estimator):
    """Rounding grows with each step of a descent, and a few steps meet all of its arithmetic."""
    if hasattr(estimator, "max_components"):
        return clone(estimator).set_params(n_components=3, max_iter=10)
    is_descent = type(estimator).__name__ in {"Autoencoder", "DenoisingAutoencoder", "TSNE"}
    return clone(estimator).set_params(max_iter=3) if is_descent else estimator


def each(estimators):
    short = [shortened(estimator) for estimator in estimators]
    return pytest.mark.parametrize("estimator", short, ids=lambda e: type(e).__name__)


# A wrapper hands the values to a model of the user's, whose arithmetic and messages are its own.
WRAPPERS = [e for e in ESTIMATORS if wraps_a_model(e)]
OWN = [e for e in ESTIMATORS if not wraps_a_model(e)] + [RelevanceSelector(random_state=0)]


def unit_data():
    """Each column lies within (-1, 1), and reaches far towards both ends."""
    X, y = data(N_ROWS)
    X -= X.mean(axis=0)
    return 0.99 * X / abs(X).max(axis=0), y


def scaled(X, part, dtype, exponent):
    X = X.copy()
    X[part] = np.ldexp(X[part], exponent)
    return X.astype(dtype)


PARTS = {"cell": np.s_[5, 0], "rows": np.s_[::3, 0], "column": np.s_[:, 0], "table": np.s_[:]}


def unless_refused(work, *arguments, **options):
    """The result, or None after a message that names the cause."""
    try:
        return work(*arguments, **options)
    except ValueError as error:
        if NAMES_THE_CAUSE.search(str(error)):
            return None
        raise


def assert_finite_answers(fitted, X):
    for name, value in vars(fitted).items():
        if isinstance(value, np.ndarray) and value.dtype.kind == "f":
            assert np.isfinite(value).all(), name
    for name in ["transform", "predict", "predict_proba", "score_samples"]:
        answer = unless_refused(getattr(fitted, name), X) if hasattr(fitted, name) else None
        assert answer is None or np.isfinite(answer).all(), name


def assert_same(estimator, found, expected):
    if is_clusterer(estimator):
        found, expected = (labels == labels[:, None] for labels in (found, expected))
    # A subnormal float32 keeps about five digits here.
    np.testing.assert_allclose(found, expected, atol=1e-2)


@each(OWN + VARIANTS)
@pytest.mark.parametrize("part", PARTS.values(), ids=PARTS)
def test_a_fit_on_extreme_values_is_finite_or_refused(estimator, part):
    X, y = unit_data()
    for size in SIZES:
        extreme = scaled(X, part, *size)
        fitted = unless_refused(clone(estimator).fit, extreme, y)
        # Sums over float32 values fit in float64, so there is no cause to refuse any.
        assert fitted is not None or extreme.dtype == "float64", size
        if fitted is not None:
            assert_finite_answers(fitted, extreme)


@each([e for e in OWN + VARIANTS if not get_tags(e).input_tags.string])
def test_extreme_new_rows_get_finite_answers_or_are_refused(estimator):
    X, y = unit_data()
    fitted = clone(estimator).fit(X, y)
    for size in SIZES:
        assert_finite_answers(fitted, scaled(X, PARTS["table"], *size))


@each([e for e in OWN if is_clusterer(e)])
def test_a_row_that_is_endlessly_far_gets_no_nan(estimator):
    X, _ = unit_data()
    assert_finite_answers(clone(estimator).fit(X * 1e-130), X * 1e130)


@each([e for e in OWN + VARIANTS if type(e).__name__ not in NEEDS_UNITS])
def test_extreme_units_change_nothing(estimator):
    X, y = unit_data()
    keeps_units = type(estimator).__name__ in KEEPS_UNITS
    expected = outcome(estimator, X, y)
    for dtype, exponent in SIZES:
        found = unless_refused(outcome, estimator, scaled(X, PARTS["table"], dtype, exponent), y)
        if found is not None:
            found = np.ldexp(found.astype(float), -exponent) if keeps_units else found
            assert_same(estimator, found, expected)


# The auto-encoders share one scale by default.
@each([e for e in OWN if type(e).__name__ in RESCALES and not hasattr(e, "scaling")])
def test_a_column_in_extreme_units_is_not_lost(estimator):
    X, y = unit_data()
    if isinstance(estimator, ICA):
        # With fewer components than columns, the units decide which are dropped.
        estimator = clone(estimator).set_params(n_components=None)
    expected = outcome(estimator, X, y)
    for size in SIZES:
        found = unless_refused(outcome, estimator, scaled(X, PARTS["column"], *size), y)
        if isinstance(estimator, ICA) and found is not None:
            # So do they the order and the signs of the sources.
            assert_same(estimator, np.sort(abs(found)), np.sort(abs(expected)))
        elif found is not None:
            assert_same(estimator, found, expected)


@each([e for e in OWN + VARIANTS if get_tags(e).input_tags.sparse])
def test_extreme_sparse_values_are_read_like_dense_ones(estimator):
    X, y = unit_data()
    for size in SIZES[:: len(SIZES) // 2]:
        extreme = sparse.csr_array(scaled(X, PARTS["column"], *size))
        fitted = unless_refused(clone(estimator).fit, extreme, y)
        if fitted is not None and hasattr(fitted, "get_support"):
            expected = outcome(estimator, extreme.toarray(), y)
            np.testing.assert_array_equal(fitted.get_support(), expected)
        elif fitted is not None:
            assert_finite_answers(fitted, extreme)


@each(WRAPPERS)
@pytest.mark.filterwarnings("ignore")
def test_a_wrapper_on_extreme_values_ends_with_an_answer_or_an_error(estimator):
    X, y = unit_data()
    for part, *size in [("cell", "float64", 1024), ("table", "float32", -130)]:
        try:
            answer = outcome(estimator, scaled(X, PARTS[part], *size), y)
        except ValueError:
            continue
        assert not np.isnan(answer).any() or hasattr(estimator, "param_space")


@each([e for e in READERS if get_tags(e).target_tags.required and not hasattr(e, "priors")])
@pytest.mark.parametrize("exponent", [1024, -1030])
def test_an_extreme_target_changes_no_choice_or_is_refused(estimator, exponent):
    X, _ = unit_data()
    y = X[:, 0]
    found = unless_refused(outcome, estimator, X, np.ldexp(y, exponent))
    if found is not None:
        assert_same(estimator, found, outcome(estimator, X, y))


@each([e for e in OWN + VARIANTS if has_fit_parameter(e, "sample_weight")])
def test_extreme_weights_give_finite_answers_or_are_refused(estimator):
    X, y = unit_data()
    for exponent in EXPONENTS["float64"]:
        for part in [np.s_[5], np.s_[::3], np.s_[:]]:
            weights = scaled(abs(X[:, 2]), part, "float64", exponent)
            fitted = unless_refused(clone(estimator).fit, X, y, sample_weight=weights)
            if fitted is not None:
                assert_finite_answers(fitted, X)


def test_results_too_large_for_float32_come_as_float64():
    X = np.array([[-3e38], [3e38]], "float32")
    distances = KMeans(2, random_state=0).fit(X).transform(X)
    np.testing.assert_allclose(np.sort(distances), [[0, 6e38]] * 2, rtol=1e-6)


@pytest.mark.parametrize("name", MEASURES)
def test_a_measure_of_extreme_values_is_finite_or_refused(name):
    X, y = unit_data()
    for part in PARTS.values():
        for size in SIZES:
            found = unless_refused(call, name, scaled(X, part, *size), y)
            assert found is None or np.isfinite(found).all(), size


@pytest.mark.parametrize("name", [name for name in MEASURES if "entropy" not in name])
def test_information_does_not_depend_on_extreme_units(name):
    X, y = unit_data()
    for size in SIZES:
        found = unless_refused(call, name, scaled(X, PARTS["column"], *size), y)
        assert found is not None or name == "kl_divergence"
        if found is not None:
            np.testing.assert_allclose(found, call(name, X, y), atol=1e-2)


def test_one_far_cell_does_not_hide_what_a_column_tells():
    y = np.arange(200) % 2
    X = (y + np.random.default_rng(0).random(200) / 2)[:, None]
    X[100] = 1e300
    assert information.mutual_info_classif(X, y) == pytest.approx(np.log(2), abs=0.05)


@pytest.mark.parametrize(
    "name", [n for n in MEASURES if "sample_weight" in inspect.signature(FUNCTIONS[n]).parameters]
)
def test_a_measure_under_extreme_weights_is_finite_or_refused(name):
    X, y = unit_data()
    for exponent in EXPONENTS["float64"]:
        for part in [np.s_[5], np.s_[::3], np.s_[:]]:
            weights = scaled(abs(X[:, 2]), part, "float64", exponent)
            found = unless_refused(call, name, X, y, sample_weight=weights)
            assert found is None or np.isfinite(found)
    with pytest.raises(ValueError, match="sample_weight contains NaN, as masked"):
        call(name, X, y, sample_weight=np.ma.masked_equal(y + 1, 1))


def test_joint_codes_of_32_bits_do_not_wrap_around():
    # In 32 bits, 65,536 times 65,536 is zero.
    first, second = np.array([[0, 2**16, 0], [0, 0, 2**16 - 1]], "int32")
    assert joint_codes(first, second).tolist() == [0, 2, 1]


@each([e for e in READERS if get_tags(e).target_tags.required])
def test_a_masked_target_is_refused(estimator):
    X, y = data(N_ROWS)
    with pytest.raises(ValueError, match="y contains NaN"):
        clone(estimator).fit(X, np.ma.masked_array(y, np.arange(N_ROWS) == 7))
    nothing_hidden = np.ma.masked_array(y)
    np.testing.assert_array_equal(outcome(estimator, X, nothing_hidden), outcome(estimator, X, y))


@each([LinearDiscriminantAnalysis(), PLS()])
def test_a_masked_target_is_not_scored(estimator):
    X, y = data(N_ROWS)
    with pytest.raises(ValueError, match="y contains NaN"):
        clone(estimator).fit(X, y).score(X, np.ma.masked_equal(y, 0))


@each([e for e in READERS if has_fit_parameter(e, "sample_weight") or hasattr(e, "engine")])
def test_masked_weights_are_refused(estimator):
    X, y = data(N_ROWS)
    with pytest.raises(ValueError, match="sample_weight contains NaN"):
        clone(estimator).fit(X, y, sample_weight=np.ma.masked_equal(y + 1.0, 1))


@pytest.mark.parametrize("name", MEASURES)
def test_a_measure_takes_a_masked_value_for_a_missing_one(name):
    X, y = data(N_ROWS)
    assert_masked_values_are_missing(lambda table: call(name, table, y), X)


@each(READERS)
@pytest.mark.parametrize("fill", [0, np.nan])
@pytest.mark.parametrize("n_sparse", [2, 6])
@pytest.mark.sweep
def test_sparse_columns_of_pandas_are_read(estimator, n_sparse, fill):
    X, y = data(N_ROWS)
    X[::4, 1:] = 0
    if "refit" in estimator.get_params():
        # The last fit gets the frame as it is, and scikit-learn takes only a fill value of zero.
        estimator = clone(estimator).set_params(refit=False)
    frame = pd.DataFrame(X).astype(dict.fromkeys(range(n_sparse), pd.SparseDtype(float, fill)))
    stays_sparse = n_sparse == X.shape[1] and fill == 0 and type(estimator).__name__ == "TSNE"
    expected = outcome(estimator, sparse.csr_array(X) if stays_sparse else X, y)
    assert_same(estimator, outcome(estimator, frame, y), expected)


@each(READERS)
def test_a_lazy_frame_is_told_to_be_collected(estimator):
    X, y = data(N_ROWS)
    frame = pl.DataFrame(X)
    with pytest.raises(TypeError, match=r"X\.collect\(\)"):
        clone(estimator).fit(frame.lazy(), y)
    fitted = clone(estimator).fit(frame, y)
    with pytest.raises(TypeError, match=r"X\.collect\(\)"):
        getattr(fitted, "transform" if hasattr(fitted, "transform") else "predict")(frame.lazy())


def test_a_measure_tells_a_lazy_frame_to_be_collected():
    with pytest.raises(TypeError, match=r"x\.collect\(\)"):
        information.entropy(pl.LazyFrame({"a": [1, 2]}))
