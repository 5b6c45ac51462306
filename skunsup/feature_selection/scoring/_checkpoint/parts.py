"""What each kind of object consists of, for a fingerprint.

Stored checkpoints depend on every list that is made here. Something may be added to one only
where it could not tell two tasks apart.
"""

import copyreg
import io
import pickle
import sys
import threading
import weakref
from abc import ABC
from collections import ChainMap
from collections.abc import MappingView
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType

import narwhals.stable.v1 as nw
import numpy as np
from numba.extending import is_jitted
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

from skunsup._core.exports import public_module
from skunsup._core.input import tables

# These cannot be pickled, and their state says nothing about scores.
_STATELESS = (type(threading.Lock()), type(threading.RLock()), type(vars(ABC)["_abc_impl"]))
_PICKLE_PROTOCOL = 4


class Opaque(Exception):
    """The object's content cannot be read."""


def parts_of(value: object) -> list:
    """Of anything but a set, whose members have no order. Raises Opaque."""
    if isinstance(value, list | tuple | dict):
        return [*_members(value), *_additions_of_subclass(value)]
    if isinstance(value, np.ndarray):
        return _array_parts(value)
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
        recipe = value.__reduce_ex__(_PICKLE_PROTOCOL)
    except Exception:
        return _parts_without_recipe(value)
    if isinstance(value, np.vectorize):
        recipe = (*recipe[:2], _without_cached_ufuncs(vars(value)), *recipe[3:])
    if isinstance(value, BaseEstimator) and isinstance(recipe, tuple) and len(recipe) > 2:
        recipe = (*recipe[:2], _without_later_defaults(type(value), recipe[2]), *recipe[3:])
    return _named_parts(value, recipe) if isinstance(recipe, str) else _recipe_parts(recipe)


def details_of(value: object) -> list:
    """What `parts_of` leaves out, and only the user's own code could depend on."""
    if tables.is_frame(value):
        index = getattr(value, "index", None)
        return [] if index is None else [str(index.dtype), np.asarray(index.values)]
    if isinstance(value, CodeType):
        return list(value.co_varnames[: value.co_argcount + value.co_kwonlyargcount])
    if isinstance(value, property):
        return [value.fset]
    is_plain = type(value) in (list, tuple, dict, set, frozenset)
    if isinstance(value, list | tuple | dict | set | frozenset) and not is_plain:
        return [type(value)]
    return [type(value).__name__] if sparse.issparse(value) else []


def is_users_code(value: type | FunctionType) -> bool:
    """Whether it may have been edited since the last run, or holds more than its name says."""
    # `functools.wraps` gives a function the module of another, but not its globals.
    modules = [value.__module__, getattr(value, "__globals__", {}).get("__name__")]
    if _package(value.__module__) == "skunsup":
        return False
    is_published = all(_is_library(_package(module)) for module in modules if module)
    return not (value.__module__ and is_published) or "<" in value.__qualname__


def _members(container: list | tuple | dict) -> list:
    if isinstance(container, dict):
        return ["dict", *sorted(container.items(), key=lambda item: repr(item[0]))]
    return ["tuple" if isinstance(container, tuple) else "list", *container]


def _additions_of_subclass(container: object) -> list:
    """Nothing for one that only holds its members, such as a named tuple."""
    kind = type(container)
    if kind is Bunch:
        return []
    state = [getattr(container, "__dict__", None), getattr(container, "default_factory", None)]
    behaves = callable(container) or any(hasattr(kind, name) for name in ("fit", "split"))
    return [kind, *state] if behaves or any(state) else []


def _array_parts(array: np.ndarray) -> list:
    if np.ma.is_masked(array):
        return ["masked", np.ma.getdata(array), np.ma.getmaskarray(array)]
    return [array.shape, *array.ravel().tolist()]


def _column_parts(column: nw.Series) -> tuple:
    # A model may use pandas' codes, which follow the order of the categories.
    has_codes = column.dtype == nw.Categorical and column.implementation.is_pandas_like()
    categories = column.cat.get_categories().to_list() if has_codes else None
    dtype = column.to_native().dtype
    kind = f"ordered {dtype}" if getattr(dtype, "ordered", False) else str(dtype)
    return column.name, kind, categories, column.to_numpy()


def _recipe_parts(recipe: tuple) -> list:
    """How pickle would rebuild it: a callable, its arguments and a state, then two iterators."""
    construction = recipe[:3]
    iterators = recipe[3:5]
    return [*construction, *(list(items or []) for items in iterators)]


def _without_cached_ufuncs(state: dict) -> dict:
    """As it is before the first call."""

    def is_cache(part: object) -> bool:
        return isinstance(part, dict) and all(isinstance(each, np.ufunc) for each in part.values())

    return {name: {} if is_cache(part) else part for name, part in state.items()}


def _without_later_defaults(kind: type, state: object) -> object:
    """An estimator's state as it was before skunsup's classes gained parameters.

    The default of each such parameter is also an attribute of its class, for older pickles.
    """
    own_classes = [base for base in kind.__mro__ if _package(base.__module__) == "skunsup"]
    if not (own_classes and isinstance(state, dict)):
        return state
    defaults = ChainMap(*(dict(vars(base)) for base in own_classes))

    def is_later_default(name: str, setting: object) -> bool:
        is_plain = isinstance(setting, str | int | float | None)
        return is_plain and name in defaults and repr(defaults[name]) == repr(setting)

    return {name: each for name, each in state.items() if not is_later_default(name, each)}


def _named_parts(value: object, name: str) -> list:
    """Pickle would store a name alone. Behind it may be a cached function."""
    if hasattr(value, "__wrapped__"):
        return [name, value.__wrapped__]
    if isinstance(value, np.ufunc):
        return _ufunc_parts(value)
    module = getattr(value, "__module__", None)
    # Among libraries a name stands for one function, but for the complex twins of `math`.
    is_name_enough = module is None or (_is_library(_package(module)) and module != "cmath")
    return [name] if is_name_enough else [name, module]


def _parts_without_recipe(value: object) -> list:
    is_log = isinstance(value, io.IOBase) and (value.closed or not value.readable())
    if isinstance(value, _STATELESS) or is_log:
        return [type(value)]
    if isinstance(value, np.ufunc):
        return _ufunc_parts(value)
    if isinstance(value, MappingProxyType):
        return ["a view", dict(value)]
    if isinstance(value, MappingView):
        return ["a view", *value]  # type: ignore[misc]
    if isinstance(value, weakref.ref):
        return ["a reference", value()]
    # Compiled patterns, for one, have their recipe in this table.
    reduce = copyreg.dispatch_table.get(type(value))
    recipe = reduce(value) if reduce else None
    if not isinstance(recipe, tuple):
        raise Opaque
    return _recipe_parts(recipe)


def _ufunc_parts(ufunc: np.ufunc) -> list:
    try:
        pickle.dumps(ufunc)
    except (pickle.PicklingError, AttributeError):
        # No module offers it under its name. `numpy.frompyfunc` makes such.
        raise Opaque from None
    return ["ufunc", ufunc.__name__, ufunc.nin, ufunc.nout]


def _definition(value: type | FunctionType) -> list:
    """A library's version, or else the code."""
    package = _package(value.__module__)
    if package == "skunsup":
        return []  # A checkpoint outlives the release that wrote it.
    if not is_users_code(value):
        return [str(getattr(sys.modules.get(package), "__version__", None))]
    if isinstance(value, type):
        # Python's own entries, such as line numbers, say nothing about scores.
        members = {n: m for n, m in vars(value).items() if callable(m) or not n.startswith("__")}
        return [value.__bases__, members]
    cells = [_content(cell) for cell in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, cells]


def _content(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return "an empty cell"


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _is_library(package: str) -> bool:
    if package in sys.stdlib_module_names:
        return True
    module = sys.modules.get(package)
    path = Path(getattr(module, "__file__", "") or "")
    # The user's own project may have a version too, which its edits do not change.
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_installed and bool(getattr(module, "__version__", None))
