"""An estimator with a namesake in the installed scikit-learn takes the calls that it takes."""

import importlib
import inspect
import pkgutil

import numpy as np
import pandas as pd
import pytest
import sklearn
from public_estimators import PUBLIC, data
from sklearn.linear_model import LinearRegression

THEIR_PACKAGES = [
    importlib.import_module(f"sklearn.{module.name}")
    for module in pkgutil.iter_modules(sklearn.__path__)
    if module.name in sklearn.__all__ and module.name not in ("experimental", "externals")
]
# Reading `vars` leaves out the experimental names, which raise when they are imported.
THEIRS = {
    name: each
    for package in THEIR_PACKAGES
    for name, each in vars(package).items()
    if name in getattr(package, "__all__", [])
}
OURS = {name: getattr(package, name) for package, name in PUBLIC}
NAMESAKES = sorted(name for name in OURS if callable(THEIRS.get(name)))
# Ours, which has conventions of its own; and the class whose parameters it takes too.
RELATIVES = {"ICA": "FastICA", "PLS": "PLSRegression"}
THIN = ["FastICA", "PLSRegression", "SequentialFeatureSelector"]
ESTIMATORS = [name for name in NAMESAKES if inspect.isclass(OURS[name])]

# Settings under which the namesake has all of its optional attributes.
SETTINGS = {
    "AgglomerativeClustering": [{"compute_distances": True}, {"connectivity": np.ones((60, 60))}],
    "FastICA": [{"n_components": 2, "random_state": 0}, {"whiten": False, "random_state": 0}],
    "HDBSCAN": [{"store_centers": "both", "copy": True}],
    "KernelPCA": [{"fit_inverse_transform": True}],
    "LinearDiscriminantAnalysis": [{"store_covariance": True}, {"solver": "eigen"}],
    "SequentialFeatureSelector": [{"estimator": LinearRegression()}],
    "SpectralClustering": [{"n_clusters": 3}],
    "TSNE": [{"perplexity": 5, "max_iter": 250}],
}
# Each has a value for each iteration, and the solvers differ.
HISTORIES = {"loglike_", "lower_bounds_"}


def parameters(function):
    """Without those on their way out. In scikit-learn 1.6, PLS still has `Y` beside `y`."""
    listed = inspect.signature(function).parameters.items()
    return {n: each for n, each in listed if str(each.default) != "deprecated" and n != "Y"}


def missing_arguments(ours, theirs):
    """What a call of theirs may pass, by name or by position, that ours would refuse or misread."""
    own, wanted = parameters(ours), parameters(theirs)
    has_keywords = any(each.kind is each.VAR_KEYWORD for each in own.values())
    named = [name for name, each in wanted.items() if each.kind is not each.VAR_KEYWORD]
    missing = [name for name in named if name not in own and not has_keywords]
    positional = [name for name, each in wanted.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    own_positional = [name for name, each in own.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    if own_positional[: len(positional)] != positional:
        missing.append(f"the order {positional}")
    return missing


def fitted_attributes(estimator):
    names = (name for name in dir(estimator) if name.endswith("_") and not name.startswith("_"))
    return {name for name in names if hasattr(estimator, name)}


def test_discovery_finds_the_namesakes():
    expected = {"HDBSCAN", "SpectralClustering", "mutual_info_classif", "TSNE", *THIN}
    assert expected <= set(NAMESAKES)
    assert len(NAMESAKES) >= 15


def test_a_missing_or_moved_argument_is_noticed():
    def theirs(a, b=1, *, c=2): ...

    assert missing_arguments(lambda a, b=0, c=0, d=0: None, theirs) == []
    assert missing_arguments(lambda a, b=0: None, theirs) == ["c"]
    assert missing_arguments(lambda a, c=0, b=0: None, theirs) == ["the order ['a', 'b']"]


@pytest.mark.parametrize("name", [*NAMESAKES, *RELATIVES])
def test_parameters(name):
    assert missing_arguments(OURS[name], THEIRS[RELATIVES.get(name, name)]) == []


@pytest.mark.parametrize("name", THIN)
def test_the_thin_classes_have_the_very_signature(name):
    def described(function):
        return [(each.name, each.kind, each.default) for each in parameters(function).values()]

    assert described(OURS[name]) == described(THEIRS[name])


@pytest.mark.parametrize("name", ESTIMATORS)
def test_methods(name):
    for method, theirs in inspect.getmembers(THEIRS[name], inspect.isfunction):
        if not method.startswith("_"):
            assert hasattr(OURS[name], method), method
            assert missing_arguments(getattr(OURS[name], method), theirs) == [], method


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "settings"),
    [(name, each) for name in ESTIMATORS for each in SETTINGS.get(name, [{}])],
    ids=lambda value: value if isinstance(value, str) else "-".join(value),
)
def test_fitted_attributes(name, settings):
    X, y = data(60)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    theirs = THEIRS[name](**settings).fit(frame, y)
    # Every one of their defaults is a value that ours takes.
    given = {key: theirs.get_params(deep=False)[key] for key in parameters(THEIRS[name])}
    sizes = {"n_components": X.shape[1]} if name == "FactorAnalysis" else {}
    limits = {"max_iter": 250} if name == "TSNE" else {}
    ours = OURS[name](**given | sizes | limits).fit(frame, y)
    assert fitted_attributes(theirs) - fitted_attributes(ours) == set()
    for attribute in fitted_attributes(theirs) - HISTORIES:
        found, expected = np.shape(getattr(ours, attribute)), np.shape(getattr(theirs, attribute))
        is_cut_to_rank = name == "KernelPCA" or attribute == "scalings_"
        assert len(found) == len(expected) if is_cut_to_rank else found == expected, attribute


@pytest.mark.parametrize(
    ("name", "parameter"),
    [
        (name, parameter)
        for name in ESTIMATORS
        for parameter in parameters(THEIRS[name])
        # Any value is a level of verbosity. Only some kernels read the others.
        if parameter not in ("verbose", "degree", "coef0", "kernel_params")
    ],
)
def test_every_parameter_is_checked_even_if_it_has_no_effect(name, parameter):
    estimator = OURS[name](**SETTINGS.get(name, [{}])[0])
    setattr(estimator, parameter, 1j)
    with pytest.raises((ValueError, TypeError)):
        estimator.fit(*data(60))


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if "Selector" not in name])
@pytest.mark.parametrize("method", ["fit", "score"])
def test_routed_metadata_may_pass_by_where_the_namesake_takes_none(name, method):
    ours, theirs = (
        getattr(kind[name]().get_metadata_routing(), method).requests for kind in (OURS, THEIRS)
    )
    assert {key for key, request in ours.items() if request is None} <= theirs.keys()
