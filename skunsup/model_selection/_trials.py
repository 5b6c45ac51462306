"""Cross-validating candidates batch by batch through BaseSearchCV, which expects just one."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

_NON_FINITE = "One or more of the .* scores are non-finite"


class SplitOnce:
    """Gives every batch the same folds, even from a splitter that shuffles without a seed."""

    def __init__(self, splitter: Any) -> None:
        self._splitter = splitter
        self._splits: list = []

    def split(self, *data: Any, **params: Any) -> list:
        self._splits = self._splits or list(self._splitter.split(*data, **params))
        return self._splits


class Trials:
    """BaseSearchCV raises when a whole batch fails, so such batches are filed at the end."""

    def __init__(self, evaluate_candidates: Callable, cv: Any, refit: Any, error_score: Any):
        self._evaluate_candidates = evaluate_candidates
        self._refit = refit
        self._error_score = error_score
        self._cv = SplitOnce(cv) if hasattr(cv, "split") else None
        self._results: dict[str, Any] = {}
        self._unfiled: list[dict] = []

    def scores(self, candidates: list[dict]) -> np.ndarray:
        """The mean score of each candidate, by the metric that guides the search."""
        try:
            self._file(candidates)
        except ValueError as error:
            if self._error_score == "raise" or "fits failed" not in str(error):
                raise
            self._unfiled += candidates
            return np.full(len(candidates), float(self._error_score))
        return self._guiding_scores()[-len(candidates) :]

    def finish(self) -> None:
        """File the failures; if nothing else was fitted, this raises their error."""
        if self._unfiled and self._results:
            # Only a candidate that was fitted has spent time on scoring. It escorts the rest.
            escort = self._results["params"][self._results["mean_score_time"].argmax()]
            self._file([*self._unfiled, escort])
            self._forget_last_row()
        elif self._unfiled:
            self._file(self._unfiled)
        if n_bad := np.count_nonzero(~np.isfinite(self._guiding_scores())):
            warnings.warn(f"The test scores of {n_bad} candidates are non-finite.", stacklevel=2)

    def _file(self, candidates: list[dict]) -> None:
        with warnings.catch_warnings():
            # It would be repeated for each later batch.
            warnings.filterwarnings("ignore", _NON_FINITE)
            self._results = self._evaluate_candidates(candidates, self._cv)

    def _guiding_scores(self) -> np.ndarray:
        names = [name for name in self._results if name.startswith("mean_test_")]
        wanted = f"mean_test_{self._refit}"
        return self._results[wanted if wanted in names else names[0]]

    def _forget_last_row(self) -> None:
        """In place, since BaseSearchCV keeps this very dict as its ``cv_results_``."""
        for name, column in self._results.items():
            is_rank = name.startswith("rank_")
            self._results[name] = (
                column[:-1] - (column[:-1] > column[-1]) if is_rank else column[:-1]
            )
