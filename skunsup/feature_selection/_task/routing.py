"""Where the parameters of `fit` go, with scikit-learn's metadata routing on or off."""

import inspect
import warnings
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.validation import has_fit_parameter

from skunsup._core import versions
from skunsup._core.aliases import CV, Estimator, Params, Scoring
from skunsup._core.input import tables
from skunsup._core.input.validation import refuse_masked
from skunsup._core.input.weights import checked_weights
from skunsup._core.params import is_integer
from skunsup.feature_selection._task.criteria import Criterion, is_criterion


class Routed(NamedTuple):
    """The parameters of the estimator's `fit`, of the scorer and of the splitter."""

    fit: Params
    score: Params
    split: Params


def is_routing_on() -> bool:
    return get_config()["enable_metadata_routing"]


def scorer_for(estimator: Estimator, scoring: Scoring) -> Callable[..., float]:
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError(f"scoring must be one metric, since it ranks subsets; got {scoring!r}.")
    if is_criterion(scoring):
        return Criterion(scoring, estimator)
    scorer = check_scoring(estimator, scoring)
    # A name leaves the user no object on which to request the weights.
    if isinstance(scoring, str) and is_routing_on() and takes_weights(scorer):
        scorer.set_score_request(sample_weight=True)
    return scorer


def from_fit_to(method: str) -> MethodMapping:
    # A Pipeline calls fit_transform, whose routes older scikit-learn does not derive from fit's.
    mapping = MethodMapping().add(caller="fit", callee=method)
    return mapping.add(caller="fit_transform", callee=method)


def router_for(owner: str, estimator: Estimator, cv: CV, scoring: Scoring) -> MetadataRouter:
    # A number of folds becomes a group splitter when groups arrive.
    splitter = GroupKFold() if cv is None or is_integer(cv) else cv
    return (
        MetadataRouter(owner=owner)
        .add(estimator=estimator, method_mapping=from_fit_to("fit"))
        .add(splitter=splitter, method_mapping=from_fit_to("split"))
        .add(scorer=scorer_for(estimator, scoring), method_mapping=from_fit_to("score"))
    )


def route(estimator: Estimator, cv: CV, scoring: Scoring, params: Params, n_samples: int) -> Routed:
    params = {name: value for name, value in params.items() if value is not None}
    refuse_masked(params.get("groups"), "groups")
    if "sample_weight" in params:
        params["sample_weight"] = checked_weights(
            cast(ArrayLike, params["sample_weight"]), n_samples
        )
    if params and is_routing_on():
        routed = process_routing(
            router_for("The selector", estimator, cv, scoring), "fit", **params
        )
        return Routed(
            dict(routed.estimator.fit), dict(routed.scorer.score), dict(routed.splitter.split)
        )
    split = {"groups": params.pop("groups")} if "groups" in params else {}
    weights = params.pop("sample_weight", None)
    if weights is None:
        return Routed(params, {}, split)
    params = dict.fromkeys(_weight_parameters(estimator), weights) | params
    if takes_weights(estimator.score if scoring is None else scorer_for(estimator, scoring)):
        return Routed(params, {"sample_weight": weights}, split)
    warnings.warn("The scorer takes no sample_weight, so only the fits are weighted.", stacklevel=2)
    return Routed(params, {}, split)


def rows_of_params(params: Params, rows: np.ndarray, n_samples: int) -> Params:
    """Cut the parameters that have a value for each sample; pass the others whole."""

    def cut(value: object) -> object:
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        if shape[:1] != (n_samples,):
            return value
        is_table = tables.is_frame(value) or sparse.issparse(value)
        return tables.take_rows(value if is_table else np.asarray(value), rows)

    return {name: cut(value) for name, value in params.items()}


def takes_weights(scorer: Callable) -> bool:
    if hasattr(scorer, "set_score_request"):
        return versions.metric_takes_weights(scorer)
    parameters = inspect.signature(scorer).parameters.values()
    return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)


def _weight_parameters(estimator: Estimator) -> list[str]:
    """The names under which the model, and each step before it that can, takes weights."""
    if not isinstance(estimator, Pipeline):
        if not takes_weights(estimator.fit):
            raise ValueError(f"{type(estimator).__name__}.fit takes no sample_weight.")
        return ["sample_weight"]
    *steps, (last_name, last) = estimator.steps
    names = [
        name
        for name, step in steps
        if hasattr(step, "fit") and has_fit_parameter(step, "sample_weight")
    ]
    return [f"{name}__sample_weight" for name in names] + [
        f"{last_name}__{parameter}" for parameter in _weight_parameters(last)
    ]
