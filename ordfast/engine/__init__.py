"""Back ends turn a batch of pixels into decisions."""

from .base import Backend, Request, refuse_after_fork
from .choice import choose
from .heads.records import Decisions

__all__ = ["Backend", "Decisions", "Request", "choose", "refuse_after_fork"]
