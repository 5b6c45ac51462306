"""Locks for what the whole process shares, which a fork never leaves taken."""

import os
import threading


def fork_safe_lock() -> threading.RLock:
    """Make a lock for which a fork waits, since the child could not wait for a thread it lacks.

    It is meant for a module's constant. Whoever holds one must not ask for another.
    """
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock
