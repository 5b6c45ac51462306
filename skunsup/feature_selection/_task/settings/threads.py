"""Keeping a model to one thread, where the workers already use the cores."""

from sklearn.base import clone

from skunsup._core.aliases import Estimator
from skunsup.feature_selection._task.composites import with_all_parts
from skunsup.feature_selection._task.settings.table import keys_of

# The boosters take all cores by default. Each has its parameter first, and then its aliases.
_THREAD_PARAMETERS = {
    "lightgbm": ("n_jobs", "num_threads", "num_thread", "nthread", "nthreads"),
    "xgboost": ("n_jobs", "nthread"),
    "catboost": ("thread_count",),
}


def single_threaded(model: Estimator) -> Estimator:
    """`model` itself if no part of it would start threads or jobs, and else a copy."""
    if not any(map(_limits, with_all_parts(model))):
        return model
    model = clone(model)
    for part in with_all_parts(model):
        if limits := _limits(part):
            part.set_params(**limits)
    return model


def _limits(part: Estimator) -> dict[str, int]:
    settings = part.get_params(deep=False)
    for key in keys_of(type(part)):
        if key in _THREAD_PARAMETERS:
            name, *aliases = _THREAD_PARAMETERS[key]
            return dict.fromkeys([name, *(settings.keys() & aliases)], 1)
    return {} if settings.get("n_jobs") in (None, 1) else {"n_jobs": 1}
