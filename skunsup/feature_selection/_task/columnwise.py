"""Pipeline steps that map column i to column i commute with selection, so they run once a fold."""

from typing import Any

from sklearn import get_config
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.metadata_routing import process_routing

_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)


def split_columnwise(estimator: Any) -> tuple[list, Any]:
    """The leading column-wise steps of a Pipeline, and the estimator that the rest make up."""
    if type(estimator) is not Pipeline:
        return [], estimator
    steps = [step for _, step in estimator.steps]
    n = next((at for at, step in enumerate(steps[:-1]) if not _is_columnwise(step)), len(steps) - 1)
    if n == len(steps) - 1:
        return steps[:n] or ["passthrough"], steps[-1]
    return steps[:n], estimator[n:]


def params_by_step(pipeline: Pipeline, n_steps: int, params: dict) -> tuple[list[dict], dict]:
    """The fit parameters of each of the first `n_steps`, and those of the rest."""
    names = [name for name, _ in pipeline.steps]
    leading, rest = names[:n_steps], names[min(n_steps, len(names) - 1) :]
    if params and get_config()["enable_metadata_routing"]:
        routed = process_routing(pipeline, "fit", **params)
        own = {
            name: {**routed[name].get("fit", {}), **routed[name].get("fit_transform", {})}
            for name in routed
        }
        if len(rest) > 1:
            wanted = pipeline[n_steps:].get_metadata_routing().consumes("fit", params)
            return [own.get(name, {}) for name in leading], {name: params[name] for name in wanted}
        return [own.get(name, {}) for name in leading], own[rest[0]]
    own = {name: {} for name in names}
    for key, value in params.items():
        step, parameter = key.split("__", 1)
        own[step][parameter] = value
    later = {key: value for key, value in params.items() if key.split("__")[0] in rest}
    return [own[name] for name in leading], own[rest[0]] if len(rest) == 1 else later


def fit_steps(steps: list, X: Any, params: list[dict]) -> list:
    """Fit clones of `steps` in turn; raise if an imputer drops a column that is all missing."""
    fitted: list = []
    for step, own in zip(steps, params, strict=True):
        if hasattr(step, "fit"):
            X = transform(fitted[-1:], X)
            fitted.append(clone(step).set_output(transform="default").fit(X, **own))
            if type(step) is SimpleImputer and len(fitted[-1].get_feature_names_out()) < X.shape[1]:
                raise ValueError("The imputer drops a column.")
    return fitted


def transform(fitted_steps: list, X: Any) -> Any:
    for step in fitted_steps:
        X = step.transform(X)
    return X


def _is_columnwise(step: Any) -> bool:
    if type(step) is SimpleImputer:
        return not step.add_indicator
    return step is None or step == "passthrough" or type(step) in _SCALERS
