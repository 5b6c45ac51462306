"""Whether a task can take the fast path, and if not, what to change."""

import numpy as np
from sklearn.base import is_classifier

from skunsup._core.aliases import Estimator
from skunsup.feature_selection._task.criteria import Criterion
from skunsup.feature_selection._task.errors import error_text
from skunsup.feature_selection._task.folds import Folds
from skunsup.feature_selection._task.stages import Stages
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._engines.fitter import Fitter, whole_folds
from skunsup.feature_selection.scoring._engines.refit import RefitScorer
from skunsup.feature_selection.scoring._family import Family, Unsupported
from skunsup.feature_selection.scoring._metrics.criterion import CriterionMetric
from skunsup.feature_selection.scoring._metrics.metric import Metric
from skunsup.feature_selection.scoring._metrics.recognition import batch_metric, has_plain_target
from skunsup.feature_selection.scoring._metrics.stand_in import NeedsModel, ScorerMetric, StandIn
from skunsup.feature_selection.scoring._models import RANDOM_FAMILIES

# A scorer is tried on single columns. If so many cannot be fitted, the fault is hardly theirs.
_MAX_TRIAL_FITS = 5


def family_for(stages: Stages, families: list[type[Family]]) -> type[Family]:
    """Raises Unsupported unless one of `families` serves the model with its parameters."""
    if stages.obstacle is not None:
        raise Unsupported(stages.obstacle)
    model, params = stages.model
    family = next((family for family in families if type(model) in family.serves), None)
    if family is None:
        served = sorted({kind.__name__ for family in families for kind in family.serves})
        raise Unsupported(
            f"the fast engine serves {', '.join(served)}, and not this {type(model).__name__}"
        )
    family.check(model)
    unknown = params.keys() - ({"sample_weight"} if family.takes_weights else set())
    if unknown:
        raise Unsupported(f"the fast engine does not take the fit parameters {sorted(unknown)}")
    return family


def why_not_random_family(stages: Stages, is_asked_for: bool) -> str | None:
    """Why a model is refitted although one of `RANDOM_FAMILIES` serves its class, if it is."""
    model = stages.model.estimator
    if not any(type(model) in family.serves for family in RANDOM_FAMILIES):
        return None
    try:
        family_for(stages, RANDOM_FAMILIES)
    except Unsupported as obstacle:
        return str(obstacle)
    if is_asked_for:
        return None
    return (
        "engine='auto' gives exactly the scores of a refit. Use engine='fast' for this "
        f"{type(model).__name__}: it is many times faster, and equals a refit in distribution"
    )


def why_refits_are_cheaper(family: type[Family], stages: Stages, task: Task) -> str | None:
    train, test = task.splits[0]
    n_classes = 0 if task.classes is None else len(task.classes)
    return family.why_refits_are_cheaper(stages.model.estimator, len(train), len(test), n_classes)


def metric_for(folds: Folds, fallback: RefitScorer, is_pooled: bool) -> Metric:
    """Raises Unsupported unless the task can be scored from predictions."""
    task = folds.task
    model, params = folds.stages.model
    if not has_plain_target(task, model):
        wanted = "one column of labels" if is_classifier(model) else "numbers for a regressor"
        raise Unsupported(f"y is not {wanted}")
    unknown = task.score_params.keys() - {"sample_weight"}
    if unknown:
        raise Unsupported(f"the scorer takes the parameters {sorted(unknown)}")
    for given in (params.get("sample_weight"), task.score_params.get("sample_weight")):
        weights = np.asarray(given)
        if given is not None and not (weights.shape == task.X.shape[:1] and weights.min() >= 0):
            raise Unsupported("sample_weight is not one non-negative number for each row")
    if isinstance(task.scorer, Criterion):
        return CriterionMetric(task.scorer, is_classifier(model))
    metric = batch_metric(task, model)
    if metric is not None:
        return metric
    # A pooled scorer has shown that predictions will do, and cannot be tried on a fold.
    if not is_pooled:
        _try_scorer(task, model, fallback)
    return ScorerMetric(task.scorer, model)


def _try_scorer(task: Task, model: Estimator, fallback: RefitScorer) -> None:
    """Check on one real fit that the scorer gives a stand-in the score that it gives the model."""
    folds = whole_folds(task)
    fitter = Fitter(folds, folds.fresh(0))
    y = fitter.fold.y_test
    params = fitter.fold.score_params
    n_features = task.X.shape[1]
    for column in np.unique(np.linspace(0, n_features - 1, _MAX_TRIAL_FITS).astype(int)):
        fallback.n_refits += 1
        try:
            fitted, _, test = fitter.fit(np.arange(n_features) == column)
            expected = task.scorer(fitted, test, y, **params)
        except Exception as error:
            obstacle = f"the scorer could not be tried, for {error_text(error)}"
            continue

        def answer(method: str, fitted: Estimator = fitted, test: object = test) -> np.ndarray:
            return getattr(fitted, method)(test)

        stand_in = StandIn(model, getattr(fitted, "classes_", None), answer)
        try:
            found = task.scorer(stand_in, stand_in.rows, y, **params)
            if np.array_equal(found, expected, equal_nan=True):
                return
            detail = "it gives another value from them"
        except Exception as error:
            detail = str(error) if isinstance(error, NeedsModel) else "it reads X or the model"
        obstacle = f"the scorer needs more than predictions ({detail}); make_scorer's do not"
        break
    raise Unsupported(obstacle)
