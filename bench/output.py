"""Results as text, JSON and a plot."""

from __future__ import annotations

import json
import os
import platform
import re
from pathlib import Path
from typing import Any

from ordfast.cli.info import machine
from ordfast.cli.terminal import print_table

from .setting import Setting
from .timing import Table


def facts_of(setting: Setting) -> dict[str, Any]:
    facts = machine() | {"cpu": _processor(), "device": setting.device, "threads": setting.threads}
    cpu = f"{facts['cpu']}, {facts['instruction_set']}, {setting.threads} threads"
    return facts | {
        "caption": facts["gpus"][0] if setting.on_gpu else cpu,
        "photos": "given" if setting.own_photos else "generated",
        "turns": setting.turns,
        "load": round(os.getloadavg()[0], 1),
    }


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    fields = re.findall(
        r"^(?:model name|cpu family|model)\s*: (.*)",
        listing.read_text() if listing.exists() else "",
        re.MULTILINE,
    )
    return "{2}, family {0} model {1}".format(*fields) if len(fields) > 2 else platform.machine()


def show(table: Table) -> None:
    title, rows = table
    columns = list(dict.fromkeys(column for row in rows for column in row))
    print(f"\n{title}\n")
    print_table(
        [columns, *([str(_rounded(row.get(column, ""))) for column in columns] for row in rows)]
    )


def _rounded(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return round(value) if value >= 100 else float(f"{value:.3g}")


def write_json(file: Path, facts: dict[str, Any], tables: list[Table]) -> None:
    """One line for each row."""
    blocks = (
        f"  {json.dumps(title)}: [\n"
        + ",\n".join(f"   {json.dumps({k: _rounded(v) for k, v in row.items()})}" for row in rows)
        + "\n  ]"
        for title, rows in tables
    )
    file.write_text(
        f'{{\n "run": {json.dumps(facts)},\n "tables": {{\n' + ",\n".join(blocks) + "\n }\n}\n"
    )


def plot(file: Path, caption: str, tables: list[Table]) -> None:
    """Bars of images a second, for the tables that compare with stock PyTorch."""
    from matplotlib.figure import Figure

    shown = [
        (t, rows) for t, rows in tables if "stock" in rows[0]["name"] and "images/s" in rows[0]
    ]
    if not shown:
        return
    heights = [len(rows) + 1 for _, rows in shown]
    figure = Figure((8, 0.5 + 0.3 * sum(heights)), layout="constrained")
    figure.supxlabel(f"images a second; {caption}", fontsize=9)
    grid = figure.subplots(len(shown), squeeze=False, height_ratios=heights)
    for axes, (title, rows) in zip(grid[:, 0], shown, strict=True):
        colours = ["#3b76c4" if r["name"].startswith("ordfast") else "#b0b0b0" for r in rows]
        bars = axes.barh([r["name"] for r in rows], [r["images/s"] for r in rows], color=colours)
        speeds = [row["images/s"] for row in rows]
        axes.bar_label(bars, [f" {_rounded(s)} ({s / speeds[0]:.1f}x)" for s in speeds], fontsize=8)
        axes.set_title(title, loc="left", fontsize=10)
        axes.set(xticks=[], frame_on=False, xmargin=0.2)
        axes.tick_params(labelsize=8, length=0)
        axes.invert_yaxis()
    figure.savefig(file, dpi=110)
