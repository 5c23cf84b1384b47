"""A lock for each model. A fork waits for them all, so that the child process inherits neither a
held lock nor half a change.
"""

import os
from threading import RLock
from weakref import WeakSet

_locks: "WeakSet[RLock]" = WeakSet()
_held: "list[RLock]" = []
_registry = RLock()


def new_lock() -> "RLock":
    with _registry:
        _locks.add(lock := RLock())
    return lock


def _acquire_all() -> None:
    """A thread that holds one lock may be waiting for another, so this lets go and tries again."""
    while True:
        _registry.acquire()
        for lock in list(_locks):
            if not lock.acquire(timeout=0.05):
                break
            _held.append(lock)
        else:
            return
        _release_all()
        with lock:
            pass


def _release_all() -> None:
    while _held:
        _held.pop().release()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all
    )
