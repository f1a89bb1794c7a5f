"""Import paths that release 0.1 used. The code is in `ordfast.jobs`."""

from ..jobs import tables

__all__ = ["tables"]
