"""Tables as users hold them, and the metadata that comes along."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import Lasso, Ridge
from sklearn.metrics import get_scorer, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skunsup.feature_selection import ForwardSelector, StabilitySelector
from skunsup.feature_selection._task import task

RNG = np.random.default_rng(0)
X = RNG.integers(9, size=(90, 5)).astype(float)
Y = X[:, 1] - 2 * X[:, 3] + RNG.normal(size=90)
GROUPS, WEIGHTS = np.arange(90) // 10, RNG.uniform(0.1, 3, size=90)
CITY = np.array(["Oslo", "Lima", "Pune"])[RNG.integers(3, size=90)]
MIXED = {
    "noise": X[:, 0],
    "age": np.where(np.arange(90) % 9, X[:, 1], np.nan),
    "pet": np.array(["cat", "dog"])[RNG.integers(2, size=90)].tolist(),
    "city": CITY.tolist(),
}
MIXED_Y = X[:, 1] + 9 * (CITY == "Lima")


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


CONTAINERS = {
    "list": np.ndarray.tolist,
    "integers": lambda X: X.astype(np.int8),
    "float32": lambda X: X.astype(np.float32),
    "objects": lambda X: X.astype(object),
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
    "pandas": lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1]),
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "arrow": lambda X: pd.DataFrame(X).astype("float64[pyarrow]"),
    "polars": pl.DataFrame,
}


def by_names():
    numbers, words = ["noise", "age"], ["pet", "city"]
    steps = [("numbers", SimpleImputer(), numbers), ("words", OneHotEncoder(), words)]
    return make_pipeline(ColumnTransformer(steps), Ridge())


def by_positions():
    steps = [("numbers", SimpleImputer(), slice(0, 2)), ("words", OneHotEncoder(), [2, 3])]
    return make_pipeline(ColumnTransformer(steps), Ridge())


def by_dtypes():
    steps = [
        ("numbers", SimpleImputer(), make_column_selector(dtype_include="number")),
        ("words", OneHotEncoder(), make_column_selector(dtype_exclude="number")),
    ]
    return make_pipeline(ColumnTransformer(steps), Ridge())


@pytest.mark.parametrize(
    ("model", "engine"),
    [(Ridge(), "fast"), (Lasso(0.01, tol=1e-5), "refit")],
    ids=["fast", "refit"],
)
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_give_what_an_array_gives(container, model, engine):
    table = CONTAINERS[container](X)
    selector = ForwardSelector(model, n_features_to_select=2, cv=3, engine=engine)
    selector.fit(table, pd.Series(Y))
    assert selector.best_score_ == pytest.approx(
        cross_val_score(model, X[:, [1, 3]], Y, cv=3).mean(), abs=1e-5
    )
    kept = selector.transform(table)
    assert sparse.issparse(kept) == sparse.issparse(table)
    np.testing.assert_array_equal(kept.toarray() if sparse.issparse(kept) else kept, X[:, [1, 3]])


@pytest.mark.parametrize(
    ("library", "pipeline"),
    [(pd, by_names), (pd, by_positions), (pd, by_dtypes), (pl, by_names), (pl, by_positions)],
)
def test_frames_with_strings_and_gaps_reach_the_pipeline(library, pipeline):
    frame = library.DataFrame(MIXED)
    selector = ForwardSelector(pipeline(), n_features_to_select=2, cv=3).fit(frame, MIXED_Y)
    kept = selector.transform(frame)
    assert list(kept.columns) == ["age", "city"]
    assert list(kept.dtypes) == list(frame[["age", "city"]].dtypes)
    expected = cross_val_score(by_dtypes(), pd.DataFrame(MIXED)[["age", "city"]], MIXED_Y, cv=3)
    assert selector.best_score_ == pytest.approx(expected.mean())


def test_polars_output_keeps_dtypes():
    selector = ForwardSelector(by_names(), n_features_to_select=2, cv=2)
    for library in (pd, pl):
        kept = selector.set_output(transform="polars").fit_transform(
            library.DataFrame(MIXED), MIXED_Y
        )
        assert kept.dtypes == [pl.Float64, pl.String]


def test_a_mixed_frame_flows_through_an_outer_pipeline():
    pipeline = make_pipeline(ForwardSelector(by_dtypes(), cv=2), by_dtypes())
    assert cross_validate(pipeline, pd.DataFrame(MIXED), MIXED_Y, cv=2)["test_score"].min() > 0.9


def test_categories_reach_a_model_that_reads_them():
    frame = pd.DataFrame(MIXED).astype({"pet": "category", "city": "category"})
    model = HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=3)
    selector = ForwardSelector(model, n_features_to_select=1, cv=2).fit(frame, MIXED_Y)
    assert selector.transform(frame).dtypes.to_dict() == {"city": frame["city"].dtype}


@pytest.mark.parametrize(
    ("imputer", "engine"), [(SimpleImputer(), "fast"), (KNNImputer(), "refit")]
)
def test_nan_reaches_an_imputer(imputer, engine):
    gappy, model = np.where(np.eye(90, 5), np.nan, X), make_pipeline(imputer, Ridge())
    selector = ForwardSelector(model, n_features_to_select=2).fit(gappy, Y)
    assert selector.engine_ == engine
    np.testing.assert_array_equal(selector.transform(gappy), gappy[:, [1, 3]])
    assert selector.best_score_ == pytest.approx(cross_val_score(model, gappy[:, [1, 3]], Y).mean())


@pytest.mark.parametrize(
    ("table", "y", "message"),
    [
        (pd.DataFrame(MIXED), Y, r"columns \['pet', 'city'\] are not numeric"),
        (pl.DataFrame(MIXED), Y, r"columns \['pet', 'city'\] are not numeric"),
        (np.where(X == 0, np.nan, X), Y, "contains NaN"),
        (X, np.where(Y > 0, np.nan, Y), "y contains NaN"),
        (X, Y[1:], "inconsistent numbers of samples"),
        (X, None, "requires y"),
    ],
)
def test_data_that_the_model_cannot_take_is_refused_by_cause(table, y, message):
    with pytest.raises(ValueError, match=message):
        ForwardSelector(Ridge()).fit(table, y)


def weighted_score(columns, rows=slice(None)):
    table, y, weights, scores = X[rows][:, columns], Y[rows], WEIGHTS[rows], []
    for train, test in GroupKFold(3).split(table, y, GROUPS[rows]):
        model = Ridge().fit(table[train], y[train], sample_weight=weights[train])
        scores.append(r2_score(y[test], model.predict(table[test]), sample_weight=weights[test]))
    return np.mean(scores)


def weighted_ridge(is_routed):
    if not is_routed:
        return Ridge()
    return Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)


@pytest.mark.parametrize("is_routed", [False, True])
@pytest.mark.parametrize("engine", ["fast", "refit"])
@pytest.mark.parametrize("scoring", [None, "r2"])
@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_and_weights(cv, scoring, engine, is_routed):
    with config_context(enable_metadata_routing=is_routed):
        selector = ForwardSelector(
            weighted_ridge(is_routed), n_features_to_select=2, cv=cv, scoring=scoring, engine=engine
        )
        selector.fit(X, Y, groups=GROUPS.tolist(), sample_weight=pd.Series(WEIGHTS))
    assert selector.best_score_ == pytest.approx(weighted_score([1, 3]))


@pytest.mark.parametrize("is_resampled", [False, True])
def test_a_pipeline_routes_groups_and_weights_to_a_selector(is_resampled):
    with config_context(enable_metadata_routing=True):
        model = weighted_ridge(True)
        selector = ForwardSelector(model, n_features_to_select=2, cv=3)
        if is_resampled:
            selector = StabilitySelector(selector, n_resamples=2, random_state=0)
        pipeline = Pipeline([("select", selector), ("model", model)])
        with patch.object(task, "route", wraps=task.route) as route:
            pipeline.fit(X, Y, groups=GROUPS, sample_weight=WEIGHTS)
    assert set(route.call_args.args[3]) == {"groups", "sample_weight"}


@pytest.mark.parametrize("is_routed", [False, True])
def test_groups_and_weights_inside_a_grid(is_routed):
    with config_context(enable_metadata_routing=is_routed):
        model = weighted_ridge(is_routed)
        selector = ForwardSelector(model, n_features_to_select=2, cv=GroupKFold(3))
        grid = GridSearchCV(
            Pipeline([("select", selector), ("model", model)]),
            {"model__alpha": [1, 2]},
            scoring=get_scorer("r2").set_score_request(sample_weight=True) if is_routed else None,
            cv=GroupKFold(2),
            error_score="raise",
        )
        if is_routed:
            grid.fit(X, Y, groups=GROUPS, sample_weight=WEIGHTS)
        else:
            with pytest.raises(ValueError, match="select__groups"):
                grid.fit(X, Y, groups=GROUPS)
            grid.fit(X, Y, groups=GROUPS, select__groups=GROUPS, select__sample_weight=WEIGHTS)
    assert grid.best_estimator_["select"].best_score_ == pytest.approx(weighted_score([1, 3]))


@pytest.mark.parametrize(
    "column",
    [pd.date_range("2020", periods=90, tz="UTC"), pd.period_range("2020", periods=90, freq="D")],
)
def test_a_column_of_dates_is_named(column):
    with pytest.raises(ValueError, match=r"\['when'\] are not numeric"):
        ForwardSelector(Ridge()).fit(pd.DataFrame({"size": X[:, 0], "when": column}), Y)


def test_mixed_column_names_are_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr(Lasso, "fit", lambda *data: pytest.fail("It was fitted."))
    with pytest.raises(TypeError, match="string names"):
        ForwardSelector(Lasso(), engine="refit").fit(
            pd.DataFrame(X, columns=["a", 1, 2, "d", "e"]), Y
        )


def test_fixed_splits_for_other_rows_are_refused():
    with pytest.raises(ValueError, match="fixed splits"):
        ForwardSelector(Ridge(), cv=[np.split(np.arange(100), 2)]).fit(X, Y)
