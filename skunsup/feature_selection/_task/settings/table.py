"""Which parameters of a constructor or of `fit` refer to columns, and how.

Classes are known by the names of their package and class, so that no library is imported. The
entries follow each library's documentation of its parameters.
"""

from collections.abc import Callable, Mapping
from functools import partial

from sklearn.preprocessing import FunctionTransformer

from skunsup._core.aliases import Estimator
from skunsup.feature_selection._task.settings import boosters, guess, kinds
from skunsup.feature_selection._task.settings.kinds import Kind
from skunsup.feature_selection._task.settings.view import View

COLUMNS = Kind(kinds.columns)
COLUMNS_OR_NONE = Kind(kinds.columns_or_none)
PER_COLUMN = Kind(kinds.per_column)
LAST_AXIS = Kind(kinds.last_axis)
TABLES = Kind(kinds.further_tables)
COLUMN_NAMES = Kind(kinds.column_names)
VALIDATION_SETS = Kind(kinds.validation_sets, reads_any_value=True)
UNRELATED = Kind(kinds.unrelated, reads_any_value=True)
_REQUIRED_NAMES = Kind(kinds.required_names, reads_any_value=True)
_FIXED = Kind(kinds.fixed_to_all_columns, reads_any_value=True)
_KERNEL = Kind(kinds.gaussian_process_kernel, reads_any_value=True)
_BOOSTER_PER_COLUMN = Kind(boosters.per_column, reads_any_value=True)
_BOOSTER_GROUPS = Kind(boosters.groups, reads_any_value=True)


def _each(kind: Kind, names: str) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), kind)


# These names mean the same wherever they occur, as in a user's wrapper around a booster.
_OF_ANY_CLASS = {
    **_each(COLUMNS_OR_NONE, "categorical_features cat_features"),
    **_each(Kind(kinds.per_column_or_none), "monotonic_cst monotone_constraints min_categories"),
    "categorical_feature": COLUMNS,
    "interaction_cst": Kind(kinds.groups_or_none),
    "eval_set": VALIDATION_SETS,
    "X_val": TABLES,
}

# By "package" for all its classes, or by "package.Class" for that class and its subclasses.
_TABLE: dict[str, dict[str, Kind]] = {
    "sklearn": {
        **_each(PER_COLUMN, "categories drop mean_prior noise_variance_init min_value max_value"),
        **_each(LAST_AXIS, "init coef_init means_init seeds knots dictionary dict_init V_init"),
        "precompute": Kind(kinds.square),
        "metric_params": Kind(kinds.metric_parameters),
        "precisions_init": Kind(kinds.mixture_precisions),
        "Xy": PER_COLUMN,
    },
    "sklearn.BernoulliNB": {"alpha": PER_COLUMN},
    "sklearn.ComplementNB": {"alpha": PER_COLUMN},
    "sklearn.MultinomialNB": {"alpha": PER_COLUMN},
    "sklearn.KBinsDiscretizer": {"n_bins": PER_COLUMN},
    "sklearn.GaussianProcessClassifier": {"kernel": _KERNEL},
    "sklearn.GaussianProcessRegressor": {"kernel": _KERNEL},
    # Their `init` holds the rows' first coordinates.
    "sklearn.MDS": {"init": UNRELATED},
    "sklearn.TSNE": {"init": UNRELATED},
    "sklearn.FrozenEstimator": {"estimator": UNRELATED},
    "sklearn.StackingClassifier": {"final_estimator": UNRELATED},
    "sklearn.StackingRegressor": {"final_estimator": UNRELATED},
    "sklearn.TransformedTargetRegressor": {"transformer": UNRELATED},
    "skunsup": {
        "fixed_features": COLUMNS_OR_NONE,
        "feature_groups": Kind(kinds.groups_or_none),
        "metric_params": Kind(kinds.metric_parameters),
        "means_init": LAST_AXIS,
        "noise_variance_init": PER_COLUMN,
        "precisions_init": Kind(kinds.mixture_precisions),
    },
    "skunsup.KMeans": {"init": LAST_AXIS},
    "skunsup.MixtureModel": {"families": PER_COLUMN},
    "lightgbm": {
        **_each(
            _BOOSTER_PER_COLUMN,
            "monotone_constraints monotone_constraint monotonic_cst mc "
            "feature_contri feature_contrib feature_penalty fc fp max_bin_by_feature "
            "cegb_penalty_feature_lazy cegb_penalty_feature_coupled",
        ),
        **_each(
            Kind(boosters.columns, reads_any_value=True),
            "categorical_feature categorical_features categorical_column cat_feature cat_column",
        ),
        **_each(
            _FIXED,
            "init_model forcedbins_filename "
            "forcedsplits_filename forced_splits_filename forced_splits_file forced_splits fs",
        ),
        "interaction_constraints": _BOOSTER_GROUPS,
        "feature_name": COLUMN_NAMES,
        "eval_X": TABLES,
    },
    "xgboost": {
        **_each(PER_COLUMN, "feature_types feature_weights"),
        "monotone_constraints": _BOOSTER_PER_COLUMN,
        "interaction_constraints": _BOOSTER_GROUPS,
        "xgb_model": _FIXED,
    },
    "catboost": {
        **_each(COLUMNS, "cat_features text_features embedding_features fixed_binary_splits"),
        **_each(
            _BOOSTER_PER_COLUMN,
            "monotone_constraints feature_weights "
            "first_feature_use_penalties per_object_feature_penalties",
        ),
        **_each(Kind(boosters.options_by_column), "per_float_feature_quantization per_feature_ctr"),
        **_each(_FIXED, "init_model input_borders column_description"),
        "ignored_features": Kind(boosters.columns_and_ranges),
    },
    "imblearn.SMOTENC": {"categorical_features": COLUMNS},
    "feature_engine": {
        **_each(
            _REQUIRED_NAMES,
            "variables features_to_drop reference imputer_dict binning_dict split_col "
            "lat1 lon1 lat2 lon2",
        ),
        **_each(Kind(kinds.names_or_none), "max_capping_dict min_capping_dict max_values keywords"),
    },
    "feature_engine.ArcSinhTransformer": _each(Kind(kinds.names), "loc scale"),
    "feature_engine.LogCpTransformer": {"C": Kind(kinds.required_names)},
    "feature_engine.RandomSampleImputer": {"random_state": Kind(kinds.required_names)},
}

# Every parameter of these is in the table, or does not refer to columns. The boosters are not
# among them, since they take any keyword.
_FULLY_KNOWN = {"sklearn", "skunsup", "imblearn", "feature_engine"}


def _keywords(keywords: Mapping, view: View) -> dict:
    """A dict of arguments, with each that seems to refer to columns cut in the way guessed."""
    words = guess.guessed_keywords(keywords, view)
    cut = {name: DECLARABLE[word].cut(keywords[name], view) for name, word in words.items()}
    return {**keywords, **cut}


# The words of a class's own `column_parameters`.
DECLARABLE = {
    "columns": Kind(kinds.columns, reads_any_value=True),
    "required columns": Kind(kinds.required_columns, reads_any_value=True),
    "per column": PER_COLUMN,
    "groups": Kind(kinds.groups),
    "tables": TABLES,
    "keywords": Kind(_keywords),
    "unrelated": UNRELATED,
}


def package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def keys_of(kind: type) -> list[str]:
    """The names under which tables may list a class, the most general first."""
    # Every estimator inherits scikit-learn's bases, without taking its parameters for that.
    common = "sklearn.base", "sklearn.utils"
    own = [base for base in reversed(kind.__mro__) if not base.__module__.startswith(common)]
    packages = [package_of(base) for base in own]
    return [*packages, *(f"{package_of(base)}.{base.__name__}" for base in own)]


def is_fully_known(owner: Estimator) -> bool:
    # The arguments of a user's function can mean anything.
    return package_of(type(owner)) in _FULLY_KNOWN and not isinstance(owner, FunctionTransformer)


def declared_kinds(owner: Estimator) -> dict[str, Kind]:
    """The entries for an estimator's class: the table's, and over them the class's own."""
    declared = dict(_OF_ANY_CLASS)
    for key in keys_of(type(owner)):
        declared |= _TABLE.get(key, {})
    for base in reversed(type(owner).__mro__):
        declared |= _own_entries(base)
    return declared


def _own_entries(base: type) -> dict[str, Kind]:
    entries = vars(base).get("column_parameters", {})
    if not isinstance(entries, Mapping):
        raise TypeError(f"{base.__name__}.column_parameters must be a dict; got {entries!r}.")
    own = {}
    for name, entry in entries.items():
        if callable(entry):
            own[name] = Kind(partial(_by_function, entry), reads_any_value=True)
        elif isinstance(entry, str) and entry in DECLARABLE:
            own[name] = DECLARABLE[entry]
        else:
            raise ValueError(
                f"{base.__name__}.column_parameters[{name!r}] must be a function or one of "
                f"{list(DECLARABLE)}; got {entry!r}."
            )
    return own


def _by_function(function: Callable, value: object, view: View) -> object:
    return function(value, view.kept)
