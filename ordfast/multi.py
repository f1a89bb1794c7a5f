"""Several models in one pass over the images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

from .engine.joint import JointEngine, JointOptions, Part, Views
from .engine.orders import Options
from .errors import InputError
from .grader import Grader, LoadOptions, unpickled
from .grading import BaseGrader
from .model.folder import ModelName
from .model.joint import by_name, encoder_id
from .rows.joint import JointRow, JointRowMaker


class MultiGrader(BaseGrader[JointRow]):
    """Grades each image with every model. It takes the options of `load`.

    An image is read once, and models that were trained together share one run of their encoder.
    `precision` and `backend` may each list a value for every model, with commas.
    """

    def __init__(self, models: Sequence[ModelName], **loading: Unpack[LoadOptions]) -> None:
        if isinstance(models, str) or not models:
            raise InputError("MultiGrader takes a list of models")
        folders = by_name(models)
        self._arguments = [folder.address for folder in folders.values()], loading
        views = Views(
            tuple(
                {f.spec.with_frame(loading.get("frame")).preprocessing: 0 for f in folders.values()}
            )
        )
        graders, parts = {}, []
        for place, (name, folder) in enumerate(folders.items()):
            with Grader(folder.name, **_own(loading, place, len(folders))) as grader:
                graders[name], engine = grader, grader.engine
            # A model of two networks runs as a whole.
            shared = encoder_id(folder, grader.precision) if len(folder.members) == 1 else place
            key = f"{shared} {grader.device} {grader.backend} {grader.precision}"
            key += " careful" * engine.encoder.careful
            view = views.settings.index(grader.spec.preprocessing)
            parts.append(Part(engine, view, key, grader.row_maker.wanted))
        self.names, self._views = tuple(folders), views
        self.grades, self.device = (), grader.device
        self.threads, self.max_pixels = grader.threads, grader.max_pixels
        self.model_id = "+".join(f"{name}={one.model_id}" for name, one in graders.items())
        self.precision = _listed([one.precision for one in graders.values()])
        self.backend = _listed([one.backend for one in graders.values()])
        runs = len({part.encoder_id for part in parts})
        self.description = "; ".join(one.description for one in graders.values())
        self.description += f". {len(parts)} models, with {runs} {'encoder' + 's' * (runs > 1)}"
        self.row_maker = JointRowMaker({name: one.row_maker for name, one in graders.items()})
        self._start(JointEngine(parts, views))

    def options(self, **settings: Any) -> Options:
        return JointOptions(self._views.settings[0], self.max_pixels, views=self._views, **settings)

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickled, (MultiGrader, *self._arguments, self.model_id)


def _own(loading: LoadOptions, place: int, count: int) -> dict[str, Any]:
    own: dict[str, Any] = dict(loading)
    for option in own.keys() & {"precision", "backend"}:
        values = own[option].split(",")
        if len(values) not in (1, count):
            raise InputError(f"{option} needs one value, or one for each of the {count} models")
        own[option] = values[place % len(values)]
    return own


def _listed(values: Sequence[str]) -> str:
    return ",".join(values) if len(set(values)) > 1 else values[0]
