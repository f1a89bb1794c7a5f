"""The native decoders' weights going in, and their records coming out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ... import _native
from ...errors import one_line
from ...model.folder import SPEC, WEIGHTS, ModelFolder
from ...model.spec import DecoderSpec
from ...model.tree import Tree
from ..prediction import Prediction


def read_records(records: NDArray[np.float32], tree: Tree, greedy: bool) -> Prediction:
    """Views of (batch, `record_size`), laid out as `Record` in csrc/common/result.h."""
    n, d = tree.grades, tree.depth
    margins, path, logits = 2 + n, 1 + 2 * n, 1 + 2 * n + d  # Where each starts.
    return Prediction(
        walk=records[:, 0].astype(np.intp),
        confidence=records[:, 1],
        probabilities=None if greedy else records[:, 2:margins],
        logits=records[:, logits : logits + d * n].reshape(-1, d, n),
        path=records[:, path:logits].astype(np.intp),
        margins=records[:, margins:path],
    )


def record_size(tree: Tree) -> int:
    return 1 + 2 * tree.grades + tree.depth * (1 + tree.grades)


def native_weights(
    tensors: Mapping[str, Any],
    tree: Tree,
    size: DecoderSpec,
    temperature: float,
    native: Any = _native,
) -> _native.Weights:
    return native.Weights(
        dict(tensors),
        **msgspec.structs.asdict(size),
        middles=[tree.nodes[node].middle for node in tree.splits],
        temperature=temperature,
    )


def folder_weights(folder: ModelFolder, native: Any = _native) -> _native.Weights:
    spec, tensors = folder.spec, folder.head_weights
    assert spec.decoder
    try:
        if f"decoder.layers.{spec.decoder.layers}.norm1.weight" in tensors:
            raise ValueError("it has more decoder layers")
        return native_weights(tensors, folder.tree, spec.decoder, spec.temperature, native)
    except ValueError as error:
        raise folder.error(WEIGHTS, f"doesn't fit {SPEC}: {one_line(error)}") from error
