"""From labelled images to a model folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import msgspec
import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from ordfast import atomic
from ordfast.engine.prediction import Floats
from ordfast.errors import InputError
from ordfast.meter import Meter
from ordfast.model.folder import SPEC, ModelFolder
from ordfast.model.tree import Tree
from ordfast.nn import OrdinalModel

from . import telling
from .data.labels import VERSION, Bins, Dataset, Grades, PathName, read_labels
from .data.labels.recorded import inherit_splits, with_recorded_splits, write_splits
from .data.labels.splits import with_validation
from .data.pixels import PixelCache
from .exporting.export import check_exportable, export
from .exporting.folder_writing import check_destination
from .learning.layers import is_delicate
from .learning.loop import Trainer
from .learning.run import Run, check_same_data, labels_version
from .learning.weights import first_model
from .recipe import FIRST_RELEASE, Recipe, make_recipe
from .stages import Stages


@dataclass(frozen=True)
class Teaching:
    """What makes a training a distillation."""

    teacher: ModelFolder
    targets: Mapping[Path, Floats]  # The teacher's probabilities for each image.
    write: Callable[[OrdinalModel, Dataset, Meter], None]  # In place of the export.


def fit(
    data: PathName,
    out: PathName,
    *,
    labels: PathName | Sequence[PathName] | None = None,
    grades: Grades | None = None,
    columns: Mapping[str, str] | None = None,
    votes: str = "median",
    ignore: str | int | Sequence[object] | None = None,
    bins: Bins | None = None,
    subjects: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Path:
    """Train on class folders or a label file, and write the model folder `out`.

    `settings` are fields of `Recipe`, such as `preset`, `backbone`, `init`, `epochs` and `seed`.
    The checkpoint, logs and splits go in `OUT.run`. Returns `out`.
    """
    paths = {k: os.fspath(v) for k, v in settings.items() if isinstance(v, os.PathLike)}
    recipe = make_recipe(settings | paths)
    dataset = read_labels(
        data,
        labels,
        grades,
        columns=columns,
        votes=None if votes == "median" else votes,  # It is the default wherever rows are votes.
        ignore=ignore,
        bins=bins,
        subjects=subjects,
        model=ModelFolder(recipe.init).spec if recipe.init else None,
        version=labels_version(Path(out)) if resume else VERSION,
    )
    return fit_dataset(dataset, recipe, out, resume=resume, overwrite=overwrite, progress=progress)


def new_accelerator() -> Accelerator:
    # Some backbones keep layers that their feature maps don't pass through.
    distributed = DistributedDataParallelKwargs(find_unused_parameters=True)
    return Accelerator(cpu=not torch.cuda.is_available(), kwargs_handlers=[distributed])


def check_start(out: Path, *, resume: bool, overwrite: bool) -> None:
    """Refuse a training that would lose a model, or an unfinished run."""
    run = Run(out)
    if run.checkpoint.exists() and not (resume or overwrite or (out / SPEC).exists()):
        raise InputError(f"{run.folder} holds an unfinished run: pass --resume or --overwrite")
    check_destination(out, overwrite or (resume and run.checkpoint.exists()))


def fit_dataset(
    dataset: Dataset,
    recipe: Recipe,
    out: PathName,
    *,
    resume: bool,
    overwrite: bool,
    progress: bool = True,
    teaching: Teaching | None = None,
) -> Path:
    out = Path(out).resolve()
    check_start(out, resume=resume, overwrite=overwrite)
    Tree.of(len(dataset.grades), recipe.tree)
    source = ModelFolder(recipe.init) if recipe.init else None
    source = teaching.teacher if teaching else source
    run = Run(out, source.model_id if source else None)
    continuing, replacing = resume and run.checkpoint.exists(), (out / SPEC).exists()
    if source:
        dataset = with_recorded_splits(dataset, source.path, recipe.validation_share, recipe.seed)
    dataset = with_validation(dataset, recipe.validation_share, recipe.seed)

    accelerator = new_accelerator()
    leads = accelerator.is_main_process
    console = telling.new_console(progress and leads)
    with ExitStack() as cleanup:
        meter = cleanup.enter_context(Meter(shown=progress and leads, console=console))
        telling.describe_data(dataset, console)
        meter.begin("Making the model")
        recipe, model = _begin(recipe, dataset, continuing)
        if source:
            model.training_record["teacher" if teaching else "init"] = source.model_id
        state = run.load(recipe) if continuing else None
        stages, trains = Stages(recipe, run, accelerator, console, meter), recipe.epochs != 0
        accelerator.wait_for_everyone()  # All have looked at the folders before one changes them.
        if leads and (trains or run.folder.exists()):
            cleanup.enter_context(_lock(run))
            cleanup.callback(run.drop_caches)
        readable = dataset
        if trains:
            if leads:
                check_exportable(model)
            readable = stages.read(dataset, model)
            targets = None
            if teaching:
                targets = np.stack([teaching.targets[e.path] for e in readable.examples])
            cache = PixelCache(run.pixels, recipe)
            trainer = Trainer(model, recipe, readable, cache, accelerator, targets)
            if state:
                check_same_data(state, readable)
                trainer.restore(state)
                state = None  # It is as large as the model, several times over.
                console.print(f"Resuming at step {trainer.step:,} of {trainer.steps:,}")
            # Nothing of an earlier run is touched until this one is sure to start, and the splits
            # that `eval` reads are those of the model in `out` for as long as it is there.
            if leads and not continuing:
                run.clear()
            if leads and not replacing:
                _record_splits(dataset, source, out)
            telling.describe_device(accelerator, console)
            stages.train(trainer, readable)
            stages.keep_best(trainer, readable)
            stages.calibrate(trainer, source.spec if source else None)
            run.drop_caches()  # The model may need the room.
        if leads:
            meter.begin("Writing the model")
            try:
                if teaching:
                    teaching.write(model, readable, meter)
                else:
                    export(model, out, overwrite=overwrite or continuing)
            except Exception as error:
                if trains:
                    error.add_note(
                        f"The training is saved in {run.folder}: --resume writes the model from "
                        "there"
                    )
                raise
            if not trains:
                run.clear()
                run.splits.unlink(missing_ok=True)
            elif replacing:
                _record_splits(dataset, source, out)
            console.print(f"Wrote {out}")
    accelerator.wait_for_everyone()
    return out


def _begin(recipe: Recipe, dataset: Dataset, continuing: bool) -> tuple[Recipe, OrdinalModel]:
    """The recipe with nothing left open, and the model that it starts from."""
    first_release = dataset.version == 1  # The run began under it, and keeps its ways.
    if first_release:
        recipe = msgspec.structs.replace(recipe, **FIRST_RELEASE)
    if recipe.weights or recipe.init:
        recipe = msgspec.structs.replace(recipe, pretrained=True)
    elif recipe.epochs == 0:  # An untrained model's weights are all random, and it must say so.
        recipe = msgspec.structs.replace(recipe, pretrained=False)
    torch.manual_seed(recipe.seed)
    model = first_model(recipe, dataset.grades, continuing=continuing)
    delicate = recipe.pretrained and is_delicate(model.encoder.backbone) and not first_release
    recipe = recipe.settled(delicate=delicate)
    model.training_record = {"recipe": recipe.record(), "labels": dataset.record()}
    return recipe, model


def _record_splits(dataset: Dataset, source: ModelFolder | None, out: Path) -> None:
    inherit_splits(source.path if source else None, out)  # First, since `source` may be `out`.
    write_splits(dataset, Run(out).folder)


def _lock(run: Run) -> filelock.AcquireReturnProxy:
    atomic.check_file(run.checkpoint)
    run.folder.mkdir(parents=True, exist_ok=True)
    try:
        return filelock.FileLock(run.lock).acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(f"another training is using {run.folder}") from error
