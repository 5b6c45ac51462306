"""A fitted AutoSelector in a few lines of text."""

import numpy as np

from skunsup.feature_selection._nested.paths import ALL_COLUMNS

# A longer list is no longer read at a glance.
_MAX_NAMES = 10


def headline(method: str, n_kept: int, n_features: int, is_at_chance: bool) -> str:
    if method == ALL_COLUMNS:
        cause = "no subset is clearly above chance" if is_at_chance else "no subset scores better"
        return f"Selection does not help: {cause}. Kept all {n_features:,} columns."
    doubt = " They are not clearly above chance, and may be arbitrary." if is_at_chance else ""
    return f"Kept {n_kept:,} of {n_features:,} columns. Method: {method}.{doubt}"


def scores_line(held_out: float, baseline: float) -> str:
    verdict = " The model is smaller, and no better." if held_out < baseline else ""
    return f"Held-out score: {held_out:.3g}, against {baseline:.3g} with all columns.{verdict}"


def names_line(names: list[str]) -> str:
    rest = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return f"Best first: {', '.join(names[:_MAX_NAMES])}{rest}."


def best_of_each_method(results: dict[str, np.ndarray]) -> list[str]:
    """A table, from ``cv_results_``."""
    methods = results["method"]
    means = np.fmax(results["mean_test_score"], -np.inf)
    width = max(map(len, [*methods, "method"]))
    lines = [f"{'method':<{width}}  best size  score"]
    for method in dict.fromkeys(methods):
        rows = np.flatnonzero(methods == method)
        best = rows[means[rows].argmax()]
        score = results["mean_test_score"][best]
        lines.append(f"{method:<{width}}  {results['n_features'][best]:>9,}  {score:.3g}")
    return lines
