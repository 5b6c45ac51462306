"""What a fitted selector shows in a notebook."""

from collections.abc import Callable, Iterator
from html import escape
from typing import NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.utils import estimator_html_repr

from skunsup.feature_selection._base import BaseSelector

# A longer table, or a longer list in one cell, is no longer read at a glance.
_MAX_ROWS = 40
_MAX_NAMES_IN_ROW = 12
_MAX_ROWS_LEFT_OUT = 5


class _Row(NamedTuple):
    rank: int
    columns: np.ndarray
    # That of these columns with all that rank before them; NaN if that subset is no size's best.
    score: float
    gain: float


class SummaryAboveDiagram(BaseSelector):
    """Puts `_summary_html` above scikit-learn's diagram, once the selector is fitted."""

    def _summary_html(self) -> str:
        raise NotImplementedError

    @property
    def _repr_html_(self) -> Callable[[], str]:
        return self._html if self._shows_summary() else super()._repr_html_

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        if not self._shows_summary():
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self._html()}

    def _shows_summary(self) -> bool:
        # An unfitted selector lacks these, as does one that release 0.1.0 has pickled.
        has_summary = hasattr(self, "ranking_") and hasattr(self, "engine_reason_")
        return has_summary and get_config()["display"] == "diagram"

    def _html(self) -> str:
        return self._summary_html() + estimator_html_repr(self)


class NotebookSummary(SummaryAboveDiagram):
    """Shows what a wrapper chose, in what order and for what gain."""

    ranking_: np.ndarray
    best_by_size_: dict[int, dict]
    best_score_: float
    engine_: str
    engine_reason_: str

    def _summary_html(self) -> str:
        n_kept_ranks = self.ranking_[self.support_].max()
        n_shown = min(n_kept_ranks + _MAX_ROWS_LEFT_OUT, _MAX_ROWS, self.ranking_.max())
        lines = [self._row_html(row) for row in self._rows(n_shown)]
        n_hidden = np.count_nonzero(self.ranking_ > n_shown)
        if n_hidden:
            lines.append(f'<tr><td colspan="5">and {n_hidden:,} more in ranking_</td></tr>')
        heads = "".join(f"<th>{head}</th>" for head in ("Rank", "Columns", "Kept", "Score", "Gain"))
        cost = f" that cost {self.cost_:g}" if hasattr(self, "cost_") else ""
        return (
            f"<div><p><b>{self.support_.sum():,} of {len(self.support_):,} columns</b>{cost}, "
            f"with a score of {self.best_score_:.4g} in the search. "
            f"Engine: {self.engine_}. <code>{escape(self.engine_reason_)}</code></p>"
            f"<table><thead><tr>{heads}</tr></thead><tbody>{''.join(lines)}</tbody></table></div>"
        )

    def _rows(self, n_ranks: int) -> Iterator[_Row]:
        score_of = {
            best["features"]: best["mean_test_score"] for best in self.best_by_size_.values()
        }
        score_of[tuple(np.flatnonzero(self.support_).tolist())] = self.best_score_
        previous = np.nan
        for rank in range(1, n_ranks + 1):
            so_far = tuple(np.flatnonzero(self.ranking_ <= rank).tolist())
            score = float(score_of.get(so_far, np.nan))
            yield _Row(rank, np.flatnonzero(self.ranking_ == rank), score, score - previous)
            previous = score

    def _row_html(self, row: _Row) -> str:
        shown = row.columns[:_MAX_NAMES_IN_ROW]
        if hasattr(self, "feature_names_in_"):
            names = ", ".join(self.feature_names_in_[shown])
        else:
            names = ", ".join(f"x{at}" for at in shown)
        if len(shown) < len(row.columns):
            names += f" and {len(row.columns) - len(shown):,} more"
        cells = [
            str(row.rank),
            # Between dollar signs a notebook would find mathematics, but it leaves code alone.
            f"<code>{escape(names)}</code>",
            "yes" if self.support_[shown[0]] else "no",
            "" if np.isnan(row.score) else f"{row.score:.4g}",
            "" if np.isnan(row.gain) else f"{row.gain:+.3g}",
        ]
        return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
