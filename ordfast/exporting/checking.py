"""Running a graph beside the engine, before anyone relies on it."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.encoders.openvino import cpu_core
from ..errors import ModelError, one_line
from ..grader import Grader
from ..images import Pixels
from ..model.folder import ModelFolder
from ..model.scale import grade_values
from ..rows.row import Row
from .whole import PIXELS

TOLERANCE = 1e-3
_MOST_LEVELS = 2  # Each of the resize's two passes may round the other way.
_PROPORTIONS = ((0.4, 0.7), (2.3, 1.6), (1.2, 3.1))  # Of the model's height and width.


def largest_gap(graph: bytes, folder: ModelFolder, resize: bool) -> float:
    """Between the graph's probabilities and the engine's. Raises if any output disagrees."""
    compiled, outputs = _compiled(graph, folder), []
    rows: list[dict[str, Any]] = []
    with Grader(folder.path, device="cpu", precision="fp32", lone_images=False) as grader:
        for batch in _batches(folder, resize):
            outputs.append(answers := compiled(batch))
            want = np.stack([grader.preprocess(picture) for picture in batch]) if resize else batch
            if np.abs(want - answers[PIXELS].astype(int)).max() > _MOST_LEVELS:
                raise _disagreement(folder, "resize")
            rows += map(_as_outputs, grader.predict(answers[PIXELS], preprocessed=True))
    gaps = {
        name: np.abs(
            np.concatenate([a[name] for a in outputs]).astype(float) - [r[name] for r in rows]
        )
        for name in rows[0]
    }
    gaps["score"] /= max(1, np.abs(grade_values(folder.spec.grades)).max())
    for name, gap in gaps.items():
        # One picture may lie on a boundary, where rounding decides.
        excused = 0 if name in ("probabilities", "score", "at_least") else 1
        if np.count_nonzero(~(gap <= TOLERANCE)) > excused:
            raise _disagreement(folder, name)
    return float(gaps["probabilities"].max())


def _compiled(graph: bytes, folder: ModelFolder) -> Any:
    core = cpu_core()
    try:
        model = core.read_model(graph)
        model.add_outputs(PIXELS)
        return core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    except RuntimeError as error:
        raise ModelError(f"the graph of {folder.name} doesn't run: {one_line(error)}") from error


def _batches(folder: ModelFolder, resize: bool) -> list[Pixels]:
    """The probe's pictures, one of them alone and upside down, and some tiled to other sizes."""
    probe, (height, width) = folder.probe["pixels"], folder.spec.preprocessing.sides
    batches = [probe, probe[:1, ::-1]]
    for count, (down, across) in enumerate(_PROPORTIONS if resize else (), 1):
        tiled = np.tile(probe[-count:], (1, 3, 4, 1))
        batches.append(tiled[:, : int(down * height), : int(across * width)])
    return [np.ascontiguousarray(batch) for batch in batches]


def _as_outputs(row: Row) -> dict[str, Any]:
    names = "probabilities grade_index confidence score at_least flagged unfamiliar".split()
    values = {name: getattr(row, name) for name in names if getattr(row, name) is not None}
    for name in ("grade_low", "grade_high"):
        if (grade := getattr(row, name)) is not None:
            values[name] = row.grades.index(grade)
    return values


def _disagreement(folder: ModelFolder, what: str) -> ModelError:
    return ModelError(
        f"the graph of {folder.name} disagrees with ordfast in its {what}, so it wasn't written"
    )
