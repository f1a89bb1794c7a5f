"""Several trainings in one folder, each scored once on its test split. They resume as one."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from accelerate.utils import broadcast_object_list

from ordfast import atomic
from ordfast.errors import InputError
from ordfast.evaluation.figures import score
from ordfast.evaluation.metrics import Figures
from ordfast.grader import Grader
from ordfast.labels.choosing import images_to_score
from ordfast.meter import Meter
from ordfast.model.folder import ModelFolder
from ordfast.model.writing import check_destination, is_vacant

from .fitting import fit_dataset, new_accelerator
from .learning.run import Run
from .planning import Trial


def run_trials(
    trials: Sequence[Trial], out: Path, *, resume: bool, overwrite: bool, threads: int | None = None
) -> dict[str, Figures]:
    """Writes `out/NAME` and `out/NAME.json` for each. The first process gets the scores."""
    if out.exists() and not (resume or overwrite) and not is_vacant(out):
        raise InputError(f"{out} isn't empty: pass --resume or --overwrite")
    for trial in trials:
        if not trial.dataset.split("test"):
            raise InputError("there are too few images for a test split")
        check_destination(out / trial.name, overwrite=True)
    results, processes = {}, new_accelerator()
    meter = Meter(shown=processes.is_main_process)
    processes.wait_for_everyone()  # All have looked at the folder before one changes it.
    for trial in trials if overwrite and processes.is_main_process else ():
        (out / f"{trial.name}.json").unlink(missing_ok=True)  # Or a later resume would trust it.
        Run(out / trial.name).clear()
    for trial in trials:
        file, model = out / f"{trial.name}.json", out / trial.name
        began = {
            "recipe": trial.recipe.record(),
            "data": trial.dataset.fingerprint(test=True),
        }
        meter.say(f"== {trial.name}")
        [done] = broadcast_object_list([resume and file.exists()])
        if not done:
            fit_dataset(
                trial.dataset, trial.recipe, model, resume=resume, overwrite=True, threads=threads
            )
        if not done and processes.is_main_process:
            folder = ModelFolder(model)
            with Grader(model, threads=threads, lone_images=False) as grader:
                _, test, copies = images_to_score(trial.dataset, "test", [folder], meter.warn)
                scores = score(grader, test, meter)[0] | {"trained_on": copies}
            text = json.dumps(began | {"scores": scores})
            atomic.write_bytes(file, text.encode())
        processes.wait_for_everyone()
        stored = json.loads(file.read_text())
        if trial.recipe.first_difference(stored["recipe"]) or stored["data"] != began["data"]:
            raise InputError(f"can't resume: {file} was made with other settings, images or labels")
        results[trial.name] = stored["scores"]
    return results if processes.is_main_process else {}
