"""The plot of a search's progress."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skunsup.plot._display import Display, fitted


@dataclass(eq=False, repr=False)
class ProgressDisplay(Display):
    """The best value after each evaluation. Several can share one axes.

    Examples
    --------
    >>> from skunsup.optimize import BitStrings, maximize
    >>> from skunsup.plot import ProgressDisplay
    >>> display = ProgressDisplay.from_result(maximize(sum, BitStrings(20)), name="genetic")
    """

    history: np.ndarray
    name: str | None = None

    @classmethod
    def from_result(cls, result: Any, *, name: str | None = None, ax: Any = None) -> Self:
        """Plot the result of `maximize` or `minimize`."""
        return cls(result.history, name).plot(ax)

    @classmethod
    def from_estimator(cls, search: Any, *, name: str | None = None, ax: Any = None) -> Self:
        """Plot a fitted wrapper selector or hyperparameter search; of several metrics, its own."""
        results = fitted(search, "cv_results_")
        keys = (
            f"mean_test_{getattr(search, 'refit', '')}",
            *(k for k in results if k.startswith("mean_test_")),
        )
        scores = results[next(key for key in keys if key in results)]
        return cls(
            np.fmax.accumulate(np.where(results.get("dropped", False), np.nan, scores)), name
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        # A legend reads dollar signs as a formula.
        label = self.name and self.name.replace("$", r"\$")
        ax.step(np.arange(1, len(self.history) + 1), self.history, where="post", label=label)
        ax.set(xlabel="Evaluations", ylabel="Best value so far")
        if label:
            ax.legend()
