"""Scoring subsets on the one fold for which they were chosen."""

from collections.abc import Callable

import numpy as np

from skunsup._numerics.rows import distinct_rows
from skunsup.feature_selection._items import Items
from skunsup.feature_selection._nested.folds import NestedFolds
from skunsup.feature_selection._nested.paths import Paths
from skunsup.feature_selection.scoring import CrossValidatingScorer, Scorer


def baseline_paths(scorer: Scorer, items: Items) -> Paths:
    """Paths with one candidate so far: all the columns, scored on every fold."""
    everything = np.ones((1, len(items.of_column)), dtype=bool)
    by_fold = scorer.score(everything).by_fold
    assert by_fold is not None
    return Paths.of_all_columns(items.n_all, by_fold[0])


def held_out_scores(
    scorer: Scorer, folds: NestedFolds, supports_for: Callable[[int], np.ndarray]
) -> np.ndarray:
    """By candidate and fold. `supports_for` gives a training set's mask for each candidate."""
    assert isinstance(scorer, CrossValidatingScorer)
    scores_of_fold: dict[int, np.ndarray] = {}
    for index in range(folds.n_training_sets):
        supports = supports_for(index)
        # Methods often agree, most of all on the first columns.
        distinct, inverse = distinct_rows(np.packbits(supports, axis=1))
        own_folds = np.flatnonzero(folds.training_set_of == index).tolist()
        scores = np.concatenate(list(scorer.score_folds(supports[distinct], own_folds)))
        scores_of_fold.update(zip(own_folds, scores[inverse].T, strict=True))
    return np.stack([scores_of_fold[fold] for fold in sorted(scores_of_fold)], axis=1, dtype=float)
