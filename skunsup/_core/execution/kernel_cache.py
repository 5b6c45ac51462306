"""A cache of compiled code that follows all the code that went into it.

numba checks only the file in which a kernel stands. But a kernel's machine code also holds that
of the kernels which it calls, and the values of the constants which any of them reads. So the name
of its cache files carries a digest of all that, taken from the code that this process has loaded.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

import skunsup

# Enough to tell the versions of one kernel apart, and short for Windows' limit on a path.
_DIGEST_BYTES = 6


def enable_cache(kernel: Dispatcher) -> None:
    """Call this once the kernel's module is imported, so that all of its callees exist."""
    function = kernel.py_func
    function.__qualname__ = f"{function.__name__}.{_digest(kernel)}"
    try:
        kernel.enable_caching()
    except RuntimeError:
        # No folder is writable, so each process compiles for itself.
        return
    _remove_other_versions(function, Path(str(kernel.stats.cache_path)))


def _digest(kernel: Dispatcher) -> str:
    # numba's own key leaves out whether bounds are checked.
    checks_bounds = numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
    parts = [skunsup.__version__, checks_bounds, *_parts(kernel, set())]
    return hashlib.blake2b(repr(parts).encode(), digest_size=_DIGEST_BYTES).hexdigest()


def _parts(value: object, seen: set[FunctionType]) -> Iterator[object]:
    """All that the compiler learns from `value`, in parts whose text is alike in any process."""
    if value is None or isinstance(value, str | bytes | int | float | np.generic):
        yield type(value).__name__, value
    elif isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, tuple | list):
        yield [list(_parts(item, seen)) for item in value]
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, dict):
        yield from _parts(list(value.items()), seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        yield from _parts(value.co_consts, seen)
    elif isinstance(value, Dispatcher):
        yield from _parts((value.targetoptions, value.py_func), seen)
    elif isinstance(value, FunctionType) and _is_own(value.__module__) and value not in seen:
        seen.add(value)
        yield from _parts((value.__code__, value.__defaults__, vars(value), _globals(value)), seen)
    elif hasattr(value, "_field_defaults"):
        yield from _parts((getattr(value, "_fields", ()), value._field_defaults), seen)
    else:
        yield getattr(value, "__name__", type(value).__name__)


def _globals(function: FunctionType) -> list[object]:
    """The values that a function reads from its module, or from another of this package."""
    names = _names(function.__code__)
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [each for each in values if isinstance(each, ModuleType) and _is_own(each.__name__)]
    return values + [vars(module).get(name) for module in modules for name in names]


def _names(code: CodeType) -> list[str]:
    nested = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for each in nested for name in _names(each))]


def _is_own(module: str) -> bool:
    return module.partition(".")[0] == skunsup.__name__


def _remove_other_versions(function: Callable, folder: Path) -> None:
    """Numba's names are ``module.qualname-line.py311.nbi``, and ``.nbc`` with a number."""
    module = Path(inspect.getfile(function)).stem
    python = f"py{sys.version_info.major}{sys.version_info.minor}"
    for path in folder.glob(f"{module}.{function.__name__}[.-]*.{python}.*nb[ic]"):
        if not path.name.startswith(f"{module}.{function.__qualname__}-"):
            # Another process may have been quicker, or on Windows have the file open.
            with suppress(OSError):
                path.unlink()
