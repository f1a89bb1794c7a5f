"""The methods and ablations that `ordfast compare` trains side by side."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .metrics import Figures

Settings = dict[str, Any]

_ORD2SEQ: Settings = {"head": "ord2seq", "cig": False, "loss": "own"}
_LOSS_ALONE: Settings = _ORD2SEQ | {"head_start": "random"}
_SOFTMAX: Settings = {"head": "softmax", "cig": False, "tree": None}
_CIG: Settings = {"cig": True, "cig_continued_share": 0.0}
SUITES: dict[str, dict[str, Settings]] = {
    "methods": {
        **{head: _SOFTMAX | {"head": head} for head in ("softmax", "sord", "corn", "poe")},
        "ord2seq": _ORD2SEQ,
        "ord2seq-no-mask": _ORD2SEQ | {"alpha": 1.0},
        "ord2seq-default": {"head": "ord2seq", "cig": False},
        "softmax-cig": _SOFTMAX | {"cig": True},
        "ord2seq-cig": _ORD2SEQ | {"cig": True},
    },
    "ord2seq-ablation": {  # Its Table 1.
        "backbone": _SOFTMAX | {"encoder_layers": 0},
        "one-pass": _SOFTMAX | {"one_pass": True},
        "ord2seq-no-mask": _ORD2SEQ | {"alpha": 1.0},
        "ord2seq": _ORD2SEQ,
    },
    "losses": {
        **{loss: _LOSS_ALONE | {"loss": loss} for loss in ("own", "log", "rps", "log+rps")},
        "balanced": _LOSS_ALONE | {"loss": "log+rps", "balance": 0.5, "correct_prior": True},
    },
    "alpha": {f"alpha-{n / 10}": _ORD2SEQ | {"alpha": n / 10} for n in range(10)},
    "cig-ablation": {  # Its Table 4, for the head that was asked for.
        "no-cig": {"cig": False},
        "generation": _CIG | {"cig_fusion": "add"},
        "separation-fusion": _CIG,
        "continued-training": {"cig": True},
    },
    "cig-variants": {  # Its Table 5, under both routings of the gradients.
        f"{sampler}-{routing}": {"cig": True, "cig_sampler": sampler, "cig_gradients": routing}
        for routing in ("separate", "shared")
        for sampler in ("inverse_ratio", "equal")
    },
}


def table(results: Mapping[str, Figures]) -> list[list[str]]:
    """Each figure with its 95% interval, and the recall of each minority grade."""
    first = next(iter(results.values()))
    few = [first["grades"].index(grade) for grade in first["minority"]][:6]
    columns = {
        "accuracy": "accuracy %",
        "mae": "MAE",
        "qwk": "kappa",
        "minority_accuracy": "minority %",
    }
    rows = [
        ["method", *columns.values(), *(f"recall % of {first['grades'][g]}" for g in few), "ECE"]
    ]
    for name, scores in results.items():
        ends = scores["intervals"]
        cells = [_cell(scores[key], ends[key], "%" in title) for key, title in columns.items()]
        cells += [_cell(scores["recall"][g], ends["recall"][g], True) for g in few]
        rows.append([name, *cells, f"{scores['ece']:.3f}"])
    return rows


def _cell(value: float | None, ends: list[float] | None, percent: bool) -> str:
    if value is None or ends is None:
        return ""
    value_text, low, high = (f"{100 * v:.1f}" if percent else f"{v:.3f}" for v in (value, *ends))
    return f"{value_text} ({low} to {high})"
