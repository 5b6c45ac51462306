"""An estimator as its leading column-wise steps and the model behind them."""

from typing import NamedTuple

from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing

from skunsup._core import versions
from skunsup._core.aliases import Estimator, Params
from skunsup.feature_selection._task.columnwise import is_skipped, why_not_columnwise
from skunsup.feature_selection._task.routing import is_routing_on


class Stage(NamedTuple):
    """An unfitted estimator, and the parameters of its `fit` for all the rows."""

    estimator: Estimator
    params: Params


class Stages(NamedTuple):
    """No step is a Pipeline. If the model is one, `obstacle` says why it was not split further."""

    steps: list[Stage]
    model: Stage
    obstacle: str | None = None


def split_stages(estimator: Estimator, params: Params) -> Stages:
    whole = Stage(estimator, params)
    steps: list[Stage] = []
    model = whole
    obstacle = None
    try:
        while type(model.estimator) is Pipeline:
            pipeline = model.estimator
            name, first = pipeline.steps[0]
            if _may_transform_params(model):
                obstacle = "the Pipeline has transform_input"
                break
            if len(pipeline) == 1:
                model = Stage(first, _params_of_step(model, name))
                continue
            obstacle = why_not_columnwise(first)
            if obstacle:
                break
            steps += _flattened(Stage(first, _params_of_step(model, name)))
            model = Stage(pipeline[1:], _params_of_rest(model))
    except (TypeError, ValueError) as error:
        # A refit raises the Pipeline's own error.
        return Stages([], whole, f"the Pipeline is not well formed: {error}")
    if is_skipped(model.estimator):
        return Stages([], whole, "the Pipeline ends in no model")
    return Stages(steps, model, obstacle)


def _may_transform_params(stage: Stage) -> bool:
    """A default `transform_input` acts only on a validation set that is routed, under any alias."""
    pipeline, params = stage
    may_have_table = is_routing_on() and bool(params.keys() - {"sample_weight"})
    is_default_used = bool(pipeline.transform_input) and may_have_table
    return is_default_used or versions.has_own_transform_input(pipeline)


def _flattened(stage: Stage) -> list[Stage]:
    if is_skipped(stage.estimator):
        return []
    if type(stage.estimator) is not Pipeline:
        return [stage]
    parts = [Stage(step, _params_of_step(stage, name)) for name, step in stage.estimator.steps]
    return [step for part in parts for step in _flattened(part)]


def _params_of_step(pipeline: Stage, name: str) -> Params:
    if pipeline.params and is_routing_on():
        routed = process_routing(pipeline.estimator, "fit", **pipeline.params).get(name, {})
        return {**routed.get("fit", {}), **routed.get("fit_transform", {})}
    own = {}
    for key, value in pipeline.params.items():
        step, separator, parameter = key.partition("__")
        if not separator or step not in pipeline.estimator.named_steps:
            raise ValueError(f"no step takes the parameter {key!r}")
        if step == name:
            own[parameter] = value
    return own


def _params_of_rest(pipeline: Stage) -> Params:
    """Those of the Pipeline without its first step."""
    params = pipeline.params
    if params and is_routing_on():
        wanted = pipeline.estimator[1:].get_metadata_routing().consumes("fit", params)
        return {key: params[key] for key in wanted}
    first_name = pipeline.estimator.steps[0][0]
    return {key: value for key, value in params.items() if not key.startswith(f"{first_name}__")}
