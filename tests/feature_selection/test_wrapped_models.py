"""Real boosters, samplers and feature-engine, against the same model written for one subset."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from feature_engine import creation, encoding, imputation, outliers, selection, wrappers
from joblib import parallel_config
from lightgbm import LGBMRegressor, early_stopping
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

from skunsup.feature_selection import ForwardSelector, WrapperSelector
from skunsup.feature_selection.scoring import Task

pytestmark = [
    pytest.mark.filterwarnings("ignore::lightgbm.basic.LGBMDeprecationWarning"),
    pytest.mark.filterwarnings("ignore:X does not have valid feature names"),
    pytest.mark.filterwarnings("ignore:.* keyword has been found in `params`"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning:feature_engine"),
]

RNG = np.random.default_rng(0)
ALL_ROWS = RNG.integers(5, size=(260, 4)).astype(float)
ALL_Y = 3 * ALL_ROWS[:, 1] + 6 * (ALL_ROWS[:, 3] % 2) + RNG.normal(size=260)
X, V = ALL_ROWS[:200], ALL_ROWS[200:]
Y, Y_V = ALL_Y[:200], ALL_Y[200:]
FRAME = pd.DataFrame(X, columns=list("abcd")).astype(int)
FRAME_V = pd.DataFrame(V, columns=list("abcd")).astype(int)
TEXT = FRAME.assign(a="p" + FRAME["a"].astype(str), d="q" + FRAME["d"].astype(str))


def lightgbm(**settings):
    usual = {"n_estimators": 8, "learning_rate": 0.5, "min_child_samples": 5, "n_jobs": 1}
    return LGBMRegressor(verbose=-1, min_data_per_group=5, random_state=0, **usual | settings)


def xgboost(**settings):
    return XGBRegressor(n_estimators=8, max_depth=3, n_jobs=1, random_state=0, **settings)


def catboost(kind=CatBoostRegressor, **settings):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return kind(iterations=8, depth=3, learning_rate=0.5, **quiet, **settings)


def scores_of(model, table, y=Y, **params):
    """The score of each subset."""
    sizes = (1, table.shape[1])
    selector = WrapperSelector(model, "exhaustive", n_features_to_select=sizes, cv=2)
    results = selector.fit(table, y, **params).cv_results_
    return dict(zip(results["features"], results["mean_test_score"], strict=True))


def by_hand(model, table, columns, y=Y, **params):
    own = table.iloc[:, list(columns)] if hasattr(table, "iloc") else table[:, list(columns)]
    score = cross_val_score(model, own, y, cv=2, params=params, error_score="raise").mean()
    return pytest.approx(score, abs=1e-7)


CATEGORIES = {"enable_categorical": True}
# The model, its table, the setting for a, b, c and d, and the setting for b and d alone.
SETTINGS = [
    (lightgbm, X, "monotone_constraints", [-1, 1, 0, -1], [1, -1]),
    (lightgbm, X, "mc", "-1,1,0,-1", [1, -1]),
    (lightgbm, X, "feature_contri", [1, 0.01, 1, 0.5], [0.01, 0.5]),
    (lightgbm, X, "max_bin_by_feature", np.array([9, 2, 9, 3]), [2, 3]),
    (lightgbm, X, "cegb_penalty_feature_lazy", (0, 50, 0, 0), [50, 0]),
    (lightgbm, X, "interaction_constraints", [[0, 1], [2], [3]], [[0], [1]]),
    (lightgbm, X, "interaction_constraints", "[0,1],[2]", [[0]]),
    (lightgbm, X, "categorical_feature", [0, 3], [1]),
    (lightgbm, X, "cat_column", "0,3", "1"),
    (xgboost, X, "monotone_constraints", "(-1,1,0,-1)", (1, -1)),
    (xgboost, X, "monotone_constraints", (1, -1), (-1, 0)),
    (xgboost, FRAME, "monotone_constraints", {"a": 1, "d": -1}, (0, -1)),
    (xgboost, X, "interaction_constraints", "[[0, 1], [2, 3]]", "[[0], [1]]"),
    (xgboost, FRAME, "interaction_constraints", [["a", "b"], ["d"]], "[[0], [1]]"),
    (lambda **s: xgboost(**s, **CATEGORIES), X, "feature_types", list("cqqc"), list("qc")),
    (lambda **s: xgboost(**s, colsample_bynode=0.5), X, "feature_weights", [9, 1, 9, 5], [1, 5]),
    (catboost, TEXT, "cat_features", ("a", "d"), ("d",)),
    (catboost, TEXT.astype({"a": "category", "d": "category"}), "cat_features", (0, 3), (1,)),
    (catboost, X, "monotone_constraints", "(-1,1,0,-1)", "(1,-1)"),
    (catboost, FRAME, "monotone_constraints", "a:1,d:-1", "(0,-1)"),
    (catboost, X, "monotone_constraints", "0:1,3:-1", "(0,-1)"),
    (catboost, X, "feature_weights", "(1,0.01,1,0.5)", "(0.01,0.5)"),
    (catboost, X, "per_float_feature_quantization", ("3:border_count=1",), ("1:border_count=1",)),
]


@pytest.mark.parametrize(("make", "table", "name", "whole", "own"), SETTINGS)
@pytest.mark.sweep(every=3)
def test_a_boosters_settings_follow_every_subset(make, table, name, whole, own):
    scores = scores_of(make(**{name: whole}), table)
    assert np.isfinite(list(scores.values())).all()
    assert scores[1, 3] == by_hand(make(**{name: own}), table, [1, 3])
    assert scores[0, 1, 2, 3] == by_hand(make(**{name: whole}), table, range(4))


def test_ignored_ranges_follow_the_subset():
    model, _ = Task(catboost(ignored_features=("0-2",)), X, Y).for_subset(np.arange(4) != 1)
    assert model.get_params()["ignored_features"] == (0, 1)


def test_a_column_that_no_interaction_lists_stays_unusable():
    scores = scores_of(lightgbm(interaction_constraints=[[0, 1]]), X)
    assert scores[3,] == by_hand(DummyRegressor(), X, [3])


STOPPING = {"callbacks": [early_stopping(2, verbose=False)]}


@pytest.mark.parametrize(
    ("model", "validation"),
    [
        (lightgbm(), lambda table: {"eval_set": [(table, Y_V)], **STOPPING}),
        (lightgbm(), lambda table: {"eval_set": (table, Y_V), **STOPPING}),
        (
            xgboost(early_stopping_rounds=2),
            lambda table: {"eval_set": [(table, Y_V), (table, Y_V)], "verbose": False},
        ),
        (catboost(early_stopping_rounds=2), lambda table: {"eval_set": (table, Y_V)}),
    ],
)
@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.sweep
def test_validation_sets_follow_the_subset(model, validation, as_frame):
    table, whole, own = (FRAME, FRAME_V, FRAME_V[["b", "d"]]) if as_frame else (X, V, V[:, [1, 3]])
    scores = scores_of(model, table, **validation(whole))
    assert scores[1, 3] == by_hand(model, table, [1, 3], **validation(own))
    assert scores[1, 3] > 0.8


@pytest.mark.parametrize(
    ("table", "params"),
    [
        (X, {"categorical_feature": [0, 3]}),
        (FRAME, {"categorical_feature": ["a", "d"]}),
        (X, {"categorical_feature": ["u", "z"], "feature_name": list("uvwz")}),
    ],
)
def test_categories_given_to_fit_follow_the_subset(table, params):
    scores = scores_of(lightgbm(), table, **params)
    assert scores[1, 3] == by_hand(lightgbm(), table, [1, 3], categorical_feature=[1])
    assert scores[1,] == by_hand(lightgbm(), table, [1])


@pytest.mark.parametrize("table", [TEXT.to_numpy(), FRAME.to_numpy(dtype=object)])
def test_catboost_gets_an_array_of_objects_as_it_is(table):
    scores = scores_of(catboost(), table, cat_features=[0, 3])
    assert scores[1, 3] == by_hand(catboost(), table, [1, 3], cat_features=[1])
    model = make_pipeline(make_column_transformer(("passthrough", slice(None))), catboost())
    assert scores_of(model, pd.DataFrame(table), catboostregressor__cat_features=[0, 3]) == scores


def test_a_junk_category_does_not_beat_the_only_true_column():
    rng = np.random.default_rng(0)
    price = rng.normal(size=400)
    table = pd.DataFrame({"junk": rng.integers(4, size=400), "noise": rng.random(400)})
    selector = ForwardSelector(lightgbm(), n_features_to_select=1)
    selector.fit(table.assign(price=price), 3 * price, categorical_feature=[0])
    assert selector.get_feature_names_out().tolist() == ["price"]
    assert selector.best_score_ > 0.9


@pytest.mark.parametrize(
    ("wrap", "prefix"),
    [
        (lambda model: make_pipeline(StandardScaler(), model), "lgbmregressor__"),
        (lambda model: make_pipeline(make_pipeline(model)), "pipeline__lgbmregressor__"),
        (lambda model: TransformedTargetRegressor(model), ""),
        (lambda model: GridSearchCV(model, {"num_leaves": [3, 4]}, cv=2), ""),
    ],
)
def test_settings_follow_at_any_depth(wrap, prefix):
    def stopping(table):
        return {f"{prefix}eval_set": [(table, Y_V)], f"{prefix}callbacks": STOPPING["callbacks"]}

    scores = scores_of(wrap(lightgbm(mc=[0, 1, 0, -1])), X, **stopping(V))
    assert scores[1, 3] == by_hand(wrap(lightgbm(mc=[1, -1])), X, [1, 3], **stopping(V[:, [1, 3]]))


def test_each_member_of_an_ensemble_keeps_its_own_settings():
    def ensemble(first, second):
        members = [("l", lightgbm(mc=first)), ("x", xgboost(monotone_constraints=second))]
        return VotingRegressor(members)

    scores = scores_of(ensemble([0, 1, 0, -1], (0, -1, 1, 0)), X)
    assert scores[1, 3] == by_hand(ensemble([1, -1], (-1, 0)), X, [1, 3])


def test_a_routed_alias_follows_the_subset():
    with config_context(enable_metadata_routing=True):
        model = xgboost(early_stopping_rounds=2).set_fit_request(eval_set="held", verbose=True)
        model = make_pipeline("passthrough", model)
        scores = scores_of(model, X, held=[(V, Y_V)], verbose=False)
        own = [(V[:, [1, 3]], Y_V)]
        assert scores[1, 3] == by_hand(model, X, [1, 3], held=own, verbose=False)


def test_positions_behind_an_encoder_follow_its_dummies():
    def model(text, constraints):
        encode = make_column_transformer(
            (OneHotEncoder(sparse_output=False), text), remainder="passthrough"
        )
        return make_pipeline(encode, lightgbm(mc=constraints))

    of_d = [0, -1, 0, 0, 0]
    scores = scores_of(model(["a", "d"], [0] * 5 + of_d + [1, 0]), TEXT)
    assert scores[1, 3] == by_hand(model(["d"], [*of_d, 1]), TEXT, [1, 3])


def test_catboost_behind_a_step_still_gets_its_text():
    def model(numbers, categories):
        scale = make_column_transformer((StandardScaler(), numbers), remainder="passthrough")
        return make_pipeline(
            scale.set_output(transform="pandas"), catboost(cat_features=categories)
        )

    table = FRAME.astype({"a": object, "d": object})
    scores = scores_of(model(["b", "c"], (2, 3)), table)
    assert scores[1, 3] == by_hand(model(["b"], (1,)), table, [1, 3])


def test_a_catboost_classifier_selects_on_text():
    model = catboost(CatBoostClassifier, cat_features=("a", "d"))
    selector = ForwardSelector(model, n_features_to_select=1, cv=2)
    assert selector.fit_transform(TEXT, FRAME["d"] % 2).columns.tolist() == ["d"]


@pytest.mark.parametrize(
    ("model", "params", "name"),
    [
        (catboost(), {"eval_set": Pool(V, Y_V)}, "eval_set"),
        (lightgbm(), {"init_model": lightgbm().fit(X, Y)}, "init_model"),
        (lightgbm(), {"eval_set": [(V[:, :3], Y_V)]}, "eval_set"),
        (lightgbm(mc=[1] * 5), {}, "mc"),
        (lightgbm(), {"categorical_feature": [4]}, "categorical_feature"),
    ],
)
def test_what_cannot_follow_is_refused_by_name(model, params, name):
    with pytest.raises(ValueError, match=f"'{name}' of .* cannot follow a subset"):
        ForwardSelector(model).fit(X, Y, **params)


def test_an_unknown_keyword_never_reaches_a_booster_at_the_wrong_length():
    with pytest.warns(UserWarning, match="'new_penalty' of LGBMRegressor.*column_parameters"):
        task = Task(lightgbm(new_penalty=[5, 6, 7, 8]), X, Y)
    model, _ = task.for_subset(np.arange(4) % 2 == 1)
    assert model.get_params()["new_penalty"] == [6, 8]


def thread_count(model, X, y):
    settings = (model[-1] if hasattr(model, "steps") else model).get_params()
    return settings.get("thread_count", settings.get("n_jobs")) or 0


@pytest.mark.parametrize(
    "model",
    [
        lightgbm(n_jobs=None),
        make_pipeline(StandardScaler(), XGBRegressor(n_estimators=1)),
        CatBoostRegressor(iterations=1, verbose=0, allow_writing_files=False),
    ],
)
def test_boosters_get_one_thread_in_each_worker(model):
    selector = ForwardSelector(model, n_features_to_select=1, scoring=thread_count, cv=2, n_jobs=2)
    with parallel_config(backend="threading"):
        assert selector.fit(X[:, :2], Y).cv_results_["mean_test_score"].tolist() == [1, 1]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.sweep
def test_permuting_the_columns_with_their_settings_permutes_the_answer(library, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(300, 5))
    rows[:, 0] = rng.integers(4, size=300)
    y = 3 * (rows[:, 0] % 2) + 2 * rows[:, 2] - rows[:, 4] + 0.1 * rng.normal(size=300)
    signs = np.array([0, *rng.integers(-1, 2, size=4)])

    def select(order):
        table = rows[:, order]
        params = {"eval_set": [(table[240:], y[240:])]}
        if library == "lightgbm":
            model = lightgbm(monotone_constraints=signs[order].tolist())
            params |= {"categorical_feature": [order.tolist().index(0)], **STOPPING}
        else:
            types = ["c" if column == 0 else "q" for column in order]
            constraints = str(tuple(signs[order].tolist()))
            model = xgboost(monotone_constraints=constraints, feature_types=types, **CATEGORIES)
            params["verbose"] = False
        selector = ForwardSelector(model, n_features_to_select=2, cv=2)
        selector.fit(table[:240], y[:240], **params)
        return set(order[selector.support_]), pytest.approx(selector.best_score_, abs=1e-5)

    assert select(rng.permutation(5)) == select(np.arange(5))


def test_smotenc_follows_the_subset_and_still_balances_it():
    samplers = pytest.importorskip("imblearn.over_sampling")
    from imblearn.pipeline import make_pipeline

    def model(sampler, *listed):
        return make_pipeline(sampler(*listed, random_state=0), LogisticRegression())

    y = np.quantile(Y, 0.8) < Y
    scores = scores_of(model(samplers.SMOTENC, [0, 3]), X, y)
    assert scores[1, 3] == by_hand(model(samplers.SMOTENC, [1]), X, [1, 3], y)
    assert scores[1, 2] == by_hand(model(samplers.SMOTE), X, [1, 2], y)
    assert scores[0, 3] == by_hand(model(samplers.SMOTEN), X, [0, 3], y)


def sums(*variables):
    return creation.MathFeatures(list(variables), ["sum"])


def capper(**limits):
    return outliers.ArbitraryOutlierCapper(max_capping_dict=limits)


def binned(n_bins, variables):
    bins = KBinsDiscretizer(n_bins, encode="ordinal", strategy="uniform")
    return wrappers.SklearnTransformerWrapper(bins, variables)


def one_hot(variables=None):
    return encoding.OneHotEncoder(variables=variables)


def imputer(variables):
    return imputation.MeanMedianImputer(variables=variables)


@pytest.mark.parametrize(
    ("table", "steps", "on_b_and_d", "on_c"),
    [
        (TEXT, [imputer(["b", "c"]), one_hot(["a", "d"])], [one_hot("d")], []),
        (TEXT, [imputer(None), one_hot()], [one_hot("d")], []),
        (TEXT, [one_hot(), capper(d_q1=0, a_p1=0)], [one_hot(), capper(d_q1=0)], []),
        (FRAME, [sums("a", "b", "d")], [sums("b", "d")], []),
        (FRAME, [capper(b=2, c=1)], [capper(b=2)], [capper(c=1)]),
        (FRAME, [selection.DropCorrelatedFeatures()], [], []),
        (FRAME, [binned([4, 2], ["a", "b"])], [binned(2, ["b"])], []),
        (X, [capper(x3=2, x2=1)], [capper(x1=2)], [capper(x0=1)]),
        (pd.DataFrame(X), [imputer([0, 3])], [], []),
    ],
)
@pytest.mark.sweep(every=3)
def test_feature_engine_follows_the_subset_or_is_skipped(table, steps, on_b_and_d, on_c):
    scores = scores_of(make_pipeline(*steps, Ridge()), table)
    assert scores[1, 3] == by_hand(make_pipeline(*on_b_and_d, Ridge()), table, [1, 3])
    assert scores[2,] == by_hand(make_pipeline(*on_c, Ridge()), table, [2])


@pytest.mark.exhaustive
def test_the_package_imports_none_of_these_libraries():
    libraries = "{'lightgbm', 'xgboost', 'catboost', 'imblearn', 'feature_engine'}"
    code = f"import sys, skunsup.feature_selection; print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_lightgbm_gets_categories_coded_once_and_scores_the_same(monkeypatch):
    rng = np.random.default_rng(0)
    shops = pd.Categorical(rng.choice(["c", "a", "d", "b", None], 400), categories=list("dcbae"))
    grades = pd.Categorical(rng.integers(6, size=400), ordered=True)
    X = pd.DataFrame({"size": rng.normal(size=400), "shop": shops, "grade": grades})
    y = X["shop"].isin(["d", "b"]) + 2.0 * X["shop"].isna() + grades.codes % 2 + X["size"]
    model = LGBMRegressor(n_estimators=5, min_data_per_group=5, verbose=-1, n_jobs=1)
    expected = [
        cross_val_score(model, X.iloc[:, list(columns)], y).mean()
        for columns in [(0, 1), (0, 2), (1, 2)]
    ]
    dtypes = []
    fit = LGBMRegressor.fit

    def spied(self, X, y, **params):
        dtypes.extend(map(str, X.dtypes))
        return fit(self, X, y, **params)

    monkeypatch.setattr(LGBMRegressor, "fit", spied)
    selector = WrapperSelector(model, "exhaustive", n_features_to_select=2).fit(X, y)
    np.testing.assert_allclose(selector.cv_results_["mean_test_score"], expected, rtol=1e-12)
    assert set(dtypes) == {"float64"}
    assert X.dtypes.tolist()[1:] == ["category"] * 2
