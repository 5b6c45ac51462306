"""Ranking the candidates of a greedy step by what the model has shown so far."""

import math
from functools import cached_property

import numpy as np

from skunsup._core.execution import stopping
from skunsup.feature_selection._items import Items
from skunsup.feature_selection._wrapper.guide import Guide
from skunsup.feature_selection._wrapper.linear_merit import LinearMerit
from skunsup.feature_selection._wrapper.residual_merit import ResidualMerit
from skunsup.feature_selection.scoring import Blocks, Importances, Inspector, Step, Task


class ModelGuide(Guide):
    """Removals go by the model's importances. Additions go by two rankings in turn.

    One is what a column explains of the current residuals, which knows what is redundant. The other
    is its importance in one fit on all the columns, which knows what matters only in company.
    Where the model gives no answer, or none by `deadline`, linear correlation stands in. `prior` is
    a merit of each column that takes the place of those importances, and so spares that fit.
    """

    description = "the shortlist's guide"

    def __init__(
        self,
        task: Task,
        merit: LinearMerit,
        inspector: Inspector,
        prior: np.ndarray | None = None,
        deadline: float = math.inf,
    ) -> None:
        super().__init__(merit)
        self._task = task
        self._inspector = inspector
        self._prior = prior
        self._deadline = deadline
        self._residuals = ResidualMerit(task)
        self._latest: dict[tuple[bytes, bool], np.ndarray] = {}
        # A search may begin by scoring all the columns, whose importances every guide needs.
        inspector.expect("importances")

    def order(self, step: Step) -> np.ndarray:
        try:
            with stopping.under(stopping.with_deadline(self._deadline)):
                return self._order_by_model(step)
        except stopping.OutOfTime:
            return super().order(step)

    def _order_by_model(self, step: Step) -> np.ndarray:
        merits = _of_blocks(self._merits(step), step.blocks)
        if not step.adding:
            return np.argsort(merits, kind="stable")
        importances = _of_blocks(self._of_all.values, step.blocks)
        if not importances.any():
            return np.argsort(-merits, kind="stable")
        return _in_turn(merits, importances)

    def order_of_items(self, items: Items) -> np.ndarray:
        order = super().order_of_items(items)
        # No step follows, so the search's fits need not predict for one.
        self._inspector.expect(None)
        return order

    def _merits(self, step: Step) -> np.ndarray:
        """For each column. Ties and cut steps ask about a step again, so the latest is kept."""
        key = step.base.tobytes(), step.adding
        if key not in self._latest:
            name = "residuals" if step.adding else "importances"
            measure = self._measure_residuals if step.adding else self._measure_importances
            merits = self._inspector.recall(name, step.base, len(step.base), measure)
            self._latest = {key: merits}
            if step.adding:
                self._inspector.expect(None if self._is_linear else "held_out")
            else:
                self._inspector.expect("importances")
        return self._latest[key]

    @property
    def _is_linear(self) -> bool:
        """Whether correlation is the measure, since the model could not use what bins find."""
        return self._of_all.is_linear or self._task.y is None

    def _measure_residuals(self, base: np.ndarray) -> np.ndarray:
        if self._is_linear:
            return self._merit.beside(base)
        if not base.any():
            return self._residuals.beside(base, None, self._inspector.method)
        held_out = self._inspector.held_out(base)
        if held_out is None:
            return self._merit.beside(base)
        return self._residuals.beside(base, held_out, self._inspector.method)

    def _measure_importances(self, base: np.ndarray) -> np.ndarray:
        importances = self._inspector.importances(base)
        return self._merit.alone if importances is None else np.nan_to_num(importances)

    @cached_property
    def _of_all(self) -> Importances:
        """Those of the fit on all the columns. A checkpoint holds `is_linear` as a last number."""

        def measure(subset: np.ndarray) -> np.ndarray:
            found = self._inspector.importances_on_one_fold(subset)
            found = found or Importances(np.zeros(len(subset)))
            return np.append(np.nan_to_num(found.values), found.is_linear)

        fitted = np.ones(self._task.X.shape[1], dtype=bool)
        if self._prior is not None:
            # One column is enough to show whether the model is linear.
            fitted = np.arange(len(fitted)) == self._prior.argmax()
        numbers = self._inspector.recall("all", fitted, len(fitted) + 1, measure)
        values = numbers[:-1] if self._prior is None else self._prior
        return Importances(values, is_linear=bool(numbers[-1]))


def _of_blocks(merits: np.ndarray, blocks: Blocks) -> np.ndarray:
    """A block is as good as its best column, or as all of them together if that is more.

    Their sum is divided by the root of their number, so that a wide block of noise gains nothing.
    """
    pooled = blocks.reduce(np.add, merits) / np.sqrt(blocks.widths)
    return np.maximum(blocks.reduce(np.maximum, merits), pooled)


def _in_turn(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The rows in the order in which two rankings, taking turns, name them."""
    named = np.column_stack([np.argsort(-merits, kind="stable") for merits in (first, second)])
    _, first_mentions = np.unique(named, return_index=True)
    return np.argsort(first_mentions)
