"""Controllable image generation (Cheng et al., IJCAI 2023): a training option for every head."""

from .objective import Cig
from .sampler import ReferenceSampler

__all__ = ["Cig", "ReferenceSampler"]
