"""Cutting rows into parts where no splitter does: by groups, by classes, or as runs."""

import numpy as np

from skunsup._core.input.targets import read_groups
from skunsup.feature_selection.scoring import Task


def parts_of_rows(task: Task, rows: np.ndarray, n_parts: int) -> np.ndarray:
    """A number for each row. A part has whole groups, and its share of each class."""
    labels = None
    if task.classes is not None and task.y is not None:
        positions = np.searchsorted(task.classes, task.y[rows])
        # Numbered anew, since these rows may lack a class.
        labels = np.unique(positions, return_inverse=True)[1]
    if "groups" in task.split_params:
        groups = read_groups(np.asarray(task.split_params["groups"]))[rows]
        distinct, codes = np.unique(groups, return_inverse=True)
        if len(distinct) > 1:
            return codes % n_parts if labels is None else _parts_of_groups(codes, labels, n_parts)
    if labels is None:
        return runs_of_rows(rows, n_parts)
    n_parts = _n_parts_with_every_class(n_parts, np.bincount(labels))
    parts = np.empty(len(rows), dtype=int)
    for label in np.unique(labels):
        parts[labels == label] = runs_of_rows(rows[labels == label], n_parts)
    return parts


def runs_of_rows(rows: np.ndarray, n_parts: int) -> np.ndarray:
    """A number for each row. A part is a run of neighbours, which may be alike."""
    distinct, places = np.unique(rows, return_inverse=True)
    # R² needs two rows in a part.
    n_parts = min(n_parts, max(len(distinct) // 2, 2))
    return places * n_parts // len(distinct)


def _parts_of_groups(groups: np.ndarray, labels: np.ndarray, n_parts: int) -> np.ndarray:
    """A number for each row. Groups go to the parts in turn, those with a rare class first."""
    has_class = np.zeros((groups.max() + 1, labels.max() + 1), dtype=bool)
    has_class[groups, labels] = True
    n_groups_of_class = has_class.sum(axis=0)
    classes_rarest_first = np.argsort(n_groups_of_class, kind="stable")
    rank_of_rarest_class = has_class[:, classes_rarest_first].argmax(axis=1)
    groups_in_turn = np.argsort(rank_of_rarest_class, kind="stable")
    turn_of_group = np.argsort(groups_in_turn)
    return turn_of_group[groups] % _n_parts_with_every_class(n_parts, n_groups_of_class)


def _n_parts_with_every_class(n_parts: int, n_of_class: np.ndarray) -> int:
    """A metric like AUC needs every class in every part. But there are always at least two."""
    return min(n_parts, max(n_of_class.min(), 2))
