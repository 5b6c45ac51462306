"""Every subset that a search has scored, with its scores."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from skunsup._core.execution.chunks import slices
from skunsup.feature_selection._costs import rounded_costs, with_slack
from skunsup.feature_selection._items import Items, column_masks
from skunsup.feature_selection._wrapper.ties import rounded
from skunsup.feature_selection.scoring import Scores
from skunsup.optimize import Batch, Flips, subset_sizes

# Masks are unpacked this many at a time, since all of a wide search's would not fit in memory.
_ROWS_PER_PIECE = 1024
# An exhaustive search of more subsets than this keeps only so many of the best of each size.
_MAX_LISTED_ROWS = 2**16
_KEPT_PER_SIZE = 100
# Such a history is thinned whenever it has grown by so many scores.
_CELLS_BETWEEN_THINNINGS = 2**18
_ADDED_SINCE_0_1: dict = {
    "preferred": np.empty(0, dtype=int),
    "costs": np.empty(0),
    "max_cost": np.inf,
}


class History(NamedTuple):
    """A row for each subset, in the order scored.

    A subset is the packed mask ``bases[base[row]]`` over items, with the item ``flip[row]``
    changed unless that is -1. A greedy step thus stores one mask, however many subsets it scores.
    `preferred` lists the rows that have won a tie, in the order in which they did. `costs` is
    empty if the columns have none.
    """

    values: np.ndarray
    standard_errors: np.ndarray
    by_fold: np.ndarray
    sizes: np.ndarray
    dropped: np.ndarray
    bases: np.ndarray
    base: np.ndarray
    flip: np.ndarray
    item_of_column: np.ndarray
    preferred: np.ndarray
    costs: np.ndarray
    max_cost: float

    @classmethod
    def from_arrays(cls, arrays: dict) -> Self:
        """Read what a fitted selector stores. Release 0.1.0 stored only the folds' scores."""
        arrays = _ADDED_SINCE_0_1 | arrays
        if "scores" in arrays:
            arrays |= Scores.from_folds(arrays.pop("scores"))._asdict()
        return cls(**arrays)

    def item_masks(self, rows: ArrayLike) -> np.ndarray:
        rows = np.asarray(rows)
        packed = self.bases[self.base[rows]]
        masks = np.unpackbits(packed, axis=1, count=self.item_of_column.max() + 1).view(bool)
        flips = self.flip[rows]
        flipped = np.flatnonzero(flips >= 0)
        masks[flipped, flips[flipped]] ^= True
        return masks

    def supports(self, rows: ArrayLike) -> np.ndarray:
        return column_masks(self.item_masks(rows), self.item_of_column)

    def failed_rows(self) -> np.ndarray:
        return np.flatnonzero(np.isnan(self.values) & ~self.dropped)

    def affordable_rows(self) -> np.ndarray:
        """Those that have a score, within `max_cost`."""
        is_listed = ~np.isnan(self.values)
        if len(self.costs):
            is_listed &= self.costs <= with_slack(self.max_cost)
        return np.flatnonzero(is_listed)

    def front_rows(self) -> np.ndarray:
        """By rising cost, the rows that beat all that cost no more, within `max_cost` or not."""
        return _front(self.values, self.costs, self.sizes)

    def best_rows(self) -> np.ndarray:
        """By rising size, the best affordable row: of equals the cheapest, preferred or first."""
        affordable = self.affordable_rows()
        preferred = self.preferred[np.isin(self.preferred, affordable)]
        rows = np.concatenate([preferred[::-1], affordable])
        if len(self.costs):
            rows = rows[np.argsort(self.costs[rows], kind="stable")]
        values = rounded(self.values[rows])
        sizes = self.sizes[rows]
        best = np.full(sizes.max(initial=0) + 1, -np.inf)
        np.maximum.at(best, sizes, values)
        winners = rows[values == best[sizes]]
        _, firsts = np.unique(self.sizes[winners], return_index=True)
        return winners[firsts]

    def table(self, rows: np.ndarray, names: np.ndarray | None) -> dict[str, list | np.ndarray]:
        """The columns of ``cv_results_`` for `rows`. `names` are those of the columns of X."""
        # Sharing the integers keeps a long search's tuples small.
        positions = np.arange(len(self.item_of_column)).astype(object)
        labels = {"features": positions} | ({} if names is None else {"feature_names": names})
        subsets: dict[str, list] = {key: [] for key in labels}
        for piece in slices(len(rows), _ROWS_PER_PIECE):
            masks = self.supports(rows[piece])
            for key, of_column in labels.items():
                subsets[key] += [tuple(of_column[mask]) for mask in masks]
        by_fold = self.by_fold[rows]
        with np.errstate(invalid="ignore"):
            spread = by_fold.std(axis=1) if by_fold.shape[1] else self.standard_errors[rows]
        return {
            **subsets,
            "n_features": self.sizes[rows],
            **({"cost": self.costs[rows]} if len(self.costs) else {}),
            "mean_test_score": self.values[rows],
            "std_test_score": spread,
            **{f"split{fold}_test_score": column for fold, column in enumerate(by_fold.T)},
            "dropped": self.dropped[rows],
        }

    def best_by_size(self, names: np.ndarray | None) -> dict[int, dict[str, tuple | float]]:
        rows = self.best_rows()
        return dict(zip(self.sizes[rows].tolist(), self._records(rows, names), strict=True))

    def best_by_cost(self, names: np.ndarray | None) -> dict[float, dict[str, tuple | float]]:
        rows = self.front_rows()
        return dict(zip(self.costs[rows].tolist(), self._records(rows, names), strict=True))

    def _records(self, rows: np.ndarray, names: np.ndarray | None) -> list[dict]:
        table = self.table(rows, names)
        keys = "features", "feature_names", "cost", "mean_test_score", "std_test_score"
        return [{key: table[key][at] for key in keys if key in table} for at in range(len(rows))]


class Recorder:
    """Collects the history while a search runs, and follows its best score.

    If `row_error` is given, it gives the best subset's standard error in place of the scorer.
    `n_listed` is the number of subsets that an exhaustive search will list.

    Attributes
    ----------
    n_subsets, n_failed : int
        How many have been scored, and how many of those have no score, kept or not.
    """

    def __init__(
        self, items: Items, row_error: Callable[[np.ndarray], float] | None, n_listed: int = 0
    ) -> None:
        self.best_value = -np.inf
        self.best_size = 0
        self.n_subsets = 0
        self.n_failed = 0
        self._is_thinned = n_listed > _MAX_LISTED_ROWS
        self._n_new_cells = 0
        self._items = items
        self._item_costs = None if items.costs is None else items.item_costs()
        self._pieces: list[dict[str, np.ndarray]] = []
        self._n_bases = 0
        self._preferred: list[int] = []
        self._row_error = row_error
        self._best_error = 0.0
        # The best subset, as long as its error has yet to come from the rows.
        self._best_without_error: np.ndarray | None = None

    @property
    def best_standard_error(self) -> float:
        if self._row_error is not None and self._best_without_error is not None:
            subset = column_masks(self._best_without_error[None], self._items.of_column)[0]
            self._best_error = self._row_error(subset)
            self._best_without_error = None
        return self._best_error

    def add(self, subsets: Batch, scores: Scores, dropped: np.ndarray | None = None) -> None:
        n = len(subsets)
        if isinstance(subsets, Flips):
            bases = subsets.base[None]
            base = np.zeros(n, dtype=int)
            flip = subsets.positions
        else:
            bases = subsets
            base = np.arange(n)
            flip = np.full(n, -1)
        sizes = subset_sizes(subsets) + self._items.n_fixed
        self._pieces.append(
            {
                "values": scores.values,
                "standard_errors": scores.standard_errors,
                "by_fold": np.empty((n, 0)) if scores.by_fold is None else scores.by_fold,
                "sizes": sizes,
                "dropped": np.zeros(n, dtype=bool) if dropped is None else dropped,
                "bases": np.packbits(bases, axis=1),
                "base": base + self._n_bases,
                "flip": flip,
                "costs": self._costs_of(subsets),
            }
        )
        self._n_bases += len(bases)
        self.n_subsets += n
        self.n_failed += int((np.isnan(scores.values) & ~self._pieces[-1]["dropped"]).sum())
        self._n_new_cells += n + self._pieces[-1]["by_fold"].size
        if self._n_new_cells > _CELLS_BETWEEN_THINNINGS:
            self.thin()

        best = np.fmax(scores.values, -np.inf).argmax()
        if scores.values[best] > self.best_value:
            self.best_value = scores.values[best]
            self._best_error = float(scores.standard_errors[best])
            self._best_without_error = subsets[best].copy()
            self.best_size = sizes[best]

    def thin(self) -> None:
        """In a long exhaustive search, whose rows are whole masks, keep the best of each size.

        Those that are the best for their cost stay too.
        """
        self._n_new_cells = 0
        if not self._is_thinned:
            return
        columns = self._joined()
        order = np.lexsort((-rounded(columns["values"]), columns["sizes"]))
        sizes = columns["sizes"][order]
        places = np.arange(len(order)) - np.searchsorted(sizes, sizes)
        kept = np.sort(order[places < _KEPT_PER_SIZE])
        if self._item_costs is not None:
            kept = np.union1d(kept, _front(columns["values"], columns["costs"], columns["sizes"]))
        piece = {name: column[kept] if len(column) else column for name, column in columns.items()}
        self._pieces = [piece | {"base": np.arange(len(kept))}]
        self._n_bases = len(kept)

    def prefer(self, subset: np.ndarray) -> None:
        """Let a mask over items, which has been scored, win against those of equal score."""
        stop = sum(len(piece["values"]) for piece in self._pieces)
        for piece in reversed(self._pieces):
            start = stop - len(piece["values"])
            rows = _rows_of(subset, piece)
            if len(rows) and not np.isnan(piece["values"][rows[0]]):
                self._preferred.append(start + rows[0])
                return
            stop = start

    def history(self) -> History:
        columns = self._joined()
        if self._row_error is not None:
            is_best = rounded(columns["values"]) == rounded(np.array(self.best_value))
            columns["standard_errors"][is_best] = self.best_standard_error
        preferred = np.array(self._preferred, dtype=int)
        max_cost = np.inf if self._items.costs is None else self._items.costs.max_cost
        return History(
            **columns, item_of_column=self._items.of_column, preferred=preferred, max_cost=max_cost
        )

    def _costs_of(self, subsets: Batch) -> np.ndarray:
        if self._item_costs is None:
            return np.empty(0)
        costs, fixed_cost = self._item_costs
        if not isinstance(subsets, Flips):
            return rounded_costs(fixed_cost + subsets @ costs)
        members = subsets.base * costs
        if subsets.adding:
            return rounded_costs(fixed_cost + members.sum() + costs[subsets.positions])
        # Taking a large cost off the total would lose the digits of the small ones.
        before = np.concatenate([[0], members.cumsum()[:-1]])
        after = np.concatenate([members[::-1].cumsum()[-2::-1], [0]])
        return rounded_costs(fixed_cost + (before + after)[subsets.positions])

    def _joined(self) -> dict[str, np.ndarray]:
        return {
            name: np.concatenate([piece[name] for piece in self._pieces])
            for name in self._pieces[0]
        }


def _front(values: np.ndarray, costs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The Pareto front of value against cost, by rising cost. Of equals, the smallest is on it."""
    rows = np.flatnonzero(~np.isnan(values))
    compared = rounded(values[rows])
    order = np.lexsort((sizes[rows], -compared, costs[rows]))
    best_so_far = np.maximum.accumulate(compared[order])
    is_record = np.ones(len(rows), dtype=bool)
    is_record[1:] = best_so_far[1:] > best_so_far[:-1]
    return rows[order[is_record]]


def _rows_of(subset: np.ndarray, piece: dict[str, np.ndarray]) -> np.ndarray:
    """Where a piece of the history holds `subset`. It is all whole masks, or all flips of one."""
    differences = piece["bases"] ^ np.packbits(subset)
    if piece["flip"][0] < 0:
        return np.flatnonzero(~differences.any(axis=1))
    flips = np.flatnonzero(np.unpackbits(differences[0]))
    return np.flatnonzero(piece["flip"] == flips[0]) if len(flips) == 1 else flips[:0]
