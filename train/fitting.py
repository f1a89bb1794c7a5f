"""From labelled images to a model folder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs

from ordfast import atomic
from ordfast.calibration.targets import Targets
from ordfast.engine.prediction import Floats
from ordfast.errors import InputError
from ordfast.labels import SPLITS, Bins, Dataset, Grades, PathName, problem
from ordfast.labels.leaks import fingerprint, leaks
from ordfast.labels.met import sketches_of, with_kept_sides
from ordfast.labels.recorded import inherit_splits, write_splits
from ordfast.labels.several import parts_of
from ordfast.labels.sketch import sketch_of
from ordfast.labels.splits import with_validation
from ordfast.meter import Meter
from ordfast.model.folder import SPEC, ModelFolder
from ordfast.model.tree import Tree
from ordfast.model.writing import check_destination, sole_writer, writer_of
from ordfast.nn import OrdinalModel
from ordfast.resources import check_threads
from ordfast.text import table_lines

from .data.invariance import without
from .data.pixels import PixelCache
from .exporting import check_exportable, export
from .learning.head_start import start_as_pooling
from .learning.joint import JointModel, models_of
from .learning.layers import is_delicate
from .learning.loop import Trainer
from .learning.run import Run, check_same_data, header_of
from .learning.weights import first_model, with_normalisation, with_normalisation_of_run
from .planning import Planner, split_options
from .recipe import Recipe
from .stages import Stages
from .starting import check_enough_to_calibrate


@dataclass(frozen=True)
class Teaching:
    """What makes a training a distillation."""

    teacher: ModelFolder
    targets: Mapping[Path, Floats]  # The teacher's probabilities for each image.
    aims: Targets  # Of the new model's calibration.
    write: Callable[[OrdinalModel, Dataset, Meter], None]  # In place of the export.


def fit(
    data: PathName,
    out: PathName,
    *,
    labels: PathName | Sequence[PathName] | None = None,
    grades: Grades | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    votes: str = "median",
    ignore: str | int | Sequence[object] | None = None,
    bins: Bins | None = None,
    subjects: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    threads: int | None = None,
    **settings: Any,
) -> Path:
    """Train on class folders or a label file, and write the model folder `out`.

    `settings` are fields of `Recipe`, such as `preset`, `backbone`, `init`, `epochs` and `seed`.
    The checkpoint, logs and splits go in `OUT.run`. Returns `out`.
    """
    labelling, settings = split_options(settings)
    labelling |= {f"{role}_column": name for role, name in (columns or {}).items()}
    labelling |= dict(labels=labels, grades=grades, ignore=ignore, bins=bins, subjects=subjects)
    labelling["votes"] = None if votes == "median" else votes  # The default wherever rows vote.
    trial = Planner(data, labelling, Path(out), resume).one(settings)
    running: dict[str, Any] = {"resume": resume, "overwrite": overwrite, "progress": progress}
    return fit_dataset(trial.dataset, trial.recipe, out, **running, threads=threads)


def new_accelerator() -> Accelerator:
    # Some backbones keep layers that their feature maps don't pass through.
    distributed = DistributedDataParallelKwargs(find_unused_parameters=True)
    # The others wait while the first reads every image. NCCL would give up after ten minutes.
    patient = InitProcessGroupKwargs(timeout=timedelta(days=7))
    return Accelerator(
        cpu=not torch.cuda.is_available(),
        mixed_precision="no",  # The recipe decides that, whatever accelerate's own config says.
        kwargs_handlers=[distributed, patient],
    )


def check_start(out: Path, names: Collection[str], *, resume: bool, overwrite: bool) -> None:
    """Refuse a training that would lose a model, or an unfinished run."""
    run, is_written = Run(out), all((out / name / SPEC).exists() for name in names)
    if run.checkpoint.exists() and not (resume or overwrite or is_written):
        models = sorted(spec.parent.name for spec in out.glob(f"*/{SPEC}"))
        if set(models) <= set(names):
            raise InputError(f"{run.folder} holds an unfinished run: pass --resume or --overwrite")
        advice = "" if "" in names else ", or pass --overwrite to replace that run"
        raise InputError(
            f"{out} holds the models of a run with other label columns, {', '.join(models)}: "
            f"choose another --out{advice}"
        )
    if "" not in names and (out / SPEC).exists():
        raise InputError(f"{out} is a model, and several need a folder to be in: choose another")
    for name in names:
        check_destination(out / name, overwrite or (resume and run.checkpoint.exists()))


def fit_dataset(
    dataset: Dataset,
    recipe: Recipe,
    out: PathName,
    *,
    resume: bool,
    overwrite: bool,
    progress: bool = True,
    threads: int | None = None,
    teaching: Teaching | None = None,
) -> Path:
    out, names = Path(out).resolve(), list(parts_of(dataset))
    check_start(out, names, resume=resume, overwrite=overwrite)
    Tree.of(len(dataset.grades), recipe.tree)
    check_threads(threads)
    source = ModelFolder(recipe.init) if recipe.init else None
    source = teaching.teacher if teaching else source
    continuing = resume and Run(out).checkpoint.exists()
    if source:
        dataset = with_kept_sides(dataset, source, recipe.validation_share, recipe.seed)
    dataset = with_validation(dataset, recipe.validation_share, recipe.seed)
    parts = parts_of(dataset)
    for name, part in parts.items():
        if not (part.split("train") and part.split("val")):
            raise InputError(f"too few images have a label in {name} to both train and validate")
    aims = Targets.of(source.spec) if source else Targets.of_preset(recipe.preset)
    if source and not (teaching or continuing or recipe.weaker_calibration or recipe.epochs == 0):
        check_enough_to_calibrate(source, dataset)

    accelerator = new_accelerator()
    leads = accelerator.is_main_process
    with ExitStack() as cleanup:
        if leads and "" not in names:  # Models that are trained together share a run folder.
            cleanup.enter_context(sole_writer(out))
        for name in names if leads else ():
            cleanup.enter_context(writer_of(out / name, overwrite or continuing))
        run = Run(out, source.model_id if source else None, names)
        replacing = any((out / name / SPEC).exists() for name in names)
        meter = cleanup.enter_context(Meter(shown=progress and leads))
        if threads:
            cleanup.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        _describe(dataset, meter)
        meter.begin("Making the model")
        recipe, model = _begin(recipe, dataset, out if continuing else None, meter)
        others = [part.grades for part in parts.values()][1:]
        network = JointModel(model, others, recipe) if others else model
        models = dict(zip(names, models_of(network), strict=True))
        for name, one in models.items():
            one.training_record = {"recipe": recipe.record(), "labels": parts[name].record()}
            if recipe.head_start == "pooling" and recipe.epochs != 0:
                start_as_pooling(one.head)
        if source:
            model.training_record["teacher" if teaching else "init"] = source.model_id
        state = run.load(recipe) if continuing else None
        unwritten = [name for name in names if not (state and run.has_written(name, state))]
        stages, trains = Stages(recipe, run, accelerator, meter, threads), recipe.epochs != 0
        accelerator.wait_for_everyone()  # All have looked at the folders before one changes them.
        if leads and (trains or run.folder.exists()):
            atomic.check_file(run.checkpoint)
            run.folder.mkdir(parents=True, exist_ok=True)
            cleanup.callback(run.drop_caches)
        readable = dataset
        if state and not unwritten:
            if state["data"] != dataset.fingerprint():  # Unreadable images aren't in it.
                check_same_data(state, stages.read(dataset, model))
            if leads:
                for name, part in parts.items():  # A kill may have come just before that.
                    write_splits(part, Run(out / name).folder)
            meter.say(f"This run has finished, so {out} is left as it is")
            return out
        if trains:
            if leads:
                check_exportable(model)
            readable = stages.read(dataset, model)
            targets = None
            if teaching:
                targets = np.stack([teaching.targets[e.path] for e in readable.examples])
            if not continuing:
                stages.find_harmful_augmentations(readable)
            used = without(recipe, run.dropped)
            learned = sketch_of(set(map(fingerprint, readable.split("train"))))
            sketches = [*(sketches_of(source) if source else ()), learned]
            for one in models.values():
                one.preprocessing = model.preprocessing
                one.training_record |= {"recipe": used.record(), "sketches": sketches}
            cache = PixelCache(run.pixels, used)
            trainer = Trainer(network, used, readable, cache, accelerator, targets)
            if state:
                check_same_data(state, readable)
                trainer.restore(state)
                state = None  # It is as large as the model, several times over.
                meter.say(f"Resuming at step {trainer.step:,} of {trainer.steps:,}")
            # Nothing of an earlier run is touched until this one is sure to start, and the splits
            # that `eval` reads are those of the model in `out` for as long as it is there.
            if leads and not continuing:
                run.clear()
            if leads and not replacing:
                _record_splits(dataset, source, out)
            count = accelerator.num_processes
            processes = f", in {count} processes" if count > 1 else ""
            meter.say(f"Training on {accelerator.device.type}{processes}")
            stages.train(trainer, readable)
            stages.keep_best(trainer, readable)
            stages.calibrate(trainer, names, teaching.aims if teaching else aims)
            run.drop_caches()  # The model may need the room.
        if leads:
            meter.begin("Writing the model")
            try:
                if teaching:
                    teaching.write(model, readable, meter)
                for name in () if teaching else unwritten:
                    export(models[name], out / name, overwrite=overwrite or continuing)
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
            meter.say(f"Wrote {', '.join(str(out / name) for name in unwritten)}")
    accelerator.wait_for_everyone()
    return out


def _describe(dataset: Dataset, meter: Meter) -> None:
    meter.say(*dataset.notes)
    for name, part in parts_of(dataset).items():
        counts = Counter((example.split, example.grade) for example in part.examples)
        rows = [[grade, *(f"{counts[s, grade]:,}" for s in SPLITS)] for grade in part.grades]
        meter.say(*table_lines([[name or "grade", *SPLITS], *rows]))
        unseen = [grade for grade in part.grades if not counts["train", grade]]
        meter.warn(*problem(f"grades{name and ' of '}{name} with no training images", unseen))
    meter.warn(*dataset.problems, *leaks(dataset))


def _begin(
    recipe: Recipe, dataset: Dataset, resumed: Path | None, meter: Meter
) -> tuple[Recipe, OrdinalModel]:
    """The recipe with nothing left open, and the model that it starts from."""
    if recipe.weights or recipe.init:
        recipe = msgspec.structs.replace(recipe, pretrained=True)
    elif recipe.epochs == 0:  # An untrained model's weights are all random, and it must say so.
        recipe = msgspec.structs.replace(recipe, pretrained=False)
    if resumed:
        recipe = with_normalisation_of_run(recipe, header_of(resumed).get("recipe", {}))
    torch.manual_seed(recipe.seed)
    model = first_model(recipe, dataset.grades, continuing=bool(resumed), say=meter.say)
    if not resumed:
        recipe = with_normalisation(recipe, model)
    delicate = recipe.pretrained and is_delicate(model.encoder.backbone)
    recipe = recipe.settled(delicate=delicate)
    return recipe, model


def _record_splits(dataset: Dataset, source: ModelFolder | None, out: Path) -> None:
    inherit_splits(source.path if source else None, out)  # First, since `source` may be `out`.
    write_splits(dataset, Run(out).folder)
    for name, part in parts_of(dataset).items():
        if name:  # Its encoder has also learned from images that lack its label.
            inherit_splits(out, out / name)
            write_splits(part, Run(out / name).folder)
