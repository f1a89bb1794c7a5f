"""The lock between threads, which Ctrl-C can't leave held."""

from __future__ import annotations

import _thread


class Mutex(_thread.RLock):  # type: ignore[misc]
    """Python 3.14 can raise KeyboardInterrupt after a C `__enter__` and before the `with` block,
    and then never calls `__exit__`. It doesn't after an `__enter__` that is written in Python.
    """

    def __enter__(self) -> bool:  # type: ignore[override]
        try:
            return self.acquire()
        except BaseException:
            if self._is_owned():  # type: ignore[attr-defined]
                self.release()
            raise
