"""Checkpoints: a journal of scores in SQLite, through which a seeded search is replayed.

Format 1 has one table, with a row for each piece scored:

- ``task``: the SHA-256 fingerprint of the data, folds, estimator, scorer and fit parameters;
- ``folds``: the folds scored, as little-endian 32-bit integers;
- ``subsets``: for each subset, the 16-byte BLAKE2b digest of its packed mask over columns;
- ``scores``: little-endian doubles, subset by subset;
- ``checksum``: the CRC-32 of those four.
"""

import hashlib
import math
import os
import sqlite3
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Self

import numpy as np

from skunsup.feature_selection.scoring._checkpoint.fingerprint import fingerprint
from skunsup.feature_selection.scoring._task import SubsetScorer, Task
from skunsup.optimize._subsets import Batch

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"skun")
_KEY_BYTES = 16
_SECONDS_TO_WAIT_FOR_LOCK = 600


class JournaledScorer(SubsetScorer):
    """Looks scores up before it asks `scorer`, and commits each piece that `scorer` gives."""

    def __init__(
        self, scorer: SubsetScorer, path: str | os.PathLike, task: Task, engine: str
    ) -> None:
        self.n_folds = scorer.n_folds
        self._scorer, self._path = scorer, os.path.abspath(path)
        self._task_id = fingerprint(
            task.X,
            task.y,
            task.splits,
            task.estimator,
            task.scoring if isinstance(task.scoring, str | None) else task.scorer,
            task.fit_params,
            task.score_params,
            engine,
        )
        self._known: list[dict[bytes, float]] = [{} for _ in range(self.n_folds)]

    def __enter__(self) -> Self:
        with self._errors_named():
            self._database = sqlite3.connect(self._path, timeout=_SECONDS_TO_WAIT_FOR_LOCK)
            try:
                self._create_or_check()
                self._load()
            except BaseException:
                self._database.close()
                raise
        return self

    def __exit__(self, *error: object) -> None:
        self._database.close()

    def score(self, subsets: Batch, folds: Sequence[int]) -> Generator[np.ndarray, None, None]:
        keys, known = _keys(subsets), [self._known[fold] for fold in folds]
        missing = [row for row, key in enumerate(keys) if not all(key in fold for fold in known)]
        n_scored = n_given = 0
        with closing(self._scorer.score(subsets[missing], folds)) as pieces:
            while n_given < len(keys):
                if n_scored < len(missing) and missing[n_scored] == n_given:
                    scores = next(pieces)
                    rows = missing[n_scored : (n_scored := n_scored + len(scores))]
                    self._append(folds, b"".join(keys[row] for row in rows), scores)
                stop = missing[n_scored] if n_scored < len(missing) else len(keys)
                yield np.array([[fold[key] for fold in known] for key in keys[n_given:stop]])
                n_given = stop

    def _create_or_check(self) -> None:
        database = self._database
        with database:
            # Under the write lock, so that of several clones just one creates the table.
            database.execute("BEGIN IMMEDIATE")
            if os.path.getsize(self._path) == 0:
                database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                database.execute("CREATE TABLE pieces (task, folds, subsets, scores, checksum)")
            if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise self._refusal("is not a skunsup checkpoint")
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise self._refusal(f"has the newer format {version}, which needs a newer skunsup")
            if version < 1 or database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise self._refusal("is damaged")

    def _load(self) -> None:
        for *fields, checksum in self._database.execute("SELECT * FROM pieces"):
            are_bytes = all(isinstance(field, bytes) for field in fields)
            if not are_bytes or checksum != _checksum(fields):
                raise self._refusal("is damaged")
            if fields[0] == self._task_id:
                self._remember(*fields[1:])
        # A failure may have been a passing one, such as a lack of memory.
        self._known = [{k: s for k, s in fold.items() if not math.isnan(s)} for fold in self._known]

    def _append(self, folds: Sequence[int], keys: bytes, scores: np.ndarray) -> None:
        fields = [
            self._task_id,
            np.array(folds, "<i4").tobytes(),
            keys,
            scores.astype("<f8").tobytes(),
        ]
        with self._errors_named(), self._database:
            self._database.execute(
                "INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", [*fields, _checksum(fields)]
            )
        self._remember(*fields[1:])

    def _remember(self, folds: bytes, subsets: bytes, scores: bytes) -> None:
        keys = np.frombuffer(subsets, f"V{_KEY_BYTES}").tolist()
        by_fold = np.frombuffer(scores, "<f8").reshape(len(keys), -1).T.tolist()
        for fold, values in zip(np.frombuffer(folds, "<i4"), by_fold, strict=True):
            self._known[fold].update(zip(keys, values, strict=True))

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"The checkpoint {self._path} {reason}. It was left as it is; give another path."
        )

    @contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
                raise self._refusal(
                    f"is damaged, or is not a skunsup checkpoint ({error})"
                ) from error
            raise OSError(f"The checkpoint {self._path} cannot be written: {error}.") from error


def _checksum(fields: list[bytes]) -> int:
    return zlib.crc32(b"".join(fields))


def _keys(subsets: Batch) -> list[bytes]:
    keys = []
    for start in range(0, len(subsets), 1024):
        packed = np.packbits(np.asarray(subsets[start : start + 1024]), axis=1)
        keys += [
            hashlib.blake2b(mask.tobytes(), digest_size=_KEY_BYTES).digest() for mask in packed
        ]
    return keys
