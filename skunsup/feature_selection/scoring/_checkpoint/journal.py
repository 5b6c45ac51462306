"""The checkpoint file: a journal of scores in SQLite.

Format 1 has one table, with a row for each piece scored:

- ``task``: the SHA-256 fingerprint of the data, folds, estimator, scorer, parameters and
  engine;
- ``folds``: the folds scored, as little-endian 32-bit integers;
- ``subsets``: for each subset, the 16-byte BLAKE2b digest of its packed mask over columns;
- ``scores``: little-endian doubles, subset by subset;
- ``checksum``: the CRC-32 of those four.

A guide's values are filed like scores on fold 0. Each has the digest of its name, the packed
mask of the subset that it is about, and its position as a big-endian 64-bit integer. So is a
ranking, with the fingerprint of its method and fold in place of the name and the mask.
"""

import math
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from skunsup._core.execution import stopping

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"skun")
KEY_BYTES = 16
_SECONDS_TO_WAIT_FOR_LOCK = 600
# SQLite does not see Ctrl-C while it waits, so it is asked again and again.
_SECONDS_PER_TRY = 0.5
# The rest of an extended error code of SQLite only refines this part.
_PRIMARY_CODE = 0xFF

_Result = TypeVar("_Result")


class _Piece(NamedTuple):
    task: bytes
    folds: bytes
    subsets: bytes
    scores: bytes

    def checksum(self) -> int:
        return zlib.crc32(b"".join(self))


class Journal:
    """Writes under the first of `task_ids`, and reads all of them; an earlier one's score wins.

    `former_ids` gives more to read. That takes time, so it is called only if the file has others.

    Attributes
    ----------
    scores : list of dict
        For each fold, the score of each subset's key.
    """

    def __init__(
        self,
        path: str | os.PathLike,
        task_ids: list[bytes],
        former_ids: Callable[[], list[bytes]],
        n_folds: int,
    ) -> None:
        self.scores: list[dict[bytes, float]] = [{} for _ in range(n_folds)]
        self._path = os.path.abspath(path)
        self._task_ids = task_ids
        self._former_ids = former_ids

    def open(self) -> None:
        with self._errors_named():
            self._database = sqlite3.connect(self._path, timeout=_SECONDS_PER_TRY)
            try:
                _when_unlocked(self._create_or_check)
                self._load()
            except BaseException:
                self._database.close()
                raise

    def close(self) -> None:
        self._database.close()

    def append(self, folds: Sequence[int], keys: list[bytes], scores: np.ndarray) -> None:
        piece = _Piece(
            task=self._task_ids[0],
            folds=np.array(folds, "<i4").tobytes(),
            subsets=b"".join(keys),
            scores=scores.astype("<f8").tobytes(),
        )
        with self._errors_named():
            _when_unlocked(partial(self._insert, piece))
        self._remember(piece)

    def _insert(self, piece: _Piece) -> None:
        with self._database:
            self._database.execute(
                "INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", [*piece, piece.checksum()]
            )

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
        select = partial(self._database.execute, "SELECT DISTINCT task FROM pieces")
        stored_ids = {task_id for (task_id,) in _when_unlocked(select)}
        task_ids = self._task_ids
        if not stored_ids.issubset(task_ids):
            task_ids = task_ids + self._former_ids()
        pieces: dict[bytes, list[_Piece]] = {task_id: [] for task_id in task_ids}
        select = partial(self._database.execute, "SELECT * FROM pieces")
        for *fields, checksum in _when_unlocked(select):
            is_whole = [type(field) for field in fields] == [bytes] * len(_Piece._fields)
            if not is_whole or checksum != _Piece(*fields).checksum():
                raise self._refusal("is damaged")
            piece = _Piece(*fields)
            if piece.task in pieces:
                pieces[piece.task].append(piece)
        for task_id in reversed(pieces):
            for piece in pieces[task_id]:
                self._remember(piece)
        # A failure may have been a passing one, such as a lack of memory.
        self.scores = [
            {key: score for key, score in fold.items() if not math.isnan(score)}
            for fold in self.scores
        ]

    def _remember(self, piece: _Piece) -> None:
        keys = np.frombuffer(piece.subsets, f"V{KEY_BYTES}").tolist()
        by_fold = np.frombuffer(piece.scores, "<f8").reshape(len(keys), -1).T.tolist()
        for fold, scores in zip(np.frombuffer(piece.folds, "<i4"), by_fold, strict=True):
            self.scores[fold].update(zip(keys, scores, strict=True))

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"The checkpoint {self._path} {reason}. It was left as it is; give another path."
        )

    @contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if _primary_code(error) in (
                sqlite3.SQLITE_NOTADB,
                sqlite3.SQLITE_CORRUPT,
                sqlite3.SQLITE_ERROR,
            ):
                raise self._refusal(
                    f"is damaged, or is not a skunsup checkpoint ({error})"
                ) from error
            raise OSError(f"The checkpoint {self._path} cannot be written: {error}.") from error


def _when_unlocked(transaction: Callable[[], _Result]) -> _Result:
    last_try = time.monotonic() + _SECONDS_TO_WAIT_FOR_LOCK
    while True:
        try:
            return transaction()
        except sqlite3.OperationalError as error:
            if _primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > last_try:
                raise
        stopping.end_piece()


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & _PRIMARY_CODE
