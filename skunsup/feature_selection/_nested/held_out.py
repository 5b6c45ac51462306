"""Scoring subsets on the one fold for which they were chosen."""

from collections.abc import Callable

import numpy as np

from skunsup.feature_selection._nested.folds import NestedFolds
from skunsup.feature_selection.scoring import CrossValidatingScorer, Scorer
from skunsup.optimize import row_bytes


def held_out_scores(
    scorer: Scorer, folds: NestedFolds, supports_for: Callable[[int], np.ndarray]
) -> np.ndarray:
    """By candidate and fold. `supports_for` gives a training set's mask for each candidate."""
    assert isinstance(scorer, CrossValidatingScorer)
    by_training_set = []
    for index in range(folds.n_training_sets):
        supports = supports_for(index)
        # Methods often agree, most of all on the first columns.
        keys = row_bytes(np.packbits(supports, axis=1))
        row_of = {key: row for row, key in enumerate(keys)}
        place_of = {key: place for place, key in enumerate(row_of)}
        own_folds = np.flatnonzero(folds.training_set_of == index).tolist()
        distinct = supports[list(row_of.values())]
        scores = np.concatenate(list(scorer.score_folds(distinct, own_folds)))
        by_training_set.append(scores[[place_of[key] for key in keys]])
    places = np.argsort(np.argsort(folds.training_set_of, kind="stable"))
    return np.concatenate(by_training_set, axis=1, dtype=float)[:, places]
