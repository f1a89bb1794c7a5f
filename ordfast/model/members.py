"""A model as the ordinary models that it is made of: itself, or a cascade's student and teacher."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from .folder import FAMILIAR, SPEC, STUDENT, ModelFolder
from .spec import Cascade
from .writing import Contents, spec_text


class Members(NamedTuple):
    """The first model sees every image, and says which are familiar. `rule` joins two."""

    models: list[Contents]
    rule: Cascade | None = None

    @classmethod
    def of(cls, folder: ModelFolder) -> Members:
        spec = folder.spec
        if folder.student is None or spec.calibration is None:
            return cls([Contents.of(folder)])
        calibration = replace(spec.calibration, familiar_limit=None, familiar_limit_int8=None)
        own = {name: folder.read(name) for name in folder.files if not name.startswith(STUDENT)}
        teacher = Contents(replace(spec, cascade=None, calibration=calibration), own)
        return cls([Contents.of(folder.student), teacher], spec.cascade)

    def with_int8_limit(self, limit: float) -> Members:
        """On the distance of a familiar image."""
        (spec, files), *others = self.models
        assert spec.calibration is not None
        spec = replace(spec, calibration=replace(spec.calibration, familiar_limit_int8=limit))
        return self._replace(models=[Contents(spec, files), *others])

    def assembled(self) -> Contents:
        """As one model's folder."""
        if self.rule is None:
            return self.models[0]
        student, teacher = self.models
        first, calibration = student.spec.calibration, teacher.spec.calibration
        assert first is not None and calibration is not None
        limits = {name: getattr(first, name) for name in ("familiar_limit", "familiar_limit_int8")}
        spec = replace(teacher.spec, calibration=replace(calibration, **limits), cascade=self.rule)
        inner = student.files | {SPEC: spec_text(*student)}
        outer = {name: data for name, data in teacher.files.items() if name != FAMILIAR}
        return Contents(spec, outer | {STUDENT + name: data for name, data in inner.items()})
