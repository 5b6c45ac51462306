"""A digest of data, estimators and functions that is the same in every process."""

import hashlib
import sys
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import narwhals.stable.v1 as nw
import numpy as np
from numba.extending import is_jitted
from scipy import sparse

from skunsup._core.exports import public_module
from skunsup._core.input import tables
from skunsup.feature_selection._task.leave_one_out import LeaveOneOutSplits


def fingerprint(*values: object) -> bytes:
    """Digest `values` by content. The user's own functions and classes count by their code."""
    return fingerprints(values, [()])[0]


def fingerprints(beginning: tuple, endings: list[tuple]) -> list[bytes]:
    """``fingerprint(*beginning, *ending)`` for endings of one length, in one pass over both."""
    shared = _Digest()
    # This is how `add` begins a tuple.
    for part in (1 + len(beginning) + len(endings[0]), "tuple", *beginning):
        shared.add(part)
    digests = []
    for ending in endings:
        digest = _Digest()
        digest.hash = shared.hash.copy()
        for part in ending:
            digest.add(part)
        digests.append(digest.hash.digest())
    return digests


class _Digest:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        # The containers that are being read, by which a cycle shows.
        self._open: list[int] = []

    def add(self, value: object) -> None:
        if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
            self.hash.update(f"{type(value).__name__}({value!r})".encode())
        elif id(value) in self._open:
            self.add("a cycle")
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.add((str(value.dtype), value.shape))
            self.hash.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif isinstance(value, LeaveOneOutSplits):
            # As the list that it stands for, without making that.
            for part in chain([1 + len(value), "list"], value):
                self.add(part)
        else:
            self._open.append(id(value))
            parts = _parts(value)
            self.add(len(parts))
            for part in parts:
                self.add(part)
            self._open.pop()


def _parts(value: object) -> list:
    if isinstance(value, list | tuple):
        return ["tuple" if isinstance(value, tuple) else "list", *value]
    if isinstance(value, dict):
        return ["dict", *sorted(value.items(), key=lambda item: repr(item[0]))]
    if isinstance(value, set | frozenset):
        return ["set", *sorted(map(fingerprint, value))]
    if isinstance(value, np.ndarray):
        return [value.shape, *value.ravel().tolist()]
    if isinstance(value, sparse.sparray | sparse.spmatrix):
        rows = value.tocsr()
        return [rows.shape, rows.data, rows.indices, rows.indptr]
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, type | FunctionType):
        return [public_module(value), value.__qualname__, *_definition(value)]
    if tables.is_frame(value):
        frame = nw.from_native(value, eager_only=True)
        return [_column_parts(frame.get_column(name)) for name in frame.columns]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if callable(value) and is_jitted(value):
        return [value.py_func]
    try:
        recipe = value.__reduce_ex__(4)
    except TypeError:
        # A lock or a connection: its state says nothing about scores.
        return [type(value)]
    if isinstance(recipe, str):
        # A name alone; behind it may be a cached function.
        return [recipe, value.__wrapped__] if hasattr(value, "__wrapped__") else [recipe]
    # How pickle would rebuild it: a callable, its arguments and a state, then two iterators.
    construction = recipe[:3]
    iterators = recipe[3:5]
    return [*construction, *(list(items or []) for items in iterators)]


def _column_parts(column: nw.Series) -> tuple:
    # A model may use pandas' codes, which follow the order of the categories.
    has_codes = column.dtype == nw.Categorical and column.implementation.is_pandas_like()
    categories = column.cat.get_categories().to_list() if has_codes else None
    return column.name, str(column.to_native().dtype), categories, column.to_numpy()


def _definition(value: type | FunctionType) -> list:
    """A library's version; or code that may have been edited since the last run."""
    package = (value.__module__ or "").partition(".")[0]
    if package == "skunsup":
        return []  # A checkpoint outlives the release that wrote it.
    module = sys.modules.get(package)
    version = getattr(module, "__version__", None)
    path = Path(getattr(module, "__file__", "") or "")
    # The user's own project may have a version too, which its edits do not change.
    is_library = version and {"site-packages", "dist-packages"} & set(path.parts)
    if (is_library and "<" not in value.__qualname__) or package in sys.stdlib_module_names:
        return [str(version)]
    if isinstance(value, type):
        # Python's own entries, such as line numbers, say nothing about scores.
        members = {n: m for n, m in vars(value).items() if callable(m) or not n.startswith("__")}
        return [value.__bases__, members]
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, cells]
