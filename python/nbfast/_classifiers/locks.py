"""A lock for each model. A fork waits for them all, so that the child process inherits neither a
held lock nor half a change. A thread that holds one must not make or take another.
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
    _registry.acquire()
    _held.extend(lock for lock in _locks if lock.acquire())


def _release_all() -> None:
    while _held:
        _held.pop().release()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all
    )
