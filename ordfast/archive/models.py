"""The models of a job: one, whose columns have no prefix, or several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from ..grader import Grader
from ..grading import BaseGrader
from ..model.folder import ModelFolder, ModelName
from ..model.joint import by_name
from ..multi import MultiGrader


@dataclass(frozen=True)
class Models:
    folders: dict[str, ModelFolder]  # By name, which is "" for a lone one.

    @classmethod
    def of(cls, models: Sequence[ModelName]) -> Models:
        return cls(by_name(models) if len(models) > 1 else {"": ModelFolder(models[0])})

    @property
    def name(self) -> str:
        return ", ".join(folder.name for folder in self.folders.values())

    @property
    def model_id(self) -> str:
        ids = (f"{name}={f.model_id}" if name else f.model_id for name, f in self.folders.items())
        return "+".join(ids)

    @property
    def places(self) -> tuple[str, ...]:
        """From any working folder."""
        return tuple(folder.address for folder in self.folders.values())

    def load(self, **loading: Any) -> BaseGrader[Any]:
        """For a job of many images."""
        names, loading = [f.name for f in self.folders.values()], loading | {"lone_images": False}
        grader = MultiGrader(names, **loading) if len(names) > 1 else Grader(*names, **loading)
        if grader.model_id != self.model_id:
            raise InputError(f"{self.name} changed while it was being loaded")
        return grader
