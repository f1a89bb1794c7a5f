"""`ordfast.export_onnx`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .. import __version__, atomic
from ..errors import InputError, ModelError, OptionError, require
from ..model.folder import OWN_FILES, SPEC, ModelFolder, ModelName
from ..text import Printable


@dataclass(repr=False)
class Exported(Printable):
    path: Path
    model_id: str
    gap: float  # The largest between a probability of the graph and the engine's, in the check.
    warnings: list[str] = field(default_factory=list)

    def _blocks(self) -> Iterator[str]:
        yield (
            f"Wrote {self.path}, the model {self.model_id}. On test pictures its probabilities "
            f"are within {self.gap:.1g} of ordfast's."
        )


def export_onnx(
    model: ModelName, out: str | os.PathLike[str], *, resize: bool = True, overwrite: bool = False
) -> Exported:
    """Write a model as one ONNX graph, from uint8 RGB images to the columns of their rows.

    Without `resize`, the graph takes the pixels that `Grader.preprocess` gives.
    """
    require("onnx", "export", "exporting")
    from .checking import largest_gap
    from .whole import whole_graph

    folder, out = ModelFolder(model), Path(out).expanduser()
    folder.check_single()
    if resize and folder.spec.preprocessing.trim:
        raise ModelError(
            f"{folder.name} trims each picture's border, which a graph can't do for a batch: "
            "pass --no-resize, and give it pixels that are already trimmed and resized"
        )
    if out.suffix.lower() != ".onnx":
        raise OptionError(f"the output's name must end in .onnx, and {out} doesn't")
    if out.resolve().name in OWN_FILES and out.resolve().with_name(SPEC).exists():
        raise InputError(f"{out} is one of a model's own files: choose another name")
    atomic.check_output(out, overwrite)
    graph = whole_graph(folder, resize, __version__)
    gap = largest_gap(graph, folder, resize)
    atomic.check_output(out, overwrite)
    atomic.write_bytes(out, graph)
    exported = Exported(out, folder.model_id, gap)
    if folder.int8_backends:
        exported.warnings.append("the graph is the model in fp32, and leaves its int8 encoder out")
    return exported
