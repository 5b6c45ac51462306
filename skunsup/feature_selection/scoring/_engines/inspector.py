"""What a guide may ask about the model, whichever engine scores it."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from skunsup.feature_selection.scoring._checkpoint.journaled import JournaledScorer
from skunsup.feature_selection.scoring._engines.fast import FastScorer
from skunsup.feature_selection.scoring._engines.inspection import (
    ImportanceProbe,
    Importances,
    PredictionProbe,
    Probe,
)
from skunsup.feature_selection.scoring._engines.refit import RefitScorer
from skunsup.feature_selection.scoring._scorer import HeldOut, Scorer

# Shuffling each of all the columns predicts their number squared, times the rows. Past this many
# cells, that can cost more than the forward steps that it is to spare.
_MAX_SHUFFLED_CELLS = 3e8
# A booster's fit on all of a large table takes over twice its memory. A sample ranks as well.
_MAX_FITTED_CELLS = 2**22


class Inspector:
    """Every answer is None if the model or the scorer fails to give it.

    A guide only orders the work, so the errors of a model are left for its scores to report.
    `source` is the engine's scorer, `refit` its refits if it has any, and `scorer` is `source`
    behind the checkpoint if there is one.
    """

    def __init__(self, source: Scorer, refit: RefitScorer | None, scorer: Scorer) -> None:
        self._source = source
        self._refit = refit
        self._scorer = scorer
        estimator = source.task.estimator
        methods = ("predict_proba", "decision_function") if source.task.classes is not None else ()
        self.method = next((name for name in methods if hasattr(estimator, name)), "predict")

    def held_out(self, subset: np.ndarray) -> HeldOut | None:
        """The predictions of `method`."""
        try:
            return self._source.held_out_predictions(subset, self.method)
        except Exception:
            return None

    def importances(self, subset: np.ndarray) -> np.ndarray | None:
        try:
            return self._source.importances(subset)
        except Exception:
            return None

    def importances_on_one_fold(self, subset: np.ndarray) -> Importances | None:
        """For all the columns, say, whose fit is the dearest of a search."""
        if isinstance(self._source, FastScorer) and self._source.is_on_demand:
            return self._source.family_importances(subset, fold=0)
        if self._refit is None:
            has_own = type(self._source).importances is not Scorer.importances
            values = self.importances(subset) if has_own else None
            return None if values is None else Importances(values)
        probe = ImportanceProbe(_MAX_SHUFFLED_CELLS, _MAX_FITTED_CELLS)
        try:
            return self._refit.inspect(subset, probe, [0])[0]
        except Exception:
            return None

    def expect(self, question: Literal["held_out", "importances"] | None) -> None:
        """Have the coming fits keep what will next be asked about one of them."""
        probes: dict[str, Probe] = {
            "held_out": PredictionProbe(self.method),
            "importances": ImportanceProbe(),
        }
        if self._refit is not None:
            self._refit.findings.watch(None if question is None else probes[question])

    def recall(
        self, name: str, subset: np.ndarray, size: int, measure: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """The `size` numbers of ``measure(subset)``, which a checkpoint keeps for a replay."""
        if isinstance(self._scorer, JournaledScorer):
            return self._scorer.recall(name, subset, size, measure)
        return measure(subset)
