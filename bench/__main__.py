"""python -m bench [SUITE...]"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import torch
import typer

from ordfast.cli.info import machine
from ordfast.cli.labelled import keep_freed_memory
from ordfast.engine.gpu import why_unavailable
from ordfast.resources import thread_budget

from . import archives, decoder, grading, output, paper, startup
from .setting import WORK, Setting
from .timing import WARM_UP

SUITES = {
    "paper": paper.run,
    "decoder": decoder.run,
    "grading": grading.run,
    "archives": archives.run,
    "startup": startup.run,
    "growth": decoder.growth,
    "scale": archives.scale,
}
_QUICK = ["paper", "decoder", "grading"]


def main(
    suites: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(SUITES)}.")] = None,
    model: Annotated[Path | None, typer.Option(help="Your own Ord2Seq model folder.")] = None,
    photos: Annotated[Path | None, typer.Option(help="A folder of 32 or more JPEGs.")] = None,
    device: Annotated[str | None, typer.Option(help="cpu or cuda. By default the best.")] = None,
    full: Annotated[bool, typer.Option("--full", help="All suites, rivals and photos.")] = False,
    turns: Annotated[int, typer.Option(min=1, help="Of each contestant.")] = 3,
    out: Annotated[Path, typer.Option(help="The plot goes beside it.")] = WORK / "results.json",
) -> None:
    """Time ordfast beside its rivals."""
    suites = suites or (list(SUITES) if full else _QUICK)
    if unknown := set(suites) - SUITES.keys():
        raise typer.BadParameter(f"there is no suite {min(unknown)}")
    device = device or ("cpu" if why_unavailable(0) or not torch.cuda.is_available() else "cuda")
    setting = Setting(device, thread_budget(), turns, full, model, photos)
    if len(setting.photos) < 32:
        raise typer.BadParameter("needs 32 or more", param_hint="--photos")
    torch.set_num_threads(setting.threads)
    keep_freed_memory()  # Or page faults would slow PyTorch down, and flatter us.
    facts = machine() | {"cpu": output.processor(), "device": device, "warm_up_runs": WARM_UP}
    facts |= {"photos": "given" if photos else "generated", "load": round(os.getloadavg()[0], 1)}
    cpu = f"{facts['cpu']}, {facts['instruction_set']}, {setting.threads} threads"
    caption = facts["gpus"][0] if setting.on_gpu else cpu
    print(f"On {caption}")
    out.parent.mkdir(parents=True, exist_ok=True)
    tables = []
    for suite in suites:
        for table in SUITES[suite](setting):
            output.show(table)
            tables.append(table)
            output.write_json(out, facts, tables)
    output.plot(out.with_suffix(".png"), caption, tables)
    print(f"\nWrote {out}")


typer.run(main)
