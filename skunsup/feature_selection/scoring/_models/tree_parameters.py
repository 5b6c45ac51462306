"""Which parameters of scikit-learn's trees and forests are understood, and what they mean."""

import math
from numbers import Integral, Real

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

from skunsup._core.aliases import Estimator
from skunsup._numerics.trees import Rules
from skunsup.feature_selection.scoring._family import Rule
from skunsup.feature_selection.scoring._models import parameters


def _is_share(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= 1


def _is_count_or_share(value: object) -> bool:
    return parameters.is_count(value) or _is_share(value)


def _either(first: Rule, second: Rule) -> Rule:
    return lambda value: first(value) or second(value)


_GROWTH: dict[str, Rule] = {
    "max_depth": parameters.is_count,
    "min_samples_split": lambda value: _is_share(value) or parameters.is_count(value, least=2),
    "min_samples_leaf": lambda value: parameters.is_count(value) or parameters.within(0, 1)(value),
    "min_weight_fraction_leaf": _either(parameters.among(0, 0.5), parameters.within(0, 0.5)),
    "max_features": _either(_is_count_or_share, parameters.among("sqrt", "log2", None)),
    "min_impurity_decrease": parameters.is_non_negative,
    "ccp_alpha": parameters.among(0),
}
_TREE = _GROWTH | {"splitter": parameters.among("best", "random")}
_FOREST = _GROWTH | {
    "n_estimators": parameters.is_count,
    "bootstrap": parameters.is_flag,
    "max_samples": _is_count_or_share,
    # None of these changes the predictions of a new forest.
    "oob_score": parameters.is_any,
    "n_jobs": parameters.is_any,
    "verbose": parameters.is_any,
    "warm_start": parameters.is_flag,
}
_CLASSES: dict[str, Rule] = {
    "criterion": parameters.among("entropy", "log_loss"),
    "class_weight": parameters.is_class_weight,
}
_BAGGED_CLASSES = _CLASSES | {
    "class_weight": _either(parameters.is_class_weight, parameters.among("balanced_subsample"))
}
SERVED: dict[type, dict[str, Rule]] = {
    DecisionTreeClassifier: _TREE | _CLASSES,
    DecisionTreeRegressor: _TREE,
    ExtraTreeClassifier: _TREE | _CLASSES,
    ExtraTreeRegressor: _TREE,
    RandomForestClassifier: _FOREST | _BAGGED_CLASSES,
    RandomForestRegressor: _FOREST,
    ExtraTreesClassifier: _FOREST | _BAGGED_CLASSES,
    ExtraTreesRegressor: _FOREST,
}


def rules_of(model: Estimator, n_rows: int) -> Rules:
    min_leaf_rows = _n_rows(model.min_samples_leaf, n_rows)
    is_entropy = model.criterion in ("entropy", "log_loss")
    is_extra = isinstance(model, ExtraTreesClassifier | ExtraTreesRegressor)
    return Rules(
        max_depth=int(model.max_depth or n_rows),
        min_node_rows=max(_n_rows(model.min_samples_split, n_rows), 2 * min_leaf_rows),
        min_leaf_rows=min_leaf_rows,
        min_leaf_share=float(model.min_weight_fraction_leaf),
        # scikit-learn measures entropy in bits.
        min_gain_share=model.min_impurity_decrease * (math.log(2) if is_entropy else 1.0),
        is_entropy=is_entropy,
        is_random=is_extra or getattr(model, "splitter", None) == "random",
    )


def n_drawn(max_features: float | str | None, n_columns: np.ndarray) -> np.ndarray:
    """How many columns a node draws, for subsets of some sizes."""
    if max_features is None:
        return n_columns
    if isinstance(max_features, str):
        counts = np.sqrt(n_columns) if max_features == "sqrt" else np.log2(n_columns)
    elif isinstance(max_features, Integral):
        counts = np.minimum(n_columns, int(max_features))
    else:
        counts = max_features * n_columns
    return np.maximum(counts.astype(np.int64), 1)


def _n_rows(count_or_share: float, n_rows: int) -> int:
    is_count = isinstance(count_or_share, Integral)
    return int(count_or_share) if is_count else math.ceil(count_or_share * n_rows)
