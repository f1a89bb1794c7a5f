"""What a command will train, on which images. It needs no torch, so a mistake is told at once."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from dataclasses import replace as changed
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ordfast.errors import InputError, OptionError
from ordfast.evaluation.protocols import Protocol
from ordfast.labels import Dataset, PathName, read_labels
from ordfast.labels.choosing import images_to_calibrate
from ordfast.labels.dataset import SPLITS_FILE, UnknownSubjectsError
from ordfast.labels.leaks import fingerprint
from ordfast.labels.met import with_kept_tests
from ordfast.labels.options import NAMES, labelled_images
from ordfast.labels.order import in_order
from ordfast.labels.recorded import run_folder
from ordfast.labels.several import Scales
from ordfast.labels.splits import with_test
from ordfast.model.folder import ModelFolder
from ordfast.model.joint import check_name

from . import require_training
from .recipe import FIRST_RELEASE, Recipe, kept_by, make_recipe

_TEST_SHARE = 0.2


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those for reading labels, and the recipe's settings, whose paths become text."""
    labelling = {name: value for name, value in options.items() if name in NAMES}
    settings = {name: value for name, value in options.items() if name not in NAMES}
    paths = {k: os.fspath(v) for k, v in settings.items() if isinstance(v, os.PathLike)}
    return labelling, settings | paths


def begun_with(
    settings: Mapping[str, Any], models: Sequence[Path], others: Sequence[Path] = ()
) -> dict[str, Any]:
    """The defaults that the first run among `models` began with, which a later release may not
    have. If none has begun, those that keep it comparable with the `others`."""
    for model in (*models, *others):
        begun, alike = _recipe_of(model), model in models
        preset, head = settings.get("preset", "default"), settings.get("head", begun.get("head"))
        if begun.get("preset") == preset and (head == begun.get("head") or not alike):
            return kept_by(begun, alike=alike)
    return {}


def _recipe_of(model: Path) -> dict[str, Any]:
    """A finished trial has it beside its scores too, since its run's folder may be deleted."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        scores = model.with_name(f"{model.name}.json")
        return dict(_header_of(model).get("recipe") or json.loads(scores.read_bytes())["recipe"])
    return {}


def _header_of(model: Path) -> dict[str, Any]:
    require_training()
    from .learning.run import header_of

    return header_of(model)


def _with_validation_from(
    data: str, labelling: Mapping[str, Any], dataset: Dataset, source: ModelFolder
) -> Dataset:
    """With those images of `data` that neither trained `source` nor are of `dataset`'s subjects."""
    problems: list[str] = []
    options = {"subjects": labelling.get("subjects")}
    if labelling.get("subject_column") == "none":
        options["subjects"] = options["subjects"] or "none"
    elif column := labelling.get("subject_column"):
        options["likely_subject"] = str(column)
    others = read_labels(data, model=source.spec, **{k: v for k, v in options.items() if v})
    _, others = images_to_calibrate(others, None, source, problems.append)
    taken = {key for example in dataset.examples for key in (example.group, fingerprint(example))}
    met = {e.group for e in others.examples if e.group in taken or fingerprint(e) in taken}
    added = [changed(e, split="val") for e in others.examples if e.group not in met]
    note = f"Validating and calibrating on {len(added):,} images from {data}"
    dataset = changed(dataset, notes=[*dataset.notes, note], problems=dataset.problems + problems)
    return changed(dataset, examples=dataset.examples + added)


def _tested(dataset: Dataset) -> set[Path]:
    return {example.path.resolve() for example in dataset.split("test")}


@dataclass(frozen=True)
class Trial:
    name: str
    dataset: Dataset
    recipe: Recipe


@dataclass(frozen=True)
class Planner:
    data: PathName
    labelling: Mapping[str, Any]
    out: Path
    resume: bool

    def one(self, settings: Mapping[str, Any]) -> Trial:
        recipe = make_recipe(settings, begun_with(settings, [self.out] * self.resume))
        dataset = self._recorded(self.out) or self._read(recipe)
        if not recipe.init:
            dataset = with_test(dataset, recipe.test_share, recipe.seed)
        return Trial(self.out.name, dataset, self._as_begun(recipe, [self.out]))

    def folds(self, settings: Mapping[str, Any], protocol: Protocol) -> list[Trial]:
        if make_recipe(settings).head == "ord2seq" and not settings.get("init"):
            settings = {"tree": protocol.tree, **settings}
        recipe = make_recipe(settings)
        if isinstance(self.labelling.get("label_column"), list | tuple):
            raise OptionError("folds take one --label-column")
        if recipe.test_share or recipe.calibrate_on:
            raise OptionError(
                "folds draw their own splits: leave out --test-share and --calibrate-on"
            )
        splits = protocol.splits(self._read(recipe), recipe.seed)
        models = [self.out / name for name in splits if self.resume]
        recipe = make_recipe(settings, begun_with(settings, models))
        trials = self._resumed([Trial(name, part, recipe) for name, part in splits.items()])
        kept = [t for t in trials if _tested(t.dataset) != _tested(splits[t.name])]
        if kept and not all(run_folder(self.out / t.name).exists() for t in trials):
            raise InputError(
                f"can't resume: {kept[0].name} began with other test images than these options "
                "give, so the folds would overlap. Pass the --subjects that it began with"
            )
        return trials

    def methods(self, settings: Mapping[str, Mapping[str, Any]]) -> list[Trial]:
        """By each one's name. They share a test split."""
        models = [self.out / name for name in settings if self.resume]
        recipes = {
            name: make_recipe(own, begun_with(own, [self.out / name] * self.resume, models))
            for name, own in settings.items()
        }
        first = next(iter(recipes.values()))
        begun = (self._recorded(self.out / name) for name in recipes)
        dataset = next(filter(None, begun), None) or self._read(first)
        if not dataset.split("test"):
            dataset = with_test(dataset, first.test_share or _TEST_SHARE, first.seed)
        return self._resumed([Trial(name, dataset, recipe) for name, recipe in recipes.items()])

    def _read(self, recipe: Recipe) -> Dataset:
        if isinstance(self.labelling.get("label_column"), list | tuple):
            return self._read_several(recipe)
        source = ModelFolder(recipe.init) if recipe.init else None
        model = source.spec if source else None
        try:
            dataset = labelled_images(self.data, self.labelling, model)
        except UnknownSubjectsError:
            if not self._has_begun():
                raise
            # Release 0.2 didn't ask, and its run must go on with the splits that it drew.
            dataset = labelled_images(self.data, {**self.labelling, "subjects": "none"}, model)
        if source:
            dataset = with_kept_tests(dataset, source, recipe.test_share, recipe.seed)
        if source and recipe.calibrate_on:
            dataset = _with_validation_from(recipe.calibrate_on, self.labelling, dataset, source)
        return dataset

    def _read_several(self, recipe: Recipe) -> Scales:
        """`grades` and `bins` are the first column's, unless they are given by column."""
        names = list(map(str, self.labelling["label_column"]))
        if len(set(names)) < max(2, len(names)):
            raise OptionError("several label columns must be two or more, and all different")
        for setting in ("init", "cig", "balance", "tree"):
            if getattr(recipe, setting):
                raise OptionError(f"{setting} is for one scale, and can't be used with several")
        parts: dict[str, Dataset] = {}
        for name in names:
            check_name(name)
            own = {"label_column": name}
            for option in ("grades", "bins"):
                given = self.labelling.get(option)
                is_by_column = isinstance(given, Mapping) and given.keys() <= set(names)
                own[option] = given.get(name) if is_by_column else None if parts else given  # type: ignore[assignment, union-attr]
            parts[name] = labelled_images(self.data, {**self.labelling, **own})
        return Scales.of(parts)

    def _has_begun(self) -> bool:
        runs = [run_folder(self.out.resolve()), *self.out.glob("*.run")]
        return self.resume and any((run / SPLITS_FILE).exists() for run in runs)

    def _resumed(self, trials: Sequence[Trial]) -> list[Trial]:
        models = [self.out / trial.name for trial in trials]
        return [
            Trial(t.name, self._recorded(model) or t.dataset, self._as_begun(t.recipe, models))
            for t, model in zip(trials, models, strict=True)
        ]

    def _as_begun(self, recipe: Recipe, models: Sequence[Path]) -> Recipe:
        if any(map(self._is_of_the_first_release, models)):
            return replace(recipe, **FIRST_RELEASE).settled(delicate=False)
        return recipe

    def _recorded(self, model: Path) -> Dataset | None:
        """The first release read labels by other rules, and its run lists what they gave."""
        file = run_folder(model.resolve()) / SPLITS_FILE
        if not (file.exists() and self._is_of_the_first_release(model)):
            return None
        try:
            labels = {json.loads(line)["label"] for line in file.read_bytes().splitlines()}
        except (ValueError, KeyError) as error:
            raise InputError(f"can't resume: {file} is damaged") from error
        grades = self.labelling.get("grades") or in_order(sorted(labels))
        return labelled_images(self.data, {"labels": file, "grades": grades})

    def _is_of_the_first_release(self, model: Path) -> bool:
        header = _header_of(model) if self.resume else {}
        return bool(header) and header.get("labels_version", 1) == 1
