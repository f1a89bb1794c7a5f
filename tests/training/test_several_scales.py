"""Several scales are trained together, and graded in one pass as each would be alone."""

import io
import multiprocessing
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.browser import Shown
from support.calibrated import run
from support.pictures import png, write_folder
from support.tasks import TINY_FLAGS, disc

import ordfast
from ordfast.archive import tables
from ordfast.images import decode
from ordfast.model.folder import ModelFolder
from ordfast.model.writing import sole_writer

COLUMNS = ["--label-column=size", "--label-column=tint", "--grades=", "--grades=plain,blue"]


@pytest.fixture(scope="module")
def together(tmp_path_factory):
    """A quarter of the images lack one label, and another quarter the other."""
    root, rows = tmp_path_factory.mktemp("scales"), ["image,size,tint"]
    (root / "data").mkdir()
    for number in range(320):
        size, blue, lacking = number % 4, number // 4 % 2, number // 8 % 4
        pixels = np.array(disc(size, number))
        pixels[..., 2] |= 128 * blue
        Image.fromarray(pixels).save(root / f"data/{number}.png")
        labels = [str(size) * (lacking != 0), ("plain", "blue")[blue] * (lacking != 1)]
        rows.append(",".join([f"{number}.png", *labels]))
    (root / "data/labels.csv").write_text("\n".join(rows))
    run("train", root / "data", "--out", root / "m", *COLUMNS, "--epochs=6", *TINY_FLAGS)
    return root


def test_each_is_an_ordinary_model_that_has_learned_its_scale(together):
    assert ModelFolder(together / "m/tint").spec.grades == ("plain", "blue")
    for name in ("size", "tint"):
        found = ordfast.evaluate(together / "data", together / "m" / name)
        assert found.scores["split"] == "val" and found.scores["accuracy"] >= 0.9


def test_a_resume_writes_only_the_models_that_are_missing(together):
    shutil.copytree(together, Path(), dirs_exist_ok=True)
    command = ["train", "data", "--out=m", *COLUMNS, "--epochs=6", *TINY_FLAGS, "--resume"]
    ordfast.calibrate("m/size", "data", "m/size", label_column="size", coverage=0.8, overwrite=True)
    before = ModelFolder("m/size").model_id, ModelFolder("m/tint").read("weights.safetensors")
    assert "has finished" in run(*command).stderr
    shutil.rmtree("m/tint")
    run(*command)
    assert (
        ModelFolder("m/size").model_id,
        ModelFolder("m/tint").read("weights.safetensors"),
    ) == before


@pytest.mark.parametrize(
    ("other", "cig", "cause"),
    [
        ("tint", True, "cig is for one scale"),
        ("../up", False, "can't name a model's folder"),
    ],
)
def test_what_several_scales_cannot_do_is_refused(together, other, cig, cause):
    with pytest.raises(ordfast.InputError, match=cause):
        ordfast.train.fit(together / "data", "m", columns={"label": ["size", other]}, cig=cig)


@pytest.fixture
def models(together, calibrated, corn_model):
    options = {"label_column": "size", "at_least": 2, "threshold": 0.4}
    ordfast.calibrate(together / "m/size", together / "data", "size", **options)
    return [Path("size"), together / "m/tint", calibrated, corn_model]


@pytest.mark.parametrize("greedy", [False, True])
def test_each_models_values_are_exactly_its_own(models, greedy):
    images = [*map(png, range(20)), b"junk"]
    with ordfast.MultiGrader(models, device="cpu") as grader:
        assert "4 models, with 3 encoders" in grader.description
        rows = grader.predict(images, greedy=greedy, on_error="record")
        assert grader.submit(images[0], greedy=greedy).result() == rows[0]
        assert list(grader.stream(iter(images), greedy=greedy, on_error="record")) == rows
        assert pickle.loads(pickle.dumps(grader)).model_id == grader.model_id
    for model in models:
        alone = ordfast.predict(images, model, device="cpu", greedy=greedy, on_error="record")
        assert [row[model.name] for row in rows] == alone
    assert rows.to_arrow().column_names[:4] == ["id", "error", "error_code", "size.grade"]
    assert (
        rows[-1].error_code == "unsupported" and rows.to_pandas()["tint.grade"].notna().sum() == 20
    )


@pytest.mark.parametrize(("kind", "decodes"), [("PNG", 1), ("JPEG", 2)])
def test_an_image_is_decoded_again_only_if_its_decoder_tells_the_models_apart(
    models, monkeypatch, kind, decodes
):
    stream, read, calls = io.BytesIO(), decode.read, []
    Image.open(io.BytesIO(png())).resize((560, 560)).save(stream, kind)
    with ordfast.MultiGrader(models, device="cpu") as grader:
        monkeypatch.setattr(decode, "read", lambda *given: calls.append(1) or read(*given))
        [row] = grader.predict(stream.getvalue())
    assert len(calls) == decodes
    assert [row[m.name] for m in models] == [
        ordfast.predict(stream.getvalue(), m, device="cpu")[0] for m in models
    ]


@pytest.mark.parametrize("kind", tables.FORMATS)
def test_shards_a_resume_and_the_report(models, kind):
    grade = ["grade", write_folder(Path("photos"), 9), *(f"--model={model}" for model in models)]
    for seed in (70, 71):
        Path(f"photos/new{seed}.png").write_bytes(png(seed))
        for shard in range(2):
            done = run(*grade, f"--shard={shard}/2", "-o", f"{shard}{kind}", "--resume")
    assert "tint: By grade: plain" in done.stderr and "size: Flagged:" in done.stderr
    got = {row["id"]: row for shard in range(2) for row in tables.read(Path(f"{shard}{kind}"))}
    with ordfast.MultiGrader(models) as grader:
        assert got == {row.id: row.to_dict() for row in grader.predict("photos")}
    run("report", f"0{kind}", "-o", "page.html")
    assert {"size: Worklist", "tint: Grades"} <= set(Shown(Path("page.html")).texts)


def test_other_columns_cannot_take_over_a_run_folder(together):
    shutil.copytree(together / "m", "m")
    shutil.copytree(together / "m.run", "m.run")
    Path("labels.csv").write_text(
        "image,a,b\n" + "".join(f"{n}.png,{n % 2},{n % 3}\n" for n in range(60))
    )
    options = {"labels": "labels.csv", "columns": {"label": ["a", "b"]}}
    with pytest.raises(ordfast.InputError, match="other label columns, size, tint"):
        ordfast.train.fit(together / "data", "m", **options)
    with sole_writer(Path("new").resolve()), ThreadPoolExecutor(1) as other:
        second = other.submit(ordfast.train.fit, together / "data", "new", **options)
        assert "another command is writing" in str(second.exception())


def test_columns_are_named_for_a_link_and_a_pickle_works_anywhere(model, corn_model, monkeypatch):
    Path("current").symlink_to(model)
    with ordfast.MultiGrader(["current", corn_model], device="cpu") as grader:
        monkeypatch.chdir("/")
        with pickle.loads(pickle.dumps(grader)) as copy:
            assert copy.names == grader.names == ("current", "corn")


def first_id(grader):
    return grader.predict(png())[0].id


def test_a_forked_pool_gets_an_error(model, corn_model):
    with (
        ordfast.MultiGrader([model, corn_model], device="cpu") as grader,
        multiprocessing.get_context("fork").Pool(1) as pool,
        pytest.raises(ordfast.BackendError, match="forked"),
    ):
        pool.apply_async(first_id, (grader,)).get(30)


def test_two_models_of_one_name_are_refused(model):
    with pytest.raises(ordfast.InputError, match="give them other names"):
        ordfast.MultiGrader([model, shutil.copytree(model, model.name)])
