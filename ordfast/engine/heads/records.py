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
from .logits import LogitDecisions


class TreeDecisions:
    """Views of records (batch, `record_size`), laid out as `Record` in csrc/common/result.h."""

    def __init__(self, records: NDArray[np.float32], tree: Tree, greedy: bool) -> None:
        batch, n, d = len(records), tree.grades, tree.depth
        head, self.probabilities, self.margins, path, steps = np.split(
            records, [2, 2 + n, 1 + 2 * n, 1 + 2 * n + d], axis=1
        )
        self.greedy = greedy
        self.grade = head[:, 0].astype(int)  # -1 if a logit wasn't finite.
        self.confidence = head[:, 1]
        self.path = path.astype(int)  # (batch, d) positions in `tree.splits`, then -1.
        self.step_logits, self.step_probabilities = steps.reshape(batch, 2, d, n).swapaxes(0, 1)

    def __len__(self) -> int:
        return len(self.grade)


Decisions = TreeDecisions | LogitDecisions


def read_records(records: NDArray[np.float32], folder: ModelFolder, greedy: bool) -> Decisions:
    """A head with no decoder has its logits for records."""
    if folder.spec.decoder:
        return TreeDecisions(records, folder.tree, greedy)
    return LogitDecisions(records, folder.spec, greedy)


def record_size(tree: Tree) -> int:
    return 1 + 2 * tree.grades + tree.depth * (1 + 2 * tree.grades)


def native_weights(
    tensors: Mapping[str, Any],
    tree: Tree,
    size: DecoderSpec,
    alpha: float,
    temperature: float,
    native: Any = _native,
) -> _native.Weights:
    return native.Weights(
        dict(tensors),
        **msgspec.structs.asdict(size),
        middles=[tree.nodes[node].middle for node in tree.splits],
        alpha=alpha,
        temperature=temperature,
    )


def folder_weights(folder: ModelFolder, native: Any = _native) -> _native.Weights:
    spec, tensors = folder.spec, folder.tensors(WEIGHTS)
    assert spec.decoder and spec.alpha is not None
    try:
        if f"decoder.layers.{spec.decoder.layers}.norm1.weight" in tensors:
            raise ValueError("it has more decoder layers")
        return native_weights(
            tensors, folder.tree, spec.decoder, spec.alpha, spec.temperature, native
        )
    except ValueError as error:
        raise folder.error(WEIGHTS, f"doesn't fit {SPEC}: {one_line(error)}") from error
