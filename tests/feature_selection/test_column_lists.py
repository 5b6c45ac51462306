"""Estimators whose parameters list columns, against the same model written for one subset."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import KNNImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skunsup.feature_selection import ForwardSelector

RNG = np.random.default_rng(0)
X = RNG.integers(5, size=(150, 4)).astype(float)
Y = 3 * X[:, 1] + 3 * X[:, 3] + 3 * (X[:, 3] % 2) + RNG.normal(size=150)
FRAME = pd.DataFrame(X, columns=list("abcd"))


def boosted(**lists):
    return HistGradientBoostingRegressor(max_iter=5, learning_rate=0.5, min_samples_leaf=5, **lists)


def scaling(listed):
    return make_column_transformer((StandardScaler(), listed), remainder="passthrough")


def ridge_after(*steps):
    return make_pipeline(*steps, Ridge())


@pytest.mark.parametrize(
    ("table", "model", "on_subset"),
    [
        (X, boosted(categorical_features=[0, 3]), boosted(categorical_features=[1])),
        (X, boosted(categorical_features=[True, False, False, False]), boosted()),
        (FRAME, boosted(categorical_features=["a", "d"]), boosted(categorical_features=[1])),
        (X, boosted(monotonic_cst=[-1, 1, -1, 0]), boosted(monotonic_cst=[1, 0])),
        (FRAME, boosted(monotonic_cst={"a": 1, "b": 1}), boosted(monotonic_cst=[1, 0])),
        (X, boosted(interaction_cst=[{0, 1}, {2}, {3}]), boosted(interaction_cst=[{0}, {1}])),
        (X, ridge_after(KNNImputer(), scaling([0, 3])), ridge_after(scaling([1]))),
        (X, ridge_after(PCA(), scaling([0])), ridge_after(PCA(), scaling([0]))),
        (
            pd.DataFrame(X),
            ridge_after(scaling(make_column_selector())),
            ridge_after(scaling([0, 1])),
        ),
        (
            FRAME,
            ridge_after(make_column_transformer((scaling(["a", "d"]), list("abcd")))),
            ridge_after(scaling([1])),
        ),
        (
            FRAME,
            ridge_after(scaling(["a"]), scaling(["remainder__c", "remainder__d"])).set_output(
                transform="pandas"
            ),
            ridge_after(scaling([1])),
        ),
    ],
)
def test_lists_follow_the_subset(table, model, on_subset):
    selector = ForwardSelector(model, n_features_to_select=2, cv=2).fit(table, Y)
    assert selector.get_support(indices=True).tolist() == [1, 3]
    expected = cross_val_score(on_subset, X[:, [1, 3]], Y, cv=2).mean()
    assert selector.best_score_ == pytest.approx(expected)


def test_positions_behind_a_step_that_moves_columns_are_refused():
    model = make_pipeline(scaling([2]), boosted(categorical_features=[1]))
    with pytest.raises(ValueError, match="by position behind a step"):
        ForwardSelector(model).fit(X, Y)
