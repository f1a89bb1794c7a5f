"""Cross-validation, and the papers' protocols with their published figures."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from ..labels import Dataset
from ..labels.splits import folds, hold_out, without_splits
from .metrics import Figures

_PUBLISHED = ("Ord2Seq, VGG", "Ord2Seq, PVT", "CIG, VGG", "CIG, PVT")
_AVERAGED = ("accuracy", "mae", "mae_expected", "qwk")


@dataclass(frozen=True)
class Protocol:
    """`count` folds, or random splits with `shares`. `published` is accuracy % and MAE."""

    count: int
    grades: int | None = None
    shares: Mapping[str, float] | None = None
    tree: Any = None
    published: Sequence[tuple[float, float] | None] = ()

    def splits(self, dataset: Dataset, seed: int) -> dict[str, Dataset]:
        if self.grades not in (None, len(dataset.grades)):
            raise InputError(
                f"this protocol has {self.grades} grades, and the data has {len(dataset.grades)}"
            )
        if self.shares is None:
            return {f"fold-{k}": part for k, part in enumerate(folds(dataset, self.count, seed))}
        whole = without_splits(dataset)
        return {f"split-{k}": hold_out(whole, self.shares, seed + k) for k in range(self.count)}

    def table(self, results: Mapping[str, Figures]) -> list[list[str]]:
        """Each run, their mean and standard deviation, the same by category, and the papers'."""
        runs = list(results.values())
        rows = [["", "accuracy %", *_AVERAGED[1:]]]
        rows += [[name, *_averages([scores])] for name, scores in results.items()]
        rows.append(["mean ± deviation", *_averages(runs)])
        for name in sorted({name for scores in runs for name in scores.get("categories", ())}):
            parts = [run["categories"][name] for run in runs if name in run.get("categories", ())]
            rows.append([f"  {name}", *_averages(parts)])
        for name, figures in zip(_PUBLISHED, self.published, strict=False):
            if figures:  # The papers' MAE is of the expected grade.
                rows.append([f"published: {name}", str(figures[0]), "", str(figures[1]), ""])
        return rows


def _averages(runs: Sequence[Figures]) -> list[str]:
    cells = []
    for name in _AVERAGED:
        scale, digits = (100, 1) if name == "accuracy" else (1, 3)
        values = [scale * run[name] for run in runs if run[name] is not None]
        spread = f" ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else ""
        cells.append(f"{statistics.mean(values):.{digits}f}{spread}" if values else "")
    return cells


PROTOCOLS = {
    "adience": Protocol(5, 8, published=[(63.5, 0.44), (63.9, 0.43), (61.4, 0.47), (64.4, 0.43)]),
    "hci": Protocol(
        10, 5, {"test": 50 / 265, "val": 5 / 265}, published=[(59.5, 0.53), (60.9, 0.52)]
    ),
    "retinopathy": Protocol(
        10,
        5,
        tree=[[0, 1], [[2, 3], 4]],
        published=[(84.0, 0.25), (84.2, 0.25), (82.94, 0.326), (83.27, 0.304)],
    ),
    "aesthetics": Protocol(
        5,
        5,
        {"test": 0.2, "val": 0.05},
        published=[(74.02, 0.267), (74.43, 0.264), (67.48, 0.387), (70.18, 0.343)],
    ),
}
PROTOCOLS["aptos"] = Protocol(10, 5, tree=PROTOCOLS["retinopathy"].tree)  # In neither paper.
