"""Selection by a criterion that needs no model of the user's."""

import itertools
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from skunsup._core.aliases import Table
from skunsup._core.input import tables
from skunsup._core.input.discrete import DiscreteFeatures
from skunsup._core.params import check_choice, check_integer
from skunsup.feature_selection._base import BaseSelector
from skunsup.feature_selection._binning import checked_target, coarsening_for, read_table
from skunsup.feature_selection._filter.criteria import CRITERIA, Criterion
from skunsup.feature_selection._items import Columns, Groups, Items, Size
from skunsup.optimize import Subsets


class FilterSelector(BaseSelector):
    """Keep the columns that score best on a criterion of the data itself.

    X may be sparse, or a frame with text and missing values.

    Parameters
    ----------
    criterion : str, default="information_gain"
        Scores of information are in bits.

        - "information_gain": the mutual information with y.
        - "mrmr": that, less the mean information shared with the kept columns.
        - "jmi": the mean of what a column adds about y to each kept column.
        - "cmim": the least that it adds to any kept column.
        - "tree": its importance in a pruned decision tree.
        - "variance", "entropy": its own spread. These need no y.
        - "independence": the share of it that no kept column explains, nor a linear mix of
          them. It needs no y.
    n_features_to_select : int, float, (min, max) or "auto", default="auto"
        "auto" keeps the columns that have a significant gain ("mrmr", "jmi" and "cmim" keep
        as many); or those that the tree uses, that vary, or of which 5% is unexplained. It
        keeps at least one. A range bounds that number.
    fixed_features : list of names or positions, optional
        Kept first, so that later scores allow for them. They count towards the size.
    feature_groups : list of lists, optional
        Columns that go together and count as one. A group scores as its best column.
    discrete_features : "auto", bool, mask, names or positions, default="auto"
        Columns whose numbers are labels with no order, as text and categories always are.
    discrete_target : "auto" or bool, default="auto"
        With "auto", y holds classes if it is text, or whole numbers with at most twice the
        square root of the number of rows as distinct values. Otherwise it is binned.
    n_bins : "auto" or int, default="auto"
        A column with more distinct values is cut into this many bins of equal counts; if it
        holds labels, the rare ones are pooled. "auto" leaves up to the square root of the
        number of rows alone, and cuts into the cube root; both are at most 32.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        Which columns are kept.
    order_ : ndarray of shape (n_selected,)
        Their positions, in the order of selection.
    scores_ : ndarray of shape (n_features,)
        Each column's score when it was chosen, or else when the selection ended.
    ranking_ : ndarray of shape (n_features,)
        1 for the first column of `order_`, 2 for the next, and then the others by falling score.

    Examples
    --------
    >>> from skunsup.feature_selection import FilterSelector
    >>> X = [[a, a, b] for a in (0, 1) for b in (0, 1)]
    >>> y = [3 * a + 2 * b for a, _, b in X]
    >>> FilterSelector("mrmr", n_features_to_select=2).fit(X, y).order_
    array([0, 2])
    """

    def __init__(
        self,
        criterion: str = "information_gain",
        *,
        n_features_to_select: Size = "auto",
        fixed_features: Columns | None = None,
        feature_groups: Groups | None = None,
        discrete_features: DiscreteFeatures = "auto",
        discrete_target: bool | str = "auto",
        n_bins: int | str = "auto",
    ) -> None:
        self.criterion = criterion
        self.n_features_to_select = n_features_to_select
        self.fixed_features = fixed_features
        self.feature_groups = feature_groups
        self.discrete_features = discrete_features
        self.discrete_target = discrete_target
        self.n_bins = n_bins

    def fit(self, X: Table, y: ArrayLike | None = None) -> Self:
        """Score the columns of X, against y if the criterion needs it."""
        check_choice("criterion", self.criterion, CRITERIA)
        check_integer("n_bins", self.n_bins, 2, or_else=["auto"])
        criterion_class = CRITERIA[self.criterion]
        X = tables.as_table(X)
        n_rows, width = X.shape
        items = Items(width, tables.column_names(X), self.feature_groups, self.fixed_features)
        sizes = items.space(self.n_features_to_select)
        self._check_names(X)
        criterion_class.check_size(n_rows, width, sizes.max_size)
        target = (
            checked_target(y, n_rows, self.discrete_target) if criterion_class.needs_y else None
        )
        table = read_table(X, self.discrete_features)
        criterion = criterion_class(table, target, coarsening_for(n_rows, self.n_bins))

        score_when_kept = _select(criterion, items.of_column, sizes)

        validate_data(self, X, skip_check_array=True)
        self.order_ = np.array(list(score_when_kept))
        self.scores_ = criterion.scores.copy()
        self.scores_[self.order_] = list(score_when_kept.values())
        self.support_ = np.isin(np.arange(width), self.order_)
        n_better = np.unique(-self.scores_[~self.support_], return_inverse=True)[1]
        self.ranking_ = np.empty(width, dtype=int)
        self.ranking_[self.order_] = np.arange(len(self.order_)) + 1
        self.ranking_[~self.support_] = len(self.order_) + n_better + 1
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = CRITERIA.get(str(self.criterion), Criterion).needs_y
        return tags


def _select(criterion: Criterion, item_of_column: np.ndarray, sizes: Subsets) -> dict[int, float]:
    """Keep the fixed columns and then the best items; give each kept column's score, in order.

    An item is a group of columns or a single one. `item_of_column` is -1 for a fixed column.
    """
    score_when_kept: dict[int, float] = {}

    def keep(columns: np.ndarray) -> None:
        for column in columns.tolist():
            score_when_kept[column] = criterion.scores[column]
            criterion.keep(column)

    is_fixed = item_of_column < 0
    keep(np.flatnonzero(is_fixed))

    is_significant = criterion.significant() if sizes.min_size < sizes.max_size else None
    if is_significant is None:
        is_favoured = np.zeros_like(is_fixed)
        min_size, max_size = sizes.min_size, sizes.max_size
    else:
        is_favoured = is_significant & ~is_fixed
        n_significant = len(np.unique(item_of_column[is_favoured]))
        min_size = max_size = min(max(n_significant, sizes.min_size), sizes.max_size)

    ranking = _best_first(criterion, item_of_column, is_favoured)
    for size, columns in enumerate(itertools.islice(ranking, max_size)):
        if size >= min_size and not criterion.is_worthwhile(columns[0]):
            break
        keep(columns)
    return score_when_kept


def _best_first(
    criterion: Criterion, item_of_column: np.ndarray, is_favoured: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the columns of each item that is not fixed, best item first and its best column first.

    The first ranking is of the favoured columns, if there are any. A stepwise criterion ranks
    again after each item, and then among all the columns, since any may add to those kept.
    """
    tie_breakers = criterion.tie_breakers()
    is_free = item_of_column >= 0
    is_alone = np.bincount(item_of_column + 1)[item_of_column + 1] == 1
    candidates = np.flatnonzero(is_favoured if is_favoured.any() else is_free)
    while len(candidates):
        scores = criterion.scores
        if criterion.is_stepwise:
            # Only the first is taken, so only those that tie for it are sorted.
            candidates = candidates[scores[candidates] == scores[candidates].max()]
        ranked = candidates[np.lexsort([-tie_breakers[candidates], -scores[candidates]])]
        for best in ranked[:1] if criterion.is_stepwise else ranked:
            if is_free[best]:
                columns = np.array([best])
                if not is_alone[best]:
                    group = np.flatnonzero(item_of_column == item_of_column[best])
                    columns = np.append(columns, group[group != best])
                is_free[columns] = False
                yield columns
        candidates = np.flatnonzero(is_free)
