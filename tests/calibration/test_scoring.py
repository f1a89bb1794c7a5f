import json
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from sklearn import metrics
from support.browser import Shown
from support.calibrated import foreign_pictures, run
from support.commands import ordfast as command
from support.commands import rows_of

import ordfast
from ordfast.model.folder import ModelFolder


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evaluate(data, model, *flags):
    done = run("eval", data, "--model", model, "--json", "-o", "rows.csv", "--overwrite", *flags)
    return json.loads(done.stdout), rows_of(Path("rows.csv").read_text())


def column(rows, name, kind=int):
    return np.array([row[name] == "true" if kind is bool else kind(row[name]) for row in rows])


def test_the_stored_threshold_and_the_ranges_are_scored_as_they_stand(labelled, calibrated):
    scores, rows = evaluate(labelled, calibrated)
    label, flagged = column(rows, "label"), column(rows, "flagged", bool)
    point, screening = ModelFolder(calibrated).spec.calibration.operating_point, scores["screening"]
    assert (screening["source"], screening["threshold"]) == ("stored", point.threshold)
    assert screening["sensitivity"] == pytest.approx(flagged[label >= 2].mean())
    assert screening["ppv"] == pytest.approx((label >= 2)[flagged].mean())
    area = metrics.roc_auc_score(label >= 2, column(rows, "at_least", float))
    assert screening["auc"] == scores["auc_at_least"][1] == pytest.approx(area)
    low, high = column(rows, "grade_low"), column(rows, "grade_high")
    assert scores["coverage"] == pytest.approx(np.mean((low <= label) & (label <= high)))
    assert scores["coverage"] == pytest.approx(0.9, abs=0.05)
    assert scores["range_size"] == pytest.approx(np.mean(high - low + 1))
    assert scores["unfamiliar"] == pytest.approx(column(rows, "unfamiliar", bool).mean())
    assert (scores["split"], scores["rule"], scores["warnings"]) == ("test", "median", [])


def test_a_refitted_threshold_is_labelled_and_the_stored_one_still_shown(labelled, calibrated):
    flags = ["--at-least=2", "--sensitivity=0.99"]
    scores, _ = evaluate(labelled, calibrated, *flags)
    assert scores["screening"]["source"] == "refitted" and "refitted" in scores["warnings"][0]
    assert scores["stored_screening"]["sensitivity"] < 0.99 <= scores["screening"]["sensitivity"]
    text = run("eval", labelled, "--model", calibrated, *flags).stdout
    assert "refitted to these images" in text and "the model's stored threshold" in text
    scores, rows = evaluate(labelled, calibrated, "--threshold=0.8")
    assert (scores["screening"]["source"], scores["screening"]["threshold"]) == ("given", 0.8)
    assert (column(rows, "flagged", bool) == (column(rows, "at_least", float) >= 0.8)).all()


@pytest.mark.parametrize("pooling", ["worst", "mean"])
def test_by_subject_scores_each_patient_once(labelled, calibrated, pooling):
    scores, rows = evaluate(labelled, calibrated, "--by-subject", pooling)
    eyes = defaultdict(list)
    for row in rows:
        eyes[int(Path(row["id"]).stem) // 2].append(row)
    pool = np.max if pooling == "worst" else np.mean

    def pooled(name, kind=int):
        return np.array([pool(column(pair, name, kind)) for pair in eyes.values()])

    label, grade = np.ceil(pooled("label")), np.ceil(pooled("grade"))
    assert (scores["count"], scores["images"]) == (150, 300)
    assert scores["confusion"] == metrics.confusion_matrix(label, grade, labels=range(5)).tolist()
    flagged = pooled("at_least", float) >= scores["screening"]["threshold"]
    assert scores["screening"]["specificity"] == pytest.approx(np.mean(~flagged[label < 2]))


def test_by_subject_leaves_out_a_patient_with_a_bad_image_and_needs_subjects(labelled, model):
    shutil.copytree(labelled, "data")
    Path("data/0300.png").write_bytes(b"junk")
    done = command("eval", "data", "--model", model, "--by-subject=worst", "--json", status=3)
    assert json.loads(done.stdout)["count"] == 149 and "p150" in done.stderr
    with pytest.raises(ordfast.InputError, match="needs to know who is pictured"):
        run("eval", "data", "--model", model, "--by-subject=worst", "--subjects=none")


def test_against_pairs_the_models_image_by_image(labelled, model, calibrated):
    (alone, _), (both, _) = (
        evaluate(labelled, model),
        evaluate(labelled, calibrated, "--against", model),
    )
    against = both["against"]
    assert against["qwk"] == alone["qwk"] and against["rule"] == "walk"
    assert against["difference"]["qwk"] == pytest.approx(both["qwk"] - alone["qwk"])
    low, high = against["intervals"]["log_loss"]
    assert low < against["difference"]["log_loss"] < high < 0
    assert high - low < np.ptp(both["intervals"]["log_loss"])
    low, high = evaluate(labelled, model, "--against", model)[0]["against"]["intervals"]["qwk"]
    assert -0.05 < low < 0 < high < 0.05  # The next subject might still tell them apart.
    with pytest.raises(ordfast.InputError, match="can't be compared"):
        run("eval", labelled, "--model", model, "--against", "builtin:sharpness-v1")


def test_a_second_site_is_warned_of_in_the_terminal_and_the_page(labelled, calibrated, model):
    shutil.copytree(labelled, "site")
    for file in sorted(Path("site").glob("*.png"))[300:]:
        ImageOps.posterize(ImageOps.invert(Image.open(file)), 1).save(file)
    flags = ["--model", calibrated, "--against", model, "--report=page.html"]
    done, shown = run("eval", "site", *flags), Shown(Path("page.html"))
    warnings = [line for line in done.stderr.splitlines() if line.startswith("Warning")]
    for words in ("are unfamiliar", "the ranges hold"):
        assert any(words in warning for warning in warnings)
    titles = ["ROC curve", "Labels most likely to be wrong", "Quadratic weighted kappa"]
    assert {*warnings, *titles, "Paired 95% interval"} <= set(shown.texts)
    model_id = ModelFolder(calibrated).model_id
    assert any(model_id in text and "median rule" in text for text in shown.texts)
    assert "polyline" in dict(shown.tags)


def test_a_threshold_that_falls_short_is_warned_of(labelled, calibrated):
    cleared = [Path(row.id) for row in ordfast.predict(labelled, calibrated) if not row.flagged]
    rows = [f"{file.name},{3 + n % 2}" for n, file in enumerate(cleared)]
    Path("worse.csv").write_text("\n".join(["image,label", *rows]))
    found = ordfast.evaluate(labelled, calibrated, labels="worse.csv")
    assert any("the stored threshold finds" in warning for warning in found.warnings)


def test_the_page_puts_first_a_label_that_was_spoiled(labelled, calibrated):
    _, rows = evaluate(labelled, calibrated)
    sure = min((r for r in rows if r["unfamiliar"] == "false"), key=lambda r: float(r["p_4"]))
    name = Path(sure["id"]).name
    shutil.copytree(labelled, "data")
    table = Path("data/labels.csv")
    table.write_text(table.read_text().replace(f"{name},{sure['label']}", f"{name},4"))
    run("eval", "data", "--model", calibrated, "--report=page.html")
    suspects = Path("page.html").read_text().partition("Labels most likely to be wrong")[2]
    assert name in suspects.partition("</article>")[0]


def test_the_grades_page_opens_with_the_worklist(photos, calibrated):
    for number, image in enumerate(foreign_pictures() * 2):
        Image.fromarray(image).save(photos / f"odd{number}.png")
    done = run("grade", photos, "--model", calibrated, "-o", "out.csv")
    run("report", "out.csv", "-o", "out.html")
    shown, rows = Shown(Path("out.html")), rows_of(Path("out.csv").read_text())
    flagged = column(rows, "flagged", bool).sum()
    assert any(f"{flagged} referred, 6 unfamiliar" in text for text in shown.texts)
    order = [
        "Unfamiliar, so referred",
        "photos/odd0.png",
        "Referred",
        "A random sample of each grade.",
    ]
    places = [shown.texts.index(text) for text in order]
    assert places == sorted(places)
    [warning] = [line for line in done.stderr.splitlines() if line.startswith("Warning")]
    assert shown.texts.count(warning) == 1
    assert any(str(calibrated) in text and "median rule" in text for text in shown.texts)

    Path("out.csv").write_text(Path("out.csv").read_text())  # With other line ends.
    run("report", "out.csv", "-o", "out.html")
    assert "has changed since it was graded" in Path("out.html").read_text()
    Path("out.csv.job.json").unlink()
    run("report", "out.csv", "-o", "out.html")
    assert all(words in Path("out.html").read_text() for words in ("model is unknown", "6 of 18"))
