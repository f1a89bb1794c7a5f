"""The public home of `GradeBatch`."""

from ..jobs.ray import GradeBatch

__all__ = ["GradeBatch"]
