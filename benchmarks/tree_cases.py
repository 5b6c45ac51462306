"""The tables, models and peers of `selection_trees.py`."""

import os

import pandas as pd
from harness import load
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

os.environ["PYTHONWARNINGS"] = "ignore"
CORES = os.cpu_count()
# A classifier and a regressor of each kind. Boosters get one thread, since folds use cores better.
MODELS = {
    "tree": (DecisionTreeClassifier(), DecisionTreeRegressor()),
    "forest": (RandomForestClassifier(), RandomForestRegressor()),
    "LightGBM": (LGBMClassifier(verbose=-1, n_jobs=1), LGBMRegressor(verbose=-1, n_jobs=1)),
    "HistGradientBoosting": (HistGradientBoostingClassifier(), HistGradientBoostingRegressor()),
}


def table(name, options):
    """As `load`. The peers take no text, so ames has codes for its labels, and keeps its gaps."""
    if name != "ames":
        return load(name, options)
    if options.data is None:
        return None
    frame = pd.read_csv(options.data / "ames.csv")
    y = frame.pop("price").to_numpy(float)
    for label in frame.select_dtypes(exclude="number"):
        frame[label] = frame[label].astype("category").cat.codes
    return frame.to_numpy(float), y


def model_for(kind, table_name):
    is_regression = table_name in ("ames", "generated_regression")
    return clone(MODELS[kind][is_regression]).set_params(random_state=0)


def split(model, X, y, seed):
    """Two thirds to select and fit on, and a third to score on."""
    strata = y if is_classifier(model) else None
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=1 / 3, stratify=strata, random_state=seed
    )
    return (X_train, y_train), (X_test, y_test)


def sequential_support(model, X, y, size, n_jobs):
    selector = SequentialFeatureSelector(model, n_features_to_select=size, n_jobs=n_jobs)
    return selector.fit(X, y).get_support()
