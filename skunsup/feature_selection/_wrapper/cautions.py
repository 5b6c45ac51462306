"""Warnings that an answer rests on less than the scores that were asked for."""

from collections.abc import Iterator

from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from skunsup.feature_selection._wrapper.history import History
from skunsup.feature_selection._wrapper.nested_size import NestedSize
from skunsup.feature_selection._wrapper.search import SubsetSearch
from skunsup.feature_selection.scoring import Engine
from skunsup.optimize import CUT_SHORT


def cautions(
    search: SubsetSearch, engine: Engine, history: History, row: int, nested: NestedSize | None
) -> Iterator[Warning]:
    """Those for the answer in `row`."""
    if nested is not None and nested.was_cut:
        yield ConvergenceWarning(
            "The budget has cut the searches inside the folds, so the size was chosen among "
            "those that they reached. Raise max_evaluations or max_time to try all."
        )
    if nested is not None and nested.failure is not None:
        yield FitFailedWarning(
            "A search inside a fold could score no subset, so the sizes were not compared. "
            f"The first cause: {nested.failure}"
        )
    n_failed = search.recorder.n_failed
    if n_failed:
        yield FitFailedWarning(
            f"{n_failed} of {search.recorder.n_subsets} subsets have no score and rank last. "
            f"{_about_unfit_steps(search)}The first cause: {engine.first_failure}"
        )
    if search.cut_step is not None or search.was_cut_short:
        yield ConvergenceWarning(_about_budget(search))
    if search.lacks_baseline:
        yield ConvergenceWarning(
            "max_time ended before even all the columns had a score, so the answer is the first "
            f"choice of {search.guide.description}, and may be far worse than they are. Raise it."
        )
    if search.n_untried:
        yield ConvergenceWarning(
            f"The exhaustive search was cut by max_time: it scored {search.recorder.n_subsets:,} "
            f"subsets and left {search.n_untried:,}, taking the columns in the order of "
            f"{search.guide.description}. The answer is not proven to be the best."
        )
    if search.n_unproven_nodes is not None:
        yield ConvergenceWarning(
            f"Branch and bound was stopped by its limit after {search.n_unproven_nodes:,} nodes, "
            "so the answer is not proven to be the best. Raise max_evaluations or max_time, or "
            "narrow n_features_to_select."
        )
    n_arbitrary = search.n_arbitrary_choices(history.item_masks([row])[0])
    if n_arbitrary:
        yield UserWarning(
            f"Part of the selection is arbitrary: in {n_arbitrary} of its choices the best "
            "candidates had the same score with nothing gained, and no smooth loss told them "
            "apart. Keep fewer columns, or use a metric that does not saturate."
        )


def _about_unfit_steps(search: SubsetSearch) -> str:
    if not search.n_unfit_steps:
        return ""
    return (
        f"In {search.n_unfit_steps} of the steps none could be fitted, so there the column was "
        f"chosen by {search.guide.description}. "
    )


def _about_budget(search: SubsetSearch) -> str:
    cut = search.cut_step
    if cut is None:
        return CUT_SHORT
    which = "The first step" if cut.number == 1 else f"Step {cut.number}"
    rest = CUT_SHORT if search.was_cut_short else "Raise max_evaluations or max_time to try all."
    return (
        f"{which} was cut by the budget: it scored {cut.n_evaluated:,} of {cut.n_points:,} "
        f"candidates, in the order of {search.guide.description}. {rest}"
    )
