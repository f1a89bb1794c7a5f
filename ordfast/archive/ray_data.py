"""The public home of `GradeBatch`."""

from ..jobs.ray_batch import GradeBatch

__all__ = ["GradeBatch"]
