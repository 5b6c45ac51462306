"""How an engine scores leave-one-out, and what it says about that."""

from skunsup.feature_selection._task.folds import Folds
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._engines.fast import FastScorer
from skunsup.feature_selection.scoring._engines.refit import RefitScorer
from skunsup.feature_selection.scoring._family import Unsupported
from skunsup.feature_selection.scoring._leave_one_out.pooling import pooled_metric
from skunsup.feature_selection.scoring._leave_one_out.predictor import (
    AllRowsModel,
    LeftOutPredictor,
)
from skunsup.feature_selection.scoring._leave_one_out.scorers import (
    LeftOutScorer,
    PooledScorer,
    RowByRowScorer,
)


class LeaveOneOutChoice:
    """`folds` are those of a fast engine whose closed forms may be used, or else None.

    Attributes
    ----------
    scorer : LeftOutScorer or None
        None if `by_fold` itself does best, as on any other folds.
    """

    def __init__(
        self, by_fold: FastScorer | RefitScorer, folds: Folds | None, is_pooled: bool
    ) -> None:
        task = by_fold.task
        closed = None
        self._obstacle = None
        if folds is not None:
            try:
                if not (is_pooled or pooled_metric(task).is_compiled):
                    raise Unsupported("the scorer is called for each row")
                closed = AllRowsModel(task, folds.stages)
            except Unsupported as obstacle:
                self._obstacle = str(obstacle)
        self._predictor = LeftOutPredictor(by_fold, closed)
        self.scorer: LeftOutScorer | None = None
        if is_pooled:
            self.scorer = PooledScorer(task, self._predictor)
        elif closed is not None:
            self.scorer = RowByRowScorer(task, self._predictor)

    def pooled(self, task: Task) -> PooledScorer:
        """A scorer of the same predictions, for the task under another metric."""
        return PooledScorer(task, self._predictor)

    @property
    def description(self) -> str:
        """Sentences for the engine's reason, each with a space before it."""
        text = ""
        if self._obstacle is not None:
            text = f" Leave-one-out goes fold by fold, because {self._obstacle}."
        elif self._predictor.closed is not None:
            n_left = self._predictor.n_left
            exceptions = f", but for {n_left:,} predictions of one row" if n_left else ""
            text = f" Leave-one-out is in closed form{exceptions}."
        if isinstance(self.scorer, PooledScorer):
            text += " The metric is computed on the pooled predictions."
        return text
