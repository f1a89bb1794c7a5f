"""From labelled images to a model folder."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock
import msgspec
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import broadcast_object_list
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from torch.utils.tensorboard import SummaryWriter

from ordfast import atomic
from ordfast.errors import InputError
from ordfast.model.folder import SPEC
from ordfast.model.tree import Tree
from ordfast.nn import OrdinalModel

from .assessing.calibration import Aims, fit_calibration, rule_of_preset
from .assessing.wording import calibration_lines, rule_rows
from .data.labels import SPLITS, VERSION, Bins, Dataset, Grades, PathName, problem, read_labels
from .data.labels.leaks import leaks
from .data.labels.recorded import write_splits
from .data.labels.splits import with_validation
from .data.pixels import PixelCache, decode_all
from .exporting.export import check_exportable, export
from .exporting.folder_writing import check_destination
from .learning.loop import Trainer
from .learning.run import Run, check_same_data, labels_version
from .recipe import FIRST_RELEASE, Recipe, make_recipe

_SECONDS_BETWEEN_CHECKPOINTS = 120
_SHOWN = ("accuracy", "mae", "qwk", "log_loss")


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

    `settings` are fields of `Recipe`, such as `preset`, `backbone`, `epochs` and `seed`. The
    checkpoint, logs and splits go in `OUT.run`. Returns `out`.
    """
    recipe = make_recipe(settings)
    dataset = read_labels(
        data,
        labels,
        grades,
        columns=columns,
        votes=None if votes == "median" else votes,  # It is the default wherever rows are votes.
        ignore=ignore,
        bins=bins,
        subjects=subjects,
        version=labels_version(Path(out)) if resume else VERSION,
    )
    return fit_dataset(dataset, recipe, out, resume=resume, overwrite=overwrite, progress=progress)


def new_accelerator() -> Accelerator:
    # Some backbones keep layers that their feature maps don't pass through.
    distributed = DistributedDataParallelKwargs(find_unused_parameters=True)
    return Accelerator(cpu=not torch.cuda.is_available(), kwargs_handlers=[distributed])


def new_console(shown: bool) -> Console:
    return Console(stderr=True, quiet=not shown, markup=False, emoji=False, soft_wrap=True)


def fit_dataset(
    dataset: Dataset,
    recipe: Recipe,
    out: PathName,
    *,
    resume: bool,
    overwrite: bool,
    progress: bool = True,
) -> Path:
    out = Path(out).resolve()
    run = Run(out)
    continuing, replacing = resume and run.checkpoint.exists(), (out / SPEC).exists()
    if run.checkpoint.exists() and not (resume or overwrite or replacing):
        raise InputError(f"{run.folder} holds an unfinished run: pass --resume or --overwrite")
    check_destination(out, overwrite or continuing)
    Tree.of(len(dataset.grades), recipe.tree)
    dataset = with_validation(dataset, recipe.validation_share, recipe.seed)
    if dataset.version == 1:  # The run began under the first release, and keeps its pixels.
        recipe = msgspec.structs.replace(recipe, **FIRST_RELEASE)
    state = run.load(recipe) if continuing else None
    if recipe.epochs == 0:  # An untrained model's weights are all random, and it must say so.
        recipe = msgspec.structs.replace(recipe, pretrained=False)

    accelerator = new_accelerator()
    leads = accelerator.is_main_process
    console = new_console(progress and leads)
    _describe(dataset, console)
    torch.manual_seed(recipe.seed)
    model = recipe.new_model(dataset.grades, recipe.pretrained and not continuing)
    model.training_record = {"recipe": msgspec.to_builtins(recipe), "labels": dataset.record()}
    accelerator.wait_for_everyone()  # All have looked at the folders before one changes them.
    with ExitStack() as cleanup:
        if leads and (recipe.epochs != 0 or run.folder.exists()):
            cleanup.enter_context(_lock(run))
            cleanup.callback(run.pixels.unlink, missing_ok=True)
        if recipe.epochs != 0:
            if leads:
                check_exportable(model)
            readable = _decode(dataset, recipe, model, run, accelerator, console)
            cache = PixelCache(run.pixels, recipe)
            trainer = Trainer(model, recipe, readable, cache, accelerator)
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
                write_splits(dataset, run.folder)
            _announce(accelerator, console)
            _train(trainer, run, recipe, readable, console, leads)
            _keep_best(trainer, readable)
            console.print(f"Keeping epoch {trainer.best['epoch']}")
            _calibrate(trainer, recipe, console)
            run.pixels.unlink(missing_ok=True)  # The model may need the room.
        if leads:
            _write_model(model, out, run, overwrite or continuing, trained=recipe.epochs != 0)
            if recipe.epochs == 0:
                run.clear()
                run.splits.unlink(missing_ok=True)
            elif replacing:
                write_splits(dataset, run.folder)
            console.print(f"Wrote {out}")
    accelerator.wait_for_everyone()
    return out


def _write_model(
    model: OrdinalModel, out: Path, run: Run, overwrite: bool, *, trained: bool
) -> None:
    try:
        export(model, out, overwrite=overwrite)
    except Exception as error:
        if trained:
            error.add_note(
                f"The training is saved in {run.folder}: --resume writes the model from there"
            )
        raise


def _lock(run: Run) -> filelock.AcquireReturnProxy:
    atomic.check_file(run.checkpoint)
    run.folder.mkdir(parents=True, exist_ok=True)
    try:
        return filelock.FileLock(run.lock).acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(f"another training is using {run.folder}") from error


def _announce(accelerator: Accelerator, console: Console) -> None:
    text = f"Training on {accelerator.device.type}"
    if accelerator.num_processes > 1:
        text += f", in {accelerator.num_processes} processes"
    console.print(text)


def _describe(dataset: Dataset, console: Console) -> None:
    counts = Counter((example.split, example.grade) for example in dataset.examples)
    table = Table("grade", *SPLITS, box=None)
    for grade in dataset.grades:
        table.add_row(grade, *(f"{counts[split, grade]:,}" for split in SPLITS))
    for note in dataset.notes:
        console.print(note)
    console.print(table)
    unseen = [grade for grade in dataset.grades if not counts["train", grade]]
    for text in (
        dataset.problems + leaks(dataset) + problem("grades with no training images", unseen)
    ):
        console.print(f"Warning: {text}")


def _decode(
    dataset: Dataset,
    recipe: Recipe,
    model: OrdinalModel,
    run: Run,
    accelerator: Accelerator,
    console: Console,
) -> Dataset:
    """Fill the pixel cache, and return the examples that are in it. Test images stay unread.

    The model is given the levels that its deep images were read with.
    """
    examples = [example for example in dataset.examples if example.split != "test"]
    decoded = None
    if accelerator.is_main_process:
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("Reading", total=len(examples))
            decoded = decode_all(
                examples,
                model.preprocessing,
                run.pixels,
                lambda: bar.advance(task),
                choose_levels=recipe.white_level == "auto",
            )
    [(model.preprocessing, failures, lines)] = broadcast_object_list([decoded])
    for line in lines:
        console.print(line)
    named = [f"{examples[index].path} ({why})" for index, why in failures.items()]
    for text in problem("left out, since they can't be read", named):
        console.print(f"Warning: {text}")
    readable = replace(dataset, examples=[e for i, e in enumerate(examples) if i not in failures])
    for split in ("train", "val"):
        if not readable.split(split):
            raise InputError(f"no image in the {split} split can be read: {named[0]}")
    return readable


def _train(
    trainer: Trainer, run: Run, recipe: Recipe, dataset: Dataset, console: Console, leads: bool
) -> None:
    saved = time.monotonic()
    with ExitStack() as stack:
        bar = stack.enter_context(
            Progress(console=console, transient=True, disable=not console.is_terminal)
        )
        task = bar.add_task("Training", total=trainer.steps, completed=trainer.step)
        log = (
            stack.enter_context(SummaryWriter(run.logs, purge_step=trainer.step + 1))
            if leads
            else None
        )
        while trainer.step < trainer.steps:
            losses = trainer.train_step()
            figures = {f"train/{name}": value for name, value in losses.items()}
            epoch, batch = divmod(trainer.step, trainer.steps_per_epoch)
            bar.update(task, advance=1, description=f"Training, loss {losses['loss']:.3f}")
            if batch == 0:
                scores = {k: v for k, v in trainer.validate().items() if isinstance(v, float)}
                figures |= {f"val/{name}": value for name, value in scores.items()}
                shown = ", ".join(f"{name} {scores[name]:.3f}" for name in _SHOWN if name in scores)
                console.print(f"Epoch {epoch} of {trainer.epochs}, validation: {shown}")
            if log is None:
                continue
            for name, value in figures.items():
                log.add_scalar(name, value, trainer.step)
            if sheet := trainer.take_sheet():
                run.save_sheet(sheet, trainer.step)
            if batch == 0 or time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS:
                run.save(trainer.state(), recipe, dataset)
                saved = time.monotonic()


def _keep_best(trainer: Trainer, dataset: Dataset) -> None:
    model, best = trainer.model, trainer.best
    model.load_state_dict(best["weights"])
    model.origin = None  # What it will claim is measured on the weights that it has now.
    counts = Counter(example.grade for example in dataset.split("train"))
    model.training_record |= {
        "epochs": trainer.epochs,
        "best_epoch": best["epoch"],
        "images_by_grade": [counts[grade] for grade in dataset.grades],
    }


def _calibrate(trainer: Trainer, recipe: Recipe, console: Console) -> None:
    """As `ordfast calibrate` does, on the validation images."""
    model = trainer.model.eval()
    aims = Aims(recipe.rule or rule_of_preset(recipe.preset))
    fitted = fit_calibration(model.spec, trainer.observe(model, exact=True), aims)
    model.head.temperature, model.scores = fitted.temperature, {"val": fitted.scores}
    model.calibration, model.familiar = fitted.calibration, fitted.familiar
    header, *rows = rule_rows(fitted, model.grades)
    table = Table(*header, box=None)
    for row in rows:
        table.add_row(*row)
    console.print(table)
    for line in calibration_lines(fitted):
        console.print(line)
    for text in fitted.warnings:
        console.print(f"Warning: {text}")
