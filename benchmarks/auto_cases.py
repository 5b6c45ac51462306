"""The tables, models and simple methods beside which AutoSelector is judged."""

import numpy as np
import pandas as pd
from harness import load
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import RFECV, SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedShuffleSplit,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import get_tags

# AutoSelector's rules and constants are settled on the first tables, and never on the others.
SETTLED_ON = [
    "sonar",
    "spambase",
    "colon",
    "lung_small",
    "madelon",
    "usps",
    "tecator",
    "german_credit",
]
KEPT_APART = [
    "ionosphere",
    "splice",
    "leukemia",
    "pcmac",
    "arrhythmia",
    "communities_crime",
    "ames",
]
BUNDLED = ["breast_cancer", "wine", "diabetes"]
REGRESSIONS = {"tecator", "communities_crime", "ames", "diabetes"}
CSV_TARGETS = {"ames": "price", "german_credit": "class"}

# These limits keep a run within hours. Most of that time is the peers'.
N_TREES = 50
MAX_TRAINING_ROWS = 1_000
N_RFE_STEPS = 20

CLASSIFIERS = {
    "ridge": RidgeClassifier(),
    "neighbours": KNeighborsClassifier(),
    "naive Bayes": GaussianNB(),
    "logistic": LogisticRegression(max_iter=1_000),
    "forest": RandomForestClassifier(N_TREES, random_state=0),
}
REGRESSORS = {
    "ridge": Ridge(),
    "neighbours": KNeighborsRegressor(),
    "forest": RandomForestRegressor(N_TREES, max_features=0.3, random_state=0),
}


def table(name, options):
    if name in CSV_TARGETS:
        X = pd.read_csv(options.data / f"{name}.csv")
        y = X.pop(CSV_TARGETS[name]).to_numpy()
        return X, np.log(y) if name in REGRESSIONS else y
    X, y = load(name, options)
    if name == "splice":
        X = pd.DataFrame(X.astype(int).astype(str)).add_prefix("site")
    return X, y


def models(name):
    return REGRESSORS if name in REGRESSIONS else CLASSIFIERS


def outer_splits(name, y):
    """Twice five folds of a small table; of a larger one, three samples and all the other rows."""
    if len(y) <= 500:
        kind = RepeatedKFold if name in REGRESSIONS else RepeatedStratifiedKFold
        splitter = kind(n_splits=5, n_repeats=2, random_state=0)
    else:
        kind = ShuffleSplit if name in REGRESSIONS else StratifiedShuffleSplit
        splitter = kind(3, train_size=min(MAX_TRAINING_ROWS, len(y) * 3 // 4), random_state=0)
    # Some tables are sorted, and no method's inner folds should suffer from that.
    rng = np.random.default_rng(0)
    return [(rng.permutation(train), test) for train, test in splitter.split(y, y)]


def rows_of(X, rows):
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def encoder(X):
    """What a model needs before it: scaling, and where the table has them, gaps and labels."""
    if not isinstance(X, pd.DataFrame):
        steps = [SimpleImputer()] if np.isnan(X).any() else []
        return [*steps, StandardScaler()]
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    labels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return [
        make_column_transformer(
            (numbers, make_column_selector(dtype_include="number")),
            (labels, make_column_selector(dtype_exclude="number")),
        )
    ]


class WithRidgeWeights(BaseEstimator):
    """Lets RFECV judge sizes by a model that has no weights of its own."""

    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        self.model_ = clone(self.model).fit(X, y)
        self.classes_ = getattr(self.model_, "classes_", None)
        self.coef_ = (RidgeClassifier() if is_classifier(self.model) else Ridge()).fit(X, y).coef_
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def score(self, X, y):
        return self.model_.score(X, y)

    def __sklearn_tags__(self):
        return get_tags(self.model)


def k_best(model, X, y):
    """Each peer takes the encoded table, and gives a mask over its columns."""
    sizes = np.unique(np.geomspace(1, X.shape[1], 12).round().astype(int))
    selector = SelectKBest(f_classif if is_classifier(model) else f_regression)
    search = GridSearchCV(make_pipeline(selector, model), {"selectkbest__k": sizes})
    return search.fit(X, y).best_estimator_[0].get_support()


def rfecv(model, X, y, n_jobs=None, step=None):
    if isinstance(model, KNeighborsClassifier | KNeighborsRegressor | GaussianNB):
        model = WithRidgeWeights(model)
    step = step or max(X.shape[1] // N_RFE_STEPS, 1)
    return RFECV(model, step=step, n_jobs=n_jobs).fit(X, y).support_


def l1_model(name, X, y):
    """The lasso, or its logistic kin, with a tuned penalty; and the columns that it uses."""
    if name in REGRESSIONS:
        lasso = LassoCV().fit(X, y)
        return lasso, lasso.coef_ != 0
    logistic = LogisticRegression(l1_ratio=1, solver="liblinear", tol=1e-3, random_state=0)
    grid = {"estimator__C": [0.01, 0.03, 0.1, 0.3, 1, 3, 10]}
    best = GridSearchCV(OneVsRestClassifier(logistic), grid).fit(X, y).best_estimator_
    return best, np.any([part.coef_[0] != 0 for part in best.estimators_], axis=0)
