"""The record of every subset scored, and the rules that choose among them."""

from typing import Any, TypeAlias

import numpy as np

from skunsup.feature_selection._items import Items, column_masks
from skunsup.optimize._subsets import Batch, Flips, subset_sizes

# Plain arrays, with a row for each subset in "scores", "sizes", "dropped", "base" and "flip".
# A subset is the packed mask ``bases[base]`` over items, with the item `flip` changed unless
# that is -1. A greedy step thus stores one mask, however many subsets it scores.
Record: TypeAlias = dict[str, np.ndarray]


class Ledger:
    """Collects scores while a search runs."""

    def __init__(self, items: Items) -> None:
        self._items = items
        self._entries: list[tuple[np.ndarray, ...]] = []
        self._n_bases = 0
        self._best_mean, self._best_scores, self.best_size = -np.inf, np.zeros(1), 0

    def __bool__(self) -> bool:
        return bool(self._entries)

    def add(self, subsets: Batch, scores: np.ndarray, dropped: np.ndarray) -> None:
        if isinstance(subsets, Flips):
            masks, base, flip = subsets.base[None], np.zeros(len(subsets), int), subsets.positions
        else:
            masks, base, flip = subsets, np.arange(len(subsets)), np.full(len(subsets), -1)
        sizes = subset_sizes(subsets) + self._items.n_fixed
        bases = np.packbits(masks, axis=1)
        self._entries.append((scores, sizes, dropped, bases, base + self._n_bases, flip))
        self._n_bases += len(masks)
        means = np.fmax(mean_scores(scores), -np.inf)
        if means[top := means.argmax()] > self._best_mean:
            self._best_mean, self._best_scores, self.best_size = means[top], scores[top], sizes[top]

    def noise(self) -> float:
        """The standard error of the best score so far."""
        return _standard_error(self._best_scores)

    def describe(self) -> str:
        return f"best {self._best_mean:.4f} with {self.best_size} features"

    def record(self) -> Record:
        names = "scores", "sizes", "dropped", "bases", "base", "flip"
        arrays = map(np.concatenate, zip(*self._entries, strict=True))
        return dict(zip(names, arrays, strict=True), item_of_column=self._items.of_column)


def mean_scores(scores: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return scores.sum(axis=1) / scores.shape[1]


def item_masks(record: Record, rows: Any) -> np.ndarray:
    n_items = record["item_of_column"].max() + 1
    masks = np.unpackbits(record["bases"][record["base"][rows]], axis=1, count=n_items).view(bool)
    flips = record["flip"][rows]
    flipped = np.flatnonzero(flips >= 0)
    masks[flipped, flips[flipped]] ^= True
    return masks


def supports(record: Record, rows: Any) -> np.ndarray:
    return column_masks(item_masks(record, rows), record["item_of_column"])


def best_row_by_size(record: Record) -> np.ndarray:
    """By rising size, the row with the best score, the first of equals; none without a score."""
    means = mean_scores(record["scores"])
    rows = np.flatnonzero(~np.isnan(means))
    sizes = record["sizes"][rows]
    best = np.full(sizes.max(initial=0) + 1, -np.inf)
    np.maximum.at(best, sizes, means[rows])
    winners = rows[means[rows] == best[sizes]]
    return winners[np.unique(record["sizes"][winners], return_index=True)[1]]


def smallest_good_row(record: Record, rows: np.ndarray, *, within_error: bool) -> int:
    """The first of `rows` to equal the best score, or to be within its standard error."""
    means = mean_scores(record["scores"][rows])
    top = means.argmax()
    if not np.isfinite(means[top]):
        return rows[top]
    # A perfect fit leaves only rounding errors, which must not favour further columns.
    slack = 1e-12 * max(abs(means[top]), abs(means[np.isfinite(means)][0]))
    slack += _standard_error(record["scores"][rows[top]]) if within_error else 0
    return rows[(means >= means[top] - slack).argmax()]


def results_table(record: Record, rows: np.ndarray) -> dict[str, Any]:
    """The columns of ``cv_results_`` for `rows`."""
    scores, features = record["scores"][rows], []
    # Sharing the integers keeps a long search's tuples small.
    positions = np.arange(len(record["item_of_column"])).astype(object)
    for start in range(0, len(rows), 1024):
        features += [
            tuple(positions[mask]) for mask in supports(record, rows[start : start + 1024])
        ]
    with np.errstate(invalid="ignore"):
        spread = scores.std(axis=1)
    return {
        "features": features,
        "n_features": record["sizes"][rows],
        "mean_test_score": mean_scores(scores),
        "std_test_score": spread,
        **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
        "dropped": record["dropped"][rows],
    }


def best_by_size(record: Record) -> dict[int, dict[str, Any]]:
    table = results_table(record, best_row_by_size(record))
    names = "features", "mean_test_score", "std_test_score"
    return {
        int(size): {name: table[name][row] for name in names}
        for row, size in enumerate(table["n_features"])
    }


def _standard_error(scores: np.ndarray) -> float:
    if len(scores) < 2 or not np.isfinite(scores).all():
        return 0.0
    return float(scores.std(ddof=1) / np.sqrt(len(scores)))
