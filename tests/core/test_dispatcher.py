"""The cache of compiled code, and Ctrl-C inside a kernel."""

import ctypes
import signal
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import skunsup
from skunsup._core.execution.jit import kernel
from skunsup._core.execution.polling import must_stop

HEADER = "from skunsup._core.execution.jit import kernel\n"
CALLEE = HEADER + "FACTOR = {factor}\n@kernel\ndef inner(x): return x {operator} FACTOR\n"
CALLER = HEADER + "from skunsup.callee import inner\n@kernel\ndef outer(x): return inner(x)\n"

# What the handler of a real signal calls.
press_ctrl_c = ctypes.CFUNCTYPE(None)(("PyErr_SetInterrupt", ctypes.pythonapi))


def test_the_cache_follows_a_kernel_in_another_file(tmp_path, monkeypatch):
    def load(name):
        path = tmp_path / f"{name}.py"
        module = ModuleType(f"skunsup.{name}")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(compile(path.read_text(), path, "exec"), vars(module))
        return module

    def result_and_hits(operator, factor):
        (tmp_path / "callee.py").write_text(CALLEE.format(operator=operator, factor=factor))
        load("callee")
        outer = load("caller").outer
        return outer(5), sum(outer.stats.cache_hits.values())

    (tmp_path / "caller.py").write_text(CALLER)
    assert result_and_hits("*", 2) == (10, 0)
    assert result_and_hits("*", 2) == (10, 1)
    assert result_and_hits("+", 2) == (7, 0)
    assert result_and_hits("+", 3) == (8, 0)
    monkeypatch.setattr(skunsup, "__version__", "99")
    assert result_and_hits("+", 3) == (8, 0)
    outer = load("caller").outer
    outer(5)
    assert len(list(Path(outer.stats.cache_path).glob("caller.*.nbi"))) == 1


@kernel
def two_arrays(interrupt):
    interrupt()
    return np.zeros(1), np.zeros(1)


@kernel
def count_rounds(interrupt, n_rounds):
    interrupt()
    for _ in range(1_000):
        n_rounds[0] += 1
        if must_stop(10**7):
            return


def test_ctrl_c_while_a_tuple_is_returned_is_no_system_error():
    # The first call wraps its arrays by a longer way than the later ones.
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            two_arrays(press_ctrl_c)


def test_ctrl_c_ends_a_kernel_at_its_next_piece_and_not_the_next_kernel():
    n_rounds = np.zeros(1, dtype=int)
    with pytest.raises(KeyboardInterrupt):
        count_rounds(press_ctrl_c, n_rounds)
    assert n_rounds[0] <= 5
    n_rounds[0] = 0
    count_rounds(ctypes.CFUNCTYPE(None)(lambda: None), n_rounds)
    assert n_rounds[0] == 1_000


def test_ctrl_c_stays_ignored_in_a_background_job():
    n_rounds = np.zeros(1, dtype=int)
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        count_rounds(press_ctrl_c, n_rounds)
    finally:
        left = signal.signal(signal.SIGINT, handler)
    assert n_rounds[0] == 1_000
    assert left == signal.SIG_IGN
