"""A digest of data, estimators and functions that is the same in every process."""

import hashlib
from contextlib import ContextDecorator
from enum import Enum
from itertools import chain, pairwise
from types import FunctionType, GeneratorType, MethodType

import numpy as np

from skunsup._core.execution.chunks import slices
from skunsup.feature_selection._task.leave_one_out import LeaveOneOutSplits
from skunsup.feature_selection.scoring._checkpoint.parts import (
    Opaque,
    details_of,
    is_users_code,
    parts_of,
)

# An array is hashed in pieces of about this size, so that it is never copied whole.
_BYTES_PER_PIECE = 2**23
# The methods of a distribution that serve as transforms, and draw nothing.
_FORMULAS = {"cdf", "isf", "logcdf", "logpdf", "logpmf", "logsf", "pdf", "pmf", "ppf", "sf"}


def fingerprint(*values: object) -> bytes:
    """Digest `values` by content. The user's own functions and classes count by their code.

    Raises ValueError for an object whose content cannot be read.
    """
    return fingerprints(values, [()])[0]


def fingerprints(beginning: tuple, endings: list[tuple], *, as_in_0_1: bool = False) -> list[bytes]:
    """``fingerprint(*beginning, *ending)`` for endings of one length, in one pass over both.

    Release 0.1.0 read generators that are never used, listed leave-one-out's splits, and knew no
    `details_of`. `as_in_0_1` gives its digests, for reading what it has written.
    """
    shared = _Digest(as_in_0_1)
    # This is how `add` begins a tuple.
    for part in (1 + len(beginning) + len(endings[0]), "tuple", *beginning):
        shared.add(part)
    digests = []
    for ending in endings:
        digest = _Digest(as_in_0_1)
        digest.hash = shared.hash.copy()
        for part in ending:
            digest.add(part)
        if (shared.has_users_code or digest.has_users_code) and not as_in_0_1:
            digest.add(shared.details + digest.details)
        digests.append(digest.hash.digest())
    return digests


class _Digest:
    def __init__(self, as_in_0_1: bool) -> None:
        self.hash = hashlib.sha256()
        self.has_users_code = False
        self.details: list = []
        self._as_in_0_1 = as_in_0_1
        # The containers that are being read, by their ids. A cycle shows in them.
        self._open: dict[int, object] = {}

    def add(self, value: object) -> None:
        if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
            self.hash.update(f"{type(value).__name__}({value!r})".encode())
            if isinstance(value, Enum):
                self._note([type(value)])
        elif id(value) in self._open:
            self.add("a cycle")
        elif isinstance(value, np.ndarray) and _is_plain(value):
            self._add_array(value)
        elif isinstance(value, LeaveOneOutSplits):
            self._add_leave_one_out(value)
        elif isinstance(value, np.random.RandomState) and self._is_in_idle_distribution():
            self.add("an unused generator")
        else:
            self._add_parts(value)

    def _add_array(self, array: np.ndarray) -> None:
        self.add((str(array.dtype), array.shape))
        table = np.atleast_1d(np.asarray(array))
        for rows in slices(len(table), max(_BYTES_PER_PIECE // max(table[:1].nbytes, 1), 1)):
            self.hash.update(np.ascontiguousarray(table[rows]).reshape(-1).view(np.uint8).data)

    def _add_leave_one_out(self, splits: LeaveOneOutSplits) -> None:
        if self._as_in_0_1:
            # As the list that they stand for, in time that is quadratic in the rows.
            for part in chain([1 + len(splits), "list"], splits):
                self.add(part)
        else:
            self.add(("leave one out", splits.rows))

    def _add_parts(self, value: object) -> None:
        self._note(details_of(value))
        if isinstance(value, dict) and not self._is_state(value):
            self._note(list(value))
        self.has_users_code |= isinstance(value, type | FunctionType) and is_users_code(value)
        self._open[id(value)] = value
        parts = self._parts_of(value)
        self.add(len(parts))
        for part in parts:
            self.add(part)
        self._open.popitem()

    def _parts_of(self, value: object) -> list:
        if isinstance(value, set | frozenset):
            return ["set", *sorted(map(fingerprint, value))]
        if isinstance(value, GeneratorType) and self._is_in_context_decorator():
            # The decorator also holds its function and arguments, and makes it anew from those.
            return [GeneratorType]
        try:
            return parts_of(value)
        except Opaque:
            raise ValueError(self._refusal(value)) from None

    def _note(self, details: list) -> None:
        self.details += details
        self.has_users_code |= any(isinstance(d, type) and is_users_code(d) for d in details)

    def _is_state(self, entries: dict) -> bool:
        """Whether these are an object's attributes, whose order is an accident."""
        holder = next(reversed(self._open.values()), None)
        attributes = getattr(holder, "__dict__", None) or {}
        return not entries.keys().isdisjoint(attributes)

    def _is_in_context_decorator(self) -> bool:
        return any(isinstance(holder, ContextDecorator) for holder in self._open.values())

    def _is_in_idle_distribution(self) -> bool:
        """Whether the value being read is in a SciPy distribution that never draws from it.

        A distribution's generator has another state in each process. It goes unused by a search
        for parameters, which passes its own, and by a formula such as ``cdf``.
        """
        holders = self._open.values()
        is_searched = not {"param_distributions", "param_space"}.isdisjoint(self._keys())
        is_formula = any(isinstance(h, MethodType) and h.__name__ in _FORMULAS for h in holders)
        is_in_distribution = any(hasattr(type(holder), "rvs") for holder in holders)
        return is_in_distribution and (is_searched or is_formula) and not self._as_in_0_1

    def _keys(self) -> list[str]:
        """The names of the attributes and entries that lead to the value being read."""
        return [
            item[0]
            for holder, item in pairwise(self._open.values())
            if isinstance(holder, dict) and isinstance(item, tuple) and isinstance(item[0], str)
        ]

    def _refusal(self, value: object) -> str:
        functions = [f.__qualname__ for f in self._open.values() if isinstance(f, FunctionType)]
        path = " > ".join([*self._keys(), *functions[-1:]])
        place = f" (in {path})" if path else ""
        return (
            f"A checkpoint cannot tell this {type(value).__qualname__}{place} from another, so it "
            "could give back the scores of another task. Replace it with something that can be "
            "pickled, or fit without checkpoint."
        )


def _is_plain(array: np.ndarray) -> bool:
    return not (array.dtype.hasobject or np.ma.is_masked(array))
