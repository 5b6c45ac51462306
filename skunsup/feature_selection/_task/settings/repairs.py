"""Estimators that need more than their parameters cut, to do on a subset what the user meant."""

import sys
from collections.abc import Callable

from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import StackingClassifier, StackingRegressor

from skunsup._core.aliases import Estimator
from skunsup._core.input import tables
from skunsup.feature_selection._task.settings import kinds
from skunsup.feature_selection._task.settings.table import keys_of
from skunsup.feature_selection._task.settings.view import View

# No split gains this much.
_UNREACHABLE_GAIN = 1e300

# The steps of feature-engine that compare or combine columns, and so refuse a single one.
_NEED_TWO_VARIABLES = {
    f"feature_engine.{name}"
    for name in [
        "MathFeatures",
        "DropDuplicateFeatures",
        "DropCorrelatedFeatures",
        "SmartCorrelatedSelection",
        "BaseRecursiveSelector",
        "SelectByShuffling",
        "MRMR",
    ]
}


def repair_for(owner: Estimator) -> Callable[[Estimator, Estimator, View], Estimator] | None:
    """A function of the estimator as the user wrote it, as it is cut, and its view."""
    return next((_REPAIRS[key] for key in keys_of(type(owner)) if key in _REPAIRS), None)


def view_of_parts(whole: Estimator, cut: Estimator, view: View) -> View:
    """The columns that an estimator hands to the estimators inside it."""
    for key in keys_of(type(whole)):
        name = _FEEDS_ITS_PARTS.get(key)
        if name is not None and kinds.is_collection(getattr(whole, name, None)):
            return view.branch(getattr(whole, name), getattr(cut, name))
    return view


def is_stack_with_passthrough(meta: Estimator) -> bool:
    """Its final estimator gets the columns too, behind the predictions."""
    is_stack = isinstance(meta, StackingClassifier | StackingRegressor)
    return is_stack and meta.passthrough and meta.final_estimator is not None


def view_behind_stack(whole: Estimator, cut: Estimator, view: View) -> View:
    # The real final estimator is not yet cut, and has no bearing on its own input.
    dummy = DummyClassifier() if is_classifier(whole) else DummyRegressor()
    whole, cut = (clone(stack).set_params(final_estimator=dummy) for stack in (whole, cut))
    return view.behind(whole, cut, "estimators").of_part("final_estimator")


def _lightgbm(whole: Estimator, cut: Estimator, view: View) -> Estimator:
    """It never splits on a column that no interaction lists, unless none is listed at all."""
    before = whole.get_params().get("interaction_constraints")
    after = cut.get_params().get("interaction_constraints")
    if _is_text_without_entries(before) or not _is_text_without_entries(after) or len(before) == 0:
        return cut
    return clone(cut).set_params(interaction_constraints=None, min_split_gain=_UNREACHABLE_GAIN)


def _catboost(whole: Estimator, cut: Estimator, view: View) -> Estimator:
    """It refuses a text without entries, and cannot be cloned with None in its place."""
    settings = cut.get_params()
    empty = {name for name, value in settings.items() if _is_text_without_entries(value)}
    if not empty:
        return cut
    return type(cut)(**{name: settings[name] for name in settings.keys() - empty})


def _is_text_without_entries(value: object) -> bool:
    return isinstance(value, str) and not value.strip("()[]")


def _smotenc(whole: Estimator, cut: Estimator, view: View) -> Estimator:
    """It refuses columns that are all of one type, which its siblings take."""
    if kinds.is_collection(cut.categorical_features):
        n_categorical = kinds.count(cut.categorical_features)
    else:
        n_categorical = len(tables.non_numeric_columns(view.own.table))
    if 0 < n_categorical < len(view.own.labels):
        return cut
    samplers = sys.modules["imblearn.over_sampling"]
    sibling = samplers.SMOTEN if n_categorical else samplers.SMOTE
    shared = ("sampling_strategy", "random_state", "k_neighbors")
    return sibling(**{name: getattr(cut, name) for name in shared})


def _feature_engine(whole: Estimator, cut: Estimator, view: View) -> Estimator:
    """A step refuses a table without the variables that it lists, or finds by their type."""
    if not hasattr(whole, "transform") or hasattr(whole, "steps"):
        return cut
    variables = getattr(cut, "variables", None)
    if variables is None:
        found = getattr(view.whole.behind(whole, view.path).fitted, "variables_", None)
        if not found:
            return cut
        variables = kinds.names(found, view)
    least = 2 if _NEED_TWO_VARIABLES.intersection(keys_of(type(whole))) else 1
    if (len(variables) if kinds.is_collection(variables) else 1) < least:
        raise kinds.NothingLeft
    return cut


_REPAIRS = {
    "lightgbm": _lightgbm,
    "catboost": _catboost,
    "imblearn.SMOTENC": _smotenc,
    "feature_engine": _feature_engine,
}

# The parameter that lists the only columns that an estimator's parts get.
_FEEDS_ITS_PARTS = {"feature_engine": "variables", "imblearn.SMOTENC": "categorical_features"}
