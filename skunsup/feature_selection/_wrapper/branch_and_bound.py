"""The best subset of each size for least squares under a criterion, with a proof."""

import math
from collections.abc import Callable

import numpy as np

from skunsup._core.execution.memory import require_memory
from skunsup.feature_selection._items import Items
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection._wrapper import dropping_tree as tree
from skunsup.feature_selection.scoring import LeastSquaresProblem
from skunsup.optimize import Subsets

# Work is counted in nodes times the cube of the number of columns. Without a limit from the user it
# ends here, which is five million nodes for 40 columns, or about a minute.
_DEFAULT_WORK = 3.2e11
# The clock and Ctrl-C are attended to after so much of it.
_WORK_PER_PIECE = 3e8
# With more columns than this, a node costs far more than scoring a subset.
_MAX_CHEAP_COLUMNS = 64
_BYTES_PER_CELL = 8


def beats_listing(problem: LeastSquaresProblem) -> bool:
    """Whether bounds pay even where every subset could be scored. An exact fit bounds nothing."""
    return problem.table.shape[1] <= _MAX_CHEAP_COLUMNS and problem.prices[-1] < np.inf


class BranchAndBound:
    """Finds masks over items. `max_nodes` may be infinite, or None for the default.

    Attributes
    ----------
    best_masks : ndarray of shape (n_legal_sizes, n_items)
        The best so far, also when a search is interrupted.
    n_nodes : int
    is_proven : bool
        Whether the whole tree has been visited or cut.
    """

    def __init__(
        self, problem: LeastSquaresProblem, items: Items, space: Subsets, max_nodes: float | None
    ) -> None:
        n_rows, n_columns = problem.table.shape
        require_memory(
            _BYTES_PER_CELL * items.n_free * n_rows * n_columns,
            f"Branch and bound on {n_columns:,} columns",
            "Choose another optimizer, or filter the columns first.",
        )
        self.n_nodes = 0
        self.is_proven = False
        self.best_masks = np.empty((0, space.n), dtype=bool)
        self._problem = problem
        self._item_of_column = items.of_column[problem.sources]
        self._blocks = Blocks.from_labels(self._item_of_column, items.n_free)
        self._space = space
        work_per_node = n_columns**3
        default_max_nodes = _DEFAULT_WORK // work_per_node + 1
        self._max_nodes = max_nodes or default_max_nodes
        self._nodes_per_piece = math.ceil(_WORK_PER_PIECE / work_per_node)

    def search(self, is_out_of_time: Callable[[], bool], show: Callable[[str], None]) -> None:
        space = self._space
        sizes = np.arange(space.n + 1)
        is_legal = (space.min_size <= sizes) & (sizes <= space.max_size)
        order = self._forward_order()
        # The forward path stands wherever nothing is better, as where no subset has a score.
        forward_masks = np.argsort(order) < sizes[:, None]
        best = tree.Best(np.where(is_legal, np.inf, -np.inf), forward_masks)
        self.best_masks = best.masks[space.min_size : space.max_size + 1]
        problem, path = self._planted(order, best)
        depth = 0
        while depth >= 0 and self.n_nodes < self._max_nodes and not is_out_of_time():
            n_allowed = int(min(self._nodes_per_piece, self._max_nodes - self.n_nodes))
            depth, n_made = tree.walk(problem, path, best, depth, n_allowed)
            self.n_nodes += n_made
            show(f"{self.n_nodes:,} nodes")
        self.is_proven = depth < 0

    def _planted(self, order: np.ndarray, best: tree.Best) -> tuple[tree.Problem, tree.Path]:
        table, y, _, prices, floor = self._problem
        n_items = len(order)
        fixed = np.flatnonzero(self._item_of_column < 0)
        columns = np.concatenate([fixed, self._blocks[order].columns])
        has_empty_items = not (self._blocks.widths.all() or len(fixed))
        problem = tree.Problem(
            self._blocks.widths, np.zeros(n_items, dtype=np.int64), prices, floor, has_empty_items
        )
        path = tree.empty_path(len(table), len(columns), n_items)
        path.matrices[0] = np.column_stack([table[:, columns], y])
        path.n_columns[0] = len(columns)
        path.free[0] = order
        path.n_free[0] = n_items
        tree.plant(problem, path, best, len(fixed))
        return problem, path

    def _forward_order(self) -> np.ndarray:
        """The items as forward selection of single columns meets them. Good subsets cut early."""
        rest = self._problem.table.copy()
        is_left = np.ones(rest.shape[1], dtype=bool)
        is_fixed = self._item_of_column < 0
        met = []
        for _ in range(len(is_left)):
            squares = np.maximum(np.einsum("ij,ij->j", rest, rest), self._problem.floor)
            gains = np.where(is_fixed, np.inf, (self._problem.y @ rest) ** 2 / squares)
            column = np.where(is_left, gains, -1).argmax()
            rest -= np.outer(rest[:, column], rest[:, column] @ rest / squares[column])
            is_left[column] = False
            met.append(self._item_of_column[column])
        # An item that the steps drop has no column.
        return np.array(
            [item for item in dict.fromkeys([*met, *range(self._space.n)]) if item >= 0]
        )
