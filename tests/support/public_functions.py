"""Every public function, found without being listed, and a call of it on a table and a target."""

import inspect
from functools import partial

import numpy as np
from public_estimators import PUBLIC
from sklearn.linear_model import LinearRegression

from skunsup.cluster import SingleLinkage
from skunsup.feature_selection import ForwardSelector
from skunsup.optimize import BitStrings

FUNCTIONS = {
    name: getattr(package, name)
    for package, name in PUBLIC
    if inspect.isfunction(getattr(package, name))
}


def _search(function, X, y):
    space = BitStrings(X.shape[1])
    return function(
        lambda bits: (X @ bits) @ y, space, "mimic", max_evaluations=400, random_state=0
    )


# A function that is not here fails every test that calls it.
_CALLS = {
    "check_engine": lambda f, X, y: f("fast", LinearRegression(), X, y, cv=2),
    "check_kleinberg": lambda f, X, y: f(SingleLinkage(), n_trials=2, random_state=0),
    "compare_optimizers": lambda f, X, y: f(
        lambda bits: (X @ bits) @ y,
        BitStrings(X.shape[1]),
        ["mimic"],
        direction="maximize",
        n_seeds=2,
        max_evaluations=400,
        random_state=0,
    ).summary["median"],
    "conditional_entropy": lambda f, X, y: f(X[:, 0], X[:, 1:]),
    "conditional_mutual_information": lambda f, X, y: f(X[:, 0], y, X[:, 1:]),
    "describe_clusters": lambda f, X, y: f(X, y),
    "entropy": lambda f, X, y: f(X),
    "evaluate_selection": lambda f, X, y: f(ForwardSelector(LinearRegression(), cv=2), X, y, cv=2),
    "from_decisions": lambda f, X, y: f(np.ascontiguousarray(X.T[None]), "labels"),
    "joint_entropy": lambda f, X, y: f(X, y),
    "kl_divergence": lambda f, X, y: f(X[::2], X[1::2], kind="samples"),
    "maximize": _search,
    "minimize": _search,
    "mutual_info_classif": lambda f, X, y: f(X, y),
    "mutual_info_regression": lambda f, X, y: f(X, X[:, 0]),
    "mutual_information": lambda f, X, y: f(X[:, 0], X[:, 1]),
}


def call(name, X, y, **options):
    return _CALLS[name](partial(FUNCTIONS[name], **options), X, y)
