import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from ordfast.train.recipe import make_recipe
from support.browser import Shown
from support.calibrated import run
from support.commands import ordfast as command
from support.commands import rows_of
from support.tasks import TINY, TINY_FLAGS, write_discs

import ordfast
from ordfast.evaluation.comparisons import SUITES


def test_eval_scores_the_engines_rows_and_its_threshold_works_in_grade(discs, model):
    screening = ["--at-least", "2", "--sensitivity", "0.8"]
    outputs = ["--json", "-o", "rows.csv", "--report", "page.html"]
    scores = json.loads(command("eval", discs, "--model", model, *screening, *outputs).stdout)
    rows = rows_of(Path("rows.csv").read_text())
    assert (scores["split"], scores["count"], scores["recall"][4]) == ("test", 32, None)
    assert scores["accuracy"] == np.mean([row["grade"] == row["label"] for row in rows])

    threshold = ["--at-least", "2", "--threshold", scores["screening"]["threshold"]]
    graded = rows_of(command("grade", discs / "test", "--model", model, *threshold).stdout)
    flagged = np.array([row["flagged"] == "true" for row in graded])
    assert flagged[16:].mean() == scores["screening"]["sensitivity"] >= 0.8
    assert 1 - flagged[:16].mean() == scores["screening"]["specificity"]

    shown = Shown(Path("page.html"))
    assert {"Confusion matrix", "Reliability", f"{scores['qwk']:.4f}"} <= set(shown.texts)
    tags = [tag for tag, _ in shown.tags]
    wrong = sum(row["grade"] != row["label"] for row in rows)
    assert tags.count("circle") == len(scores["reliability"])
    assert min(24, wrong) <= tags.count("img") <= min(24, wrong) + min(16, wrong)


def test_eval_knows_the_images_that_a_model_trained_on(discs):
    ordfast.train.fit(discs / "train", "model", progress=False, epochs=1, **TINY)
    shutil.copytree(discs / "train", "moved")
    everything = command("eval", "moved", "--model", "model", "--split", "all")
    assert "trained on these images, which flatters the scores (95): moved/0/" in everything.stderr
    held_out = command("eval", "moved", "--model", "model", "--split", "val", "--json")
    assert "trained on" not in held_out.stderr
    scores, chosen = json.loads(held_out.stdout), ordfast.load("model").spec.scores["val"]
    assert scores["log_loss"] == pytest.approx(chosen["log_loss"], abs=0.02)


def test_a_protocol_resumes_and_prints_the_published_rows():
    write_discs(Path("photos"), (8,) * 5)
    rows = (
        f"{path.stem}\t{['urban', 'nature'][n % 2]}\t{int(path.parent.name) + 1}\n"
        for n, path in enumerate(sorted(Path("photos").rglob("*.png")))
    )
    Path("photos/beauty.tsv").write_text(
        "#flickr_photo_id\tcategory\tbeauty_scores\n" + "".join(rows)
    )
    train = ["train", "photos", "--out=runs", "--protocol=aesthetics", "--epochs=1", *TINY_FLAGS]
    first = run(*train)
    runs = [json.loads(Path(f"runs/split-{k}.json").read_text())["scores"] for k in range(5)]
    shares = [100 * scores["accuracy"] for scores in runs]
    assert f"{np.mean(shares):.1f} ± {np.std(shares, ddof=1):.1f}" in first.stdout
    assert all(text in first.stdout for text in ("urban", "published: Ord2Seq, PVT", "74.43"))

    with pytest.raises(ordfast.InputError, match="--resume"):
        run(*train)
    shutil.rmtree("runs/split-3")
    Path("runs/split-3.json").unlink()
    resumed = run(*train, "--resume")
    assert (resumed.stdout, resumed.stderr.count("Wrote ")) == (first.stdout, 1)


def test_compare_holds_out_one_test_split_for_all_methods(discs):
    flags = ["--suite=ord2seq-ablation", "--only=one-pass,ord2seq", "--epochs=1", *TINY_FLAGS]
    table = run("compare", discs / "train", "--out=runs", *flags).stdout.splitlines()
    assert "recall % of 3" in table[0]
    assert [line.split()[1] for line in table[2:]] == ["one-pass", "ord2seq"]
    assert len({file.read_text() for file in Path("runs").glob("*.run/splits.jsonl")}) == 1


@pytest.mark.parametrize("suite", SUITES)
def test_a_suites_rows_are_valid_and_differ(suite):
    assert len({make_recipe(settings) for settings in SUITES[suite].values()}) == len(SUITES[suite])
