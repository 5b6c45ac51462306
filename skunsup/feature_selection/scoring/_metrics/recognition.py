"""From a scorer to its batch form, if it has one."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple, TypeAlias, cast

from sklearn import metrics
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from skunsup._core import versions
from skunsup._core.aliases import Estimator, Params
from skunsup.decomposition import PLS, LinearDiscriminantAnalysis
from skunsup.feature_selection._task.criteria import is_criterion
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection._task.tweedie import GENERALIZED_LINEAR, tweedie_power
from skunsup.feature_selection.scoring._family import Response
from skunsup.feature_selection.scoring._metrics import of_labels, of_scores, of_values, smooth
from skunsup.feature_selection.scoring._metrics.metric import BatchMetric
from skunsup.feature_selection.scoring._metrics.of_rows import row_form

# The estimator's methods that a response stands for.
PREDICTING_METHODS = "predict", "predict_proba", "decision_function"


class _Request(NamedTuple):
    """How a scorer calls its metric."""

    response: Response
    # The keyword arguments. A builder takes out those that it understands.
    options: Params
    labels: list


# Gives the function for a BatchMetric, or None if the request is not served.
_Builder: TypeAlias = Callable[[_Request], Callable | None]


def batch_metric(task: Task, model: Estimator) -> BatchMetric | None:
    """The batch form of the task's scorer, if there is one that suits `model` and the target."""
    if not has_plain_target(task, model) or task.score_params.keys() - {"sample_weight"}:
        return None
    recipe = _recipe(task, model)
    if recipe is None:
        return None
    method = next((method for method in recipe.methods if hasattr(model, method)), None)
    if method is None:
        return None
    labels = [] if task.classes is None else task.classes.tolist()
    request = _Request(response_of(method, model), dict(recipe.options), labels)
    function = _BUILDERS[recipe.function](request)
    if function is None or request.options:
        return None
    is_ranking = recipe.function in (metrics.roc_auc_score, metrics.average_precision_score)
    return BatchMetric(
        request.response, function, recipe.greater_is_better, is_ranking, row_form(function)
    )


def is_squared_error(task: Task) -> bool:
    """Whether the task's scorer is R² or a mean of squared errors, which tie only together."""
    recipe = _recipe(task, task.estimator)
    squared = metrics.r2_score, metrics.mean_squared_error, metrics.root_mean_squared_error
    return recipe is not None and recipe.function in squared


def has_plain_target(task: Task, model: Estimator) -> bool:
    """Whether y is one column of labels for a classifier, or numbers for a regressor."""
    if task.classes is not None:
        return True
    return is_regressor(model) and task.y is not None and task.y.dtype.kind in "biuf"


def response_of(method: str, model: Estimator) -> Response:
    if method == "predict":
        return "labels" if is_classifier(model) else "values"
    return "probabilities" if method == "predict_proba" else "decisions"


def method_of(response: Response) -> str:
    if response in ("labels", "values"):
        return "predict"
    return "predict_proba" if response == "probabilities" else "decision_function"


def own_recipe(model: Estimator) -> versions.ScorerRecipe | None:
    """The metric that equals the model's own `score`, if that is a usual one."""
    while type(model) is Pipeline:
        model = model[-1]
    method = getattr(type(model), "score", None)
    if method in (
        ClassifierMixin.score,
        KNeighborsClassifier.score,
        LinearDiscriminantAnalysis.score,
    ):
        return _recipe_by_name("accuracy")
    if type(model) in GENERALIZED_LINEAR:
        options: Params = {"power": tweedie_power(model)}
        return versions.ScorerRecipe(metrics.d2_tweedie_score, ("predict",), True, options)
    return _recipe_by_name("r2") if method in (RegressorMixin.score, PLS.score) else None


def _recipe(task: Task, model: Estimator) -> versions.ScorerRecipe | None:
    if task.scoring is None:
        return own_recipe(model)
    if is_criterion(task.scoring):
        return None
    if isinstance(task.scoring, str):
        return _recipe_by_name(task.scoring)
    return versions.scorer_recipe(task.scoring, _BUILDERS)


@cache
def _recipe_by_name(name: str) -> versions.ScorerRecipe | None:
    return versions.scorer_recipe(metrics.get_scorer(name), _BUILDERS)


def _plain(response: Response, function: Callable, request: _Request) -> Callable | None:
    return function if request.response == response else None


def _ratio(ratio: Callable, request: _Request) -> Callable | None:
    average = request.options.pop("average", "binary")
    label = request.options.pop("pos_label", 1)
    zero_division = request.options.pop("zero_division", "warn")
    if request.response != "labels" or zero_division not in ("warn", 0, 1):
        return None
    positive = 0
    if average == "binary" and len(request.labels) == 2 and label in request.labels:
        positive = request.labels.index(label)
    elif average not in ("macro", "micro", "weighted"):
        return None
    return partial(
        of_labels.averaged_ratio,
        ratio=ratio,
        average=str(average),
        positive=positive,
        zero_division=float(zero_division == 1),
    )


def _roc_auc(request: _Request) -> Callable | None:
    is_served = request.response in ("decisions", "probabilities") and len(request.labels) == 2
    return partial(of_scores.roc_auc, response=request.response) if is_served else None


def _average_precision(request: _Request) -> Callable | None:
    if request.response not in ("decisions", "probabilities"):
        return None
    function = partial(of_scores.average_precision, response=request.response)
    if len(request.labels) > 2:
        return partial(function, positive=None)
    label = request.options.pop("pos_label", 1)
    is_known = label in request.labels
    return partial(function, positive=request.labels.index(label)) if is_known else None


def _brier(request: _Request) -> Callable | None:
    if request.response != "probabilities":
        return None
    if len(request.labels) > 2:
        return partial(of_scores.brier, positive=None) if versions.has_multiclass_brier() else None
    # Text has no positive class by default, and scikit-learn says so.
    greater = None if isinstance(request.labels[-1], str) else request.labels[-1]
    label = request.options.pop("pos_label", greater)
    is_known = label in request.labels
    return partial(of_scores.brier, positive=request.labels.index(label)) if is_known else None


def _tweedie(function: Callable, power: float, request: _Request) -> Callable | None:
    power = cast(float, request.options.pop("power", power))
    is_served = request.response == "values" and (power == 0 or power >= 1)
    return partial(function, power=power) if is_served else None


def _smooth(function: Callable, request: _Request) -> Callable:
    del request.options["classes"]
    return function


_BUILDERS: dict[Callable, _Builder] = {
    metrics.r2_score: partial(_plain, "values", of_values.r2),
    metrics.mean_squared_error: partial(_plain, "values", of_values.mean_squared_error),
    metrics.root_mean_squared_error: partial(_plain, "values", of_values.root_mean_squared_error),
    metrics.mean_absolute_error: partial(_plain, "values", of_values.mean_absolute_error),
    metrics.mean_poisson_deviance: partial(_tweedie, of_values.mean_deviance, 1),
    metrics.mean_gamma_deviance: partial(_tweedie, of_values.mean_deviance, 2),
    metrics.mean_tweedie_deviance: partial(_tweedie, of_values.mean_deviance, 0),
    metrics.d2_tweedie_score: partial(_tweedie, of_values.deviance_explained, 0),
    metrics.accuracy_score: partial(_plain, "labels", of_labels.accuracy),
    metrics.balanced_accuracy_score: partial(_plain, "labels", of_labels.balanced_accuracy),
    metrics.matthews_corrcoef: partial(_plain, "labels", of_labels.matthews),
    metrics.precision_score: partial(_ratio, of_labels.precision),
    metrics.recall_score: partial(_ratio, of_labels.recall),
    metrics.f1_score: partial(_ratio, of_labels.f1),
    metrics.log_loss: partial(_plain, "probabilities", of_scores.log_loss),
    metrics.brier_score_loss: _brier,
    metrics.roc_auc_score: _roc_auc,
    metrics.average_precision_score: _average_precision,
    smooth.probability_loss: partial(_smooth, smooth.of_probabilities),
    smooth.margin_loss: partial(_smooth, smooth.of_decisions),
}
