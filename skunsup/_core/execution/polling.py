"""How a long kernel learns that it must stop.

The kernel reports its work to `must_stop`, which adds it up for each thread. After a piece's worth
it takes the interpreter's lock and calls `stopping.end_piece`, where Python also runs its signal
handlers. An exception from there is not raised through the kernel, which would leak its arrays.
It is kept, the kernel returns early, and the dispatcher raises it in place of the result.
"""

import ctypes
import threading

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature

from skunsup._core.execution.native import native
from skunsup._core.execution.stopping import end_piece

# In operations of about a nanosecond. Taking the lock can mean a wait of 5 ms for another thread.
_WORK_PER_PIECE = 50_000_000

_BYTE = ir.IntType(8)
_POINTER = _BYTE.as_pointer()
_COUNT = ir.IntType(64)
_STATUS = ir.IntType(32)
_VOID = ir.VoidType()


class _ThreadState(threading.local):
    # Why the kernel that runs on this thread is returning early.
    cause: BaseException | None = None


this_thread = _ThreadState()


def _end_piece_in_kernel() -> None:
    # Once told to stop, the kernel gets that answer in each of its outer loops too.
    if this_thread.cause is not None:
        raise this_thread.cause
    end_piece()


def _new_thread_specific_key() -> int:
    """The address of a key to CPython's thread-specific storage, which needs no lock."""
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))
    create = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(
        ("PyThread_tss_create", ctypes.pythonapi)
    )
    key = allocate()
    create(key)
    return key


# Cached code cannot hold an address, so it finds these by name when it is loaded.
binding.add_symbol("skunsup_work_key", _new_thread_specific_key())
binding.add_symbol("skunsup_end_piece", id(_end_piece_in_kernel))
binding.add_symbol("skunsup_this_thread", id(this_thread))


def _symbol(builder: ir.IRBuilder, name: str) -> ir.Value:
    return builder.module.globals.get(name) or ir.GlobalVariable(builder.module, _BYTE, name)


def _call(builder: ir.IRBuilder, result: ir.Type, name: str, *arguments: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _emit_end_of_piece(context: BaseContext, builder: ir.IRBuilder) -> ir.Value:
    """Call `_end_piece_in_kernel`, keep what it raises, and give whether it has raised."""
    python = context.get_python_api(builder)
    lock = python.gil_ensure()
    result = python.call_function_objargs(_symbol(builder, "skunsup_end_piece"), [])
    has_raised = cgutils.is_null(builder, result)
    python.decref(result)
    with builder.if_then(has_raised):
        kind, error, traceback = (cgutils.alloca_once(builder, _POINTER) for _ in range(3))
        python.err_fetch(kind, error, traceback)
        _call(builder, _VOID, "PyErr_NormalizeException", kind, error, traceback)
        state = _symbol(builder, "skunsup_this_thread")
        python.object_setattr_string(state, "cause", builder.load(error))
        for part in (kind, error, traceback):
            python.decref(builder.load(part))
    python.gil_release(lock)
    return has_raised


def _emit_poll(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: tuple[ir.Value, ...]
) -> ir.Value:
    # The storage holds a pointer for each thread, and here that pointer is the count itself.
    key = _symbol(builder, "skunsup_work_key")
    before = builder.ptrtoint(_call(builder, _POINTER, "PyThread_tss_get", key), _COUNT)
    work = builder.add(before, context.cast(builder, values[0], signature.args[0], numba.int64))
    count = cgutils.alloca_once_value(builder, work)
    is_stopped = cgutils.alloca_once_value(builder, cgutils.false_bit)
    piece = _COUNT(_WORK_PER_PIECE)
    with builder.if_then(builder.icmp_unsigned(">=", work, piece), likely=False):
        has_raised = _emit_end_of_piece(context, builder)
        builder.store(has_raised, is_stopped)
        builder.store(builder.select(has_raised, piece, _COUNT(0)), count)
    kept = builder.inttoptr(builder.load(count), _POINTER)
    _call(builder, _STATUS, "PyThread_tss_set", key, kept)
    return builder.load(is_stopped)


@native(_emit_poll, numba.boolean)
def must_stop(work: float) -> bool:
    """Report about so many operations, and tell whether the kernel must return at once.

    What it returns then is thrown away, but no caller may use it as an index. A call takes a few
    nanoseconds. Every loop whose whole work can grow faster than its input must make one.
    """
    end_piece()
    return False
