"""`ordfast.evaluate`: a model's scores on labelled images."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack, get_args

from .. import atomic
from ..archive import tables
from ..engine.choice import Backend, Precision
from ..errors import OptionError
from ..grader import open_model
from ..labels import PathName
from ..labels.choosing import images_to_score
from ..labels.options import LabelOptions, labelled_images
from ..meter import Meter
from ..model.calibration import Pooling
from ..model.folder import ModelFolder, ModelName
from ..model.scale import position_of
from ..model.spec import Frame
from ..report.evaluation import evaluation_page
from ..report.figures import category_rows, figure_rows, lead, screenings
from ..report.page import check_page
from ..report.thumbnails import Pictures
from ..rows.columns import Record
from ..rows.results import Results
from ..rows.row import Row
from ..rows.screening import check_screening
from ..rows.wording import about_answers, about_model
from ..text import Printable, Table
from .figures import Questions, score
from .scoring import ScreeningOptions

_MOST_GRADES_IN_A_MATRIX = 16


@dataclass(frozen=True, repr=False)
class Evaluation(Printable):
    """`scores` are what `eval --json` prints. `labels` has the label of each of the `rows`."""

    scores: dict[str, Any]
    rows: Results[Row]
    labels: list[str]
    warnings: list[str]
    _title: str
    _about: list[str]
    _pictures: Pictures

    def report(self, path: PathName) -> None:
        """Write a web page, with plots and the worst mistakes."""
        check_page(Path(path))
        page = evaluation_page(
            self._title, self._about, self.scores, self._records(), self._pictures
        )
        atomic.write_bytes(Path(path), page.encode(errors="backslashreplace"))

    def _records(self) -> list[Record]:
        pairs = zip(self.rows, self.labels, strict=True)
        return [row.to_dict() | {"label": label} for row, label in pairs]

    def _blocks(self) -> Iterator[str | Table]:
        yield from (*self._about, lead(self.scores), figure_rows(self.scores))
        for words, rows in screenings(self.scores):
            yield from (words, rows) if rows else [words]
        if parts := category_rows(self.scores):
            yield parts
        if len(grades := self.scores["grades"]) <= _MOST_GRADES_IN_A_MATRIX:
            yield "Labels down, grades across:"
            counts = zip(grades, self.scores["confusion"], strict=True)
            yield [["", *grades], *([grade, *map(str, row)] for grade, row in counts)]


def evaluate(
    data: PathName,
    model: ModelName,
    *,
    split: str | None = None,
    at_least: str | int | None = None,
    sensitivity: float | None = None,
    threshold: float | None = None,
    by_subject: Pooling | None = None,
    by: str | None = None,
    against: ModelName | None = None,
    minority: str | Sequence[str | int] | None = None,
    output: PathName | None = None,
    report: PathName | None = None,
    overwrite: bool = False,
    device: str = "auto",
    backend: Backend = "auto",
    precision: Precision = "auto",
    threads: int | None = None,
    frame: Frame | None = None,
    progress: bool = False,
    **labelling: Unpack[LabelOptions],
) -> Evaluation:
    """Score a model on labelled images. The options are those of `ordfast eval`."""
    check_screening(sensitivity, threshold)
    if by_subject not in (None, *get_args(Pooling)):
        raise OptionError(f"--by-subject must be worst or mean, not {by_subject}")
    if output is not None:
        kind = tables.format_of(Path(output))
        atomic.check_output(Path(output), overwrite)
    if report is not None:
        check_page(Path(report))
    folders = [ModelFolder(name) for name in (model, against) if name is not None]
    loading: dict[str, Any] = {"device": device, "backend": backend, "precision": precision}
    loading |= {"threads": threads, "frame": frame}
    with Meter(shown=progress) as meter, ExitStack() as stack:
        grader, *rivals = (stack.enter_context(open_model(f, meter, **loading)) for f in folders)
        dataset = labelled_images(data, labelling, grader.spec, meter, by=by)
        split, dataset, trained_on = images_to_score(dataset, split, folders, meter.warn)
        about = [about_model(folder.name, folder.model_id, folder.spec) for folder in folders]
        if rivals:
            about[1] = f"Against: {about[1]}"
        grade = None if at_least is None else grader.grades[position_of(at_least, grader.grades)]
        questions = Questions(
            ScreeningOptions(grade, sensitivity, threshold),
            minority.split(",") if isinstance(minority, str) else minority,
            by_subject,
            rivals[0] if rivals else None,
        )
        figures, rows, counts = score(grader, dataset, meter, questions)
    for own, name in zip((figures, figures.get("against", {})), _names(folders), strict=False):
        own["model"] = name
    found = Evaluation(
        {"split": split, "trained_on": trained_on, "by": by, **figures, "warnings": meter.warnings},
        rows,
        [example.grade for example in dataset.examples],
        meter.warnings,
        f"{folders[0].name} on {os.fspath(data)}",
        about + [f"{line}." for line in about_answers(counts)],
        Pictures([Path.cwd()], grader.spec.preprocessing.frame),
    )
    if output is not None:
        schema = grader.row_maker.schema._replace(screening="screening" in figures)
        with atomic.writing(Path(output)) as stream:
            tables.write(stream, kind, schema.columns | {"label": str}, found._records())
    if report is not None:
        found.report(report)
    return found


def _names(folders: Sequence[ModelFolder]) -> list[str]:
    """Short, if that tells them apart."""
    short = [folder.short_name for folder in folders]
    return short if len(set(short)) == len(short) else [folder.name for folder in folders]
