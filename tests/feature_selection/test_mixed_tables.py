"""Drawn tables and Pipelines of column-wise steps, against ``cross_val_score``.

The reference never meets skunsup: a recipe writes the Pipeline anew for each subset.
"""

import os
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference_models import exact_logistic
from sklearn import preprocessing as steps
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from skunsup.decomposition import LinearDiscriminantAnalysis as OwnLDA
from skunsup.feature_selection import WrapperSelector

pytestmark = pytest.mark.filterwarnings("ignore")

FOLDS = KFold(2, shuffle=True, random_state=0)
N_ROWS = 150
# Set it higher for a deeper search.
N_SEEDS = int(os.environ.get("SKUNSUP_TEST_SEEDS", 3))
# A deeper search also compares more of each selector's subsets with refits.
N_COMPARED = N_SEEDS


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def draw_table(rng, n_classes):
    """The column "anchor" is in every subset, so that no two rows tie."""

    def words(*shares):
        return rng.choice(list("abcdefg"[: len(shares)]), N_ROWS, p=shares).astype(object)

    columns = {
        "num_plain": rng.gamma(2, size=N_ROWS),
        "num_gaps": np.where(rng.random(N_ROWS) < 0.2, np.nan, rng.gamma(3, size=N_ROWS)),
        "num_constant": np.full(N_ROWS, 2.0),
        "cat_plain": words(0.5, 0.3, 0.2),
        "cat_binary": words(0.5, 0.5),
        "cat_rare": words(0.4, 0.3, 0.2, 0.07, 0.01, 0.01, 0.01),
        "cat_gaps": np.where(rng.random(N_ROWS) < 0.2, np.nan, words(0.4, 0.3, 0.3)),
        "cat_constant": words(1.0),
    }
    columns["num_copy"] = columns["num_plain"]
    columns["cat_copy"] = columns["cat_plain"]
    anchor = rng.normal(size=N_ROWS)
    y = anchor + columns["num_plain"] + (columns["cat_plain"] == "a") + 2 * rng.normal(size=N_ROWS)
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1]), y)
    names = rng.permutation(list(columns))[:8].tolist()
    return pd.DataFrame({"anchor": anchor, **{name: columns[name] for name in names}}), y


def target_encoder(is_classification):
    kind = "auto" if is_classification else "continuous"
    if steps.TargetEncoder().random_state is None:
        return steps.TargetEncoder(target_type=kind, cv=2, random_state=1)
    return steps.TargetEncoder(target_type=kind, cv=KFold(2, shuffle=True, random_state=1))


def draw_for_numbers(rng, may_be_sparse):
    imputer = SimpleImputer(
        strategy=pick(rng, "mean", "median", "most_frequent", "constant"),
        add_indicator=pick(rng, False, True),
    )
    encode = pick(rng, "ordinal", "onehot" if may_be_sparse else "onehot-dense")
    transformer = pick(
        rng,
        "passthrough",
        steps.StandardScaler(),
        steps.MinMaxScaler(),
        steps.MaxAbsScaler(),
        steps.RobustScaler(),
        steps.PowerTransformer(),
        steps.QuantileTransformer(n_quantiles=20, subsample=50, random_state=0),
        steps.KBinsDiscretizer(3, encode=encode, strategy=pick(rng, "uniform", "quantile")),
        steps.SplineTransformer(3, 2, include_bias=pick(rng, False, True)),
        steps.FunctionTransformer(np.log1p),
    )
    return make_pipeline(imputer, transformer)


def draw_for_words(rng, may_be_sparse, is_classification):
    one_hot = steps.OneHotEncoder(
        drop=pick(rng, None, None, "first", "if_binary"),
        min_frequency=pick(rng, None, None, 12),
        handle_unknown=pick(rng, "ignore", "infrequent_if_exist", "error"),
        sparse_output=may_be_sparse,
    )
    ordinal = steps.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    )
    encoder = pick(rng, one_hot, one_hot, one_hot, ordinal, target_encoder(is_classification))
    imputer = SimpleImputer(strategy=pick(rng, "most_frequent", "constant"))
    return pick(rng, encoder, make_pipeline(imputer, encoder))


class Recipe(NamedTuple):
    for_numbers: object
    for_words: object
    chooses_by: str
    has_remainder: bool
    weights: dict | None
    last_step: object
    is_nested: bool
    output: str
    model: object

    def pipeline(self, names):
        def listed(prefix):
            own = [name for name in names if name.startswith(prefix)]
            if self.chooses_by == "position":
                return [names.index(name) for name in own]
            if self.chooses_by == "mask":
                return [name in own for name in names]
            if self.chooses_by == "pattern":
                return make_column_selector(f"^{prefix}")
            if self.chooses_by == "dtype" and prefix == "cat":
                return make_column_selector(dtype_exclude="number")
            return own

        branches = [("words", self.for_words, listed("cat"))]
        branches += [("anchor", "passthrough", ["anchor"])]
        if not self.has_remainder:
            branches += [("numbers", self.for_numbers, listed("num"))]
        splitter = ColumnTransformer(
            branches,
            remainder=self.for_numbers if self.has_remainder else "drop",
            transformer_weights=self.weights,
            sparse_threshold=0.6,
        )
        before = [splitter, self.last_step]
        before = [make_pipeline(*before)] if self.is_nested else before
        return clone(make_pipeline(*before, self.model)).set_output(transform=self.output)


def draw_recipe(rng, model, may_be_sparse):
    may_be_sparse = may_be_sparse and pick(rng, False, True)
    return Recipe(
        draw_for_numbers(rng, may_be_sparse),
        draw_for_words(rng, may_be_sparse, is_classifier(model)),
        chooses_by=pick(rng, "name", "position", "mask", "pattern", "dtype"),
        has_remainder=pick(rng, False, True),
        weights=pick(rng, None, {"words": 0.5, "anchor": 2.0}),
        last_step=pick(rng, "passthrough", "passthrough", steps.MaxAbsScaler()),
        is_nested=pick(rng, False, True),
        output="default" if may_be_sparse else pick(rng, "default", "pandas"),
        model=model,
    )


def cross_validated(pipeline, table, y, scoring):
    try:
        return cross_val_score(pipeline, table, y, cv=FOLDS, scoring=scoring)
    except ValueError:
        # It raises when every fit fails.
        return np.full(FOLDS.n_splits, np.nan)


def compare(recipe, table, y, scoring, engine, rng, tolerance):
    """Returns how many fits the searches needed, and how many of them were real ones."""
    names = list(table.columns)
    n_fits = n_refits = 0
    for search, size in [("forward", 4), ("backward", 5), ("genetic", (2, 8))]:
        selector = WrapperSelector(
            recipe.pipeline(names),
            search,
            n_features_to_select=size,
            fixed_features=["anchor"],
            feature_groups=pick(rng, None, [names[1:3]]),
            max_evaluations=12 if search == "genetic" else None,
            scoring=scoring,
            cv=FOLDS,
            random_state=0,
        )
        try:
            results = pd.DataFrame(selector.fit(table, y).cv_results_)
        except ValueError as error:
            # Backward search cannot leave two columns that each fail.
            assert "unknown categories" in str(error)  # noqa: PT017
            continue
        assert selector.engine_ == engine, selector.engine_reason_
        n_fits += len(results) * FOLDS.n_splits
        n_refits += selector.n_refits_
        for row in results.sample(min(len(results), N_COMPARED), random_state=rng).itertuples():
            own = [names[position] for position in row.features]
            expected = cross_validated(recipe.pipeline(own), table[own], y, scoring)
            found = [row.split0_test_score, row.split1_test_score]
            assert_allclose(found, expected, rtol=tolerance, atol=tolerance, err_msg=str(own))
    return n_fits, n_refits


def ridge(kind):
    """On sparse input it iterates, and its converged optimum is the reference."""
    return kind(tol=1e-13, max_iter=10_000)


LOGISTIC = exact_logistic(tol=1e-12)


@pytest.mark.parametrize("seed", range(N_SEEDS))
@pytest.mark.parametrize(
    ("model", "n_classes", "scoring", "may_be_sparse"),
    [
        (ridge(Ridge), 0, None, True),
        (LinearRegression(), 0, "neg_mean_absolute_error", False),
        (ridge(RidgeClassifier), 3, "f1_macro", True),
        (LOGISTIC, 2, "average_precision", True),
        (LOGISTIC, 3, "neg_log_loss", True),
        (GaussianNB(var_smoothing=1e-3), 3, "neg_log_loss", False),
        (LinearDiscriminantAnalysis(), 3, "neg_log_loss", False),
        (OwnLDA(), 2, "neg_brier_score", False),
        (KNeighborsRegressor(weights="distance"), 0, None, False),
        (KNeighborsClassifier(p=1), 2, "matthews_corrcoef", True),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else None,
)
@pytest.mark.sweep(every=3)
def test_fast_scores_equal_cross_validation(model, n_classes, scoring, may_be_sparse, seed):
    rng = np.random.default_rng([seed, n_classes, len(type(model).__name__)])
    recipe = draw_recipe(rng, model, may_be_sparse)
    table, y = draw_table(rng, n_classes)
    if isinstance(model, LinearDiscriminantAnalysis | OwnLDA):
        # LDA scales up the rounding error of a constant that is not whole, which takes a refit.
        table = table.drop(columns=["num_constant", "cat_constant"], errors="ignore")
        table = table.assign(num_other=rng.random(N_ROWS), num_last=rng.random(N_ROWS))
    n_fits, n_refits = compare(recipe, table, y, scoring, "fast", rng, tolerance=1e-7)
    # An engine that declined everything would pass any comparison.
    assert n_fits > 0
    assert n_refits == 0


@pytest.mark.parametrize("seed", range(N_SEEDS))
@pytest.mark.sweep(every=3)
def test_a_forest_gets_the_very_columns_of_a_refit(seed):
    rng = np.random.default_rng(seed)
    recipe = draw_recipe(rng, ExtraTreesRegressor(2, random_state=0), may_be_sparse=True)
    n_fits, _ = compare(recipe, *draw_table(rng, 0), None, "refit", rng, tolerance=1e-12)
    assert n_fits > 0
