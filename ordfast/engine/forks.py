"""A forked child has its parent's engines, with their locks, but none of their threads."""

from __future__ import annotations

import ctypes
import os
import weakref

from ..errors import BackendError

_engine_process: int | None = None
_with_threads: weakref.WeakSet[object] = weakref.WeakSet()


def claim_process() -> None:
    """Note that an engine's threads, or a CUDA context, now live in this process."""
    global _engine_process
    refuse_after_fork()
    _engine_process = os.getpid()


def was_forked() -> bool:
    return _engine_process not in (None, os.getpid())


def refuse_after_fork() -> None:
    if was_forked():
        raise BackendError(
            "this process was forked after a model was loaded: load the model after the fork, "
            'or start workers with the "spawn" method'
        )


def never_free_in_a_child(engine: object) -> None:
    """Freeing it there, as Python does at exit, would wait for threads that don't exist."""
    _with_threads.add(engine)


def _after_fork() -> None:
    for engine in _with_threads:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))


os.register_at_fork(after_in_child=_after_fork)
