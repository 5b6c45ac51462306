"""A scorer that keeps its scores in a journal, through which a seeded search is replayed."""

import hashlib
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Self, TypeAlias

import numpy as np

from skunsup._core.execution.chunks import slices
from skunsup.feature_selection._task.blocks import Candidates
from skunsup.feature_selection._task.settings.table import package_of
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._checkpoint.fingerprint import fingerprints
from skunsup.feature_selection.scoring._checkpoint.journal import KEY_BYTES, Journal
from skunsup.feature_selection.scoring._scorer import CrossValidatingScorer, HeldOut, Scorer

# What sets one engine's scores apart from another's.
Kind: TypeAlias = str | type | tuple

# Masks are made this many at a time, since all of a wide step's would not fit in memory.
_MASKS_PER_PIECE = 1024
# The constructors' parameters that release 0.1.0 cut to a subset, unless they were text.
_CUT_BY_0_1 = {
    "cat_features",
    "categorical_features",
    "interaction_cst",
    "min_categories",
    "monotone_constraints",
    "monotonic_cst",
}


class JournaledScorer(CrossValidatingScorer):
    """Looks scores up before it asks `scorer`, and commits each piece that `scorer` gives.

    `engine` is "fast", "refit", a label for scores that equal neither, or the user's class.
    """

    def __init__(self, scorer: Scorer, path: str | os.PathLike, task: Task, engine: Kind) -> None:
        if not isinstance(scorer, CrossValidatingScorer):
            raise ValueError(
                f"A checkpoint holds the scores of folds, and {type(scorer).__name__} is not a "
                "CrossValidatingScorer."
            )
        super().__init__(task)
        self.splits = scorer.splits
        self.n_folds = scorer.n_folds
        self._scorer = scorer
        ids = partial(_task_ids, task, self.splits, engine)
        self._journal = Journal(path, ids(), partial(ids, as_in_0_1=True), self.n_folds)

    def __enter__(self) -> Self:
        self._journal.open()
        return self

    def __exit__(self, *error: object) -> None:
        self._journal.close()

    def score_folds(
        self, subsets: Candidates, folds: Sequence[int]
    ) -> Generator[np.ndarray, None, None]:
        keys = _keys(subsets)
        known = [self._journal.scores[fold] for fold in folds]
        missing = [row for row, key in enumerate(keys) if not all(key in fold for fold in known)]
        n_scored = 0
        n_given = 0
        with closing(self._scorer.score_folds(subsets[missing], folds)) as pieces:
            while n_given < len(keys):
                if n_scored < len(missing) and missing[n_scored] == n_given:
                    scores = np.asarray(next(pieces))
                    rows = missing[n_scored : n_scored + len(scores)]
                    self._journal.append(folds, [keys[row] for row in rows], scores)
                    n_scored += len(scores)
                stop = missing[n_scored] if n_scored < len(missing) else len(keys)
                yield np.array([[fold[key] for fold in known] for key in keys[n_given:stop]])
                n_given = stop

    def held_out_predictions(self, subset: np.ndarray, method: str = "predict") -> HeldOut:
        return self._scorer.held_out_predictions(subset, method)

    def importances(self, subset: np.ndarray) -> np.ndarray:
        return self._scorer.importances(subset)

    def recall(
        self, name: str, subset: np.ndarray, size: int, measure: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Look up `size` named numbers about a subset, or else measure and commit them."""
        prefix = name.encode() + np.packbits(subset).tobytes()
        numbers = self.look_up(prefix, size)
        if numbers is None:
            numbers = np.asarray(measure(subset), dtype=float)
            self.note(prefix, numbers)
        return numbers

    def look_up(self, prefix: bytes, size: int) -> np.ndarray | None:
        known = self._journal.scores[0]
        numbers = [known.get(key) for key in _keys_of_cells(prefix, size)]
        return None if None in numbers else np.array(numbers)

    def note(self, prefix: bytes, numbers: np.ndarray) -> None:
        self._journal.append([0], _keys_of_cells(prefix, len(numbers)), numbers[:, None])


def _task_ids(task: Task, splits: Sequence, engine: Kind, as_in_0_1: bool = False) -> list[bytes]:
    """The fingerprint under which scores are written, and then others that are also read.

    Release 0.1.0 refitted many tasks that are fast now, and both engines use those scores. Later
    refits have another label, so that comparing the engines in one file mixes nothing.
    """
    scoring = task.scoring if isinstance(task.scoring, str | None) else task.scorer
    rest = scoring, task.fit_params, task.score_params
    endings = [(task.estimator, *rest, "refit 2" if engine == "refit" else engine)]
    if engine in ("fast", "refit") and _was_cut_alike_by_0_1(task):
        endings.append((task.estimator_of_0_1, *rest, "refit"))
    return fingerprints((task.X, task.y, splits), endings, as_in_0_1=as_in_0_1)


def _was_cut_alike_by_0_1(task: Task) -> bool:
    """Where that release left a setting uncut, the scores that it wrote are wrong."""
    fit_names = {key.rpartition("__")[2] for key in task.fit_params}
    packages = set(map(package_of, task.settings.owners))
    return not packages & {"feature_engine", "imblearn"} and all(
        name in _CUT_BY_0_1 and name not in fit_names and not isinstance(value, str)
        for name, value in task.settings.found.items()
    )


def _keys(subsets: Candidates) -> list[bytes]:
    keys = []
    for rows in slices(len(subsets), _MASKS_PER_PIECE):
        packed = np.packbits(np.asarray(subsets[rows]), axis=1)
        keys += [_digest(mask.tobytes()) for mask in packed]
    return keys


def _keys_of_cells(prefix: bytes, size: int) -> list[bytes]:
    """The digests of the prefix followed by each number. A long prefix is hashed only once."""
    of_prefix = hashlib.blake2b(prefix, digest_size=KEY_BYTES)
    keys = []
    for cell in range(size):
        hasher = of_prefix.copy()
        hasher.update(cell.to_bytes(8))
        keys.append(hasher.digest())
    return keys


def _digest(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=KEY_BYTES).digest()
