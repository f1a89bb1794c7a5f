import io
import itertools
import math
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support.pictures import picture, png
from support.rows import assert_same_grades, codes, ids

import ordfast
from ordfast.engine.probe import TOLERANCES
from ordfast.resources import thread_budget

PICTURES = [picture(seed) for seed in range(40)]


@pytest.mark.parametrize(
    ("backend", "precision"),
    [*itertools.product(["native", "openvino", "torch"], ["fp32", "bf16"]), ("native", "int16")],
)
@pytest.mark.parametrize("which", ["model", "corn_model"])
def test_the_engine_agrees_with_pytorch(request, which, backend, precision):
    folder = request.getfixturevalue(which)
    with ordfast.load(folder, device="cpu", backend=backend, precision=precision) as grader:
        rows, greedy = grader.predict(PICTURES), grader.predict(PICTURES, greedy=True)
        pixels = torch.from_numpy(np.stack([grader.preprocess(image) for image in PICTURES]))
    with torch.no_grad():
        want = ordfast.nn.load(folder)(pixels)
    assert len(set(want.grade.tolist())) >= 4
    error = np.abs([row.probabilities for row in rows] - want.probabilities.numpy()).max()
    assert error <= TOLERANCES[precision].probabilities
    assert [row.grade for row in greedy] == [row.grade for row in rows]
    assert {(row.probabilities, row.score) for row in greedy} == {(None, None)}
    if precision == "fp32":
        assert [row.grade_index for row in rows] == want.grade.tolist()


def test_a_rows_fields_follow_from_its_probabilities(grader):
    results = grader.predict(PICTURES[:6])
    for row, tail in zip(results, results.at_least("3"), strict=True):
        assert math.isclose(sum(row.probabilities), 1)
        assert row.confidence == row.probabilities[row.grade_index]
        assert row.score == pytest.approx(np.dot(row.probabilities, range(5)))
        assert tail == pytest.approx(sum(row.probabilities[3:]))
    names = "id grade grade_index confidence p_0 p_1 p_2 p_3 p_4 score error error_code".split()
    assert list(results[0].to_dict()) == results.to_arrow().column_names == names
    assert results.to_pandas()["grade"].tolist() == [row.grade for row in results]
    with pytest.raises(ordfast.InputError, match="7 is not one of the grades"):
        results.at_least(7)


def test_every_form_of_an_image_gets_the_same_row(grader, tmp_path):
    image, file = picture(3), tmp_path / "a.png"
    image.save(file)
    array = np.asarray(image)
    forms = [
        file,
        str(file),
        png(3),
        io.BytesIO(png(3)),
        array,
        array[None],
        np.asfortranarray(array),
        array[::-1].copy()[::-1],
        np.asarray(image.convert("RGBA")),
        torch.from_numpy(array.copy()).permute(2, 0, 1).contiguous().permute(1, 2, 0),
    ]
    want = grader.predict(image)
    assert_same_grades(grader.predict(forms), [want[0]] * len(forms))
    assert_same_grades(grader.predict(array[..., ::-1], channels="bgr"), want)
    assert_same_grades(grader.predict(grader.preprocess(image), preprocessed=True), want)
    grey = np.asarray(image.convert("L"))
    assert_same_grades(grader.predict([grey]), grader.predict([grey[..., None]]))


def test_ids_are_paths_keys_or_positions(grader, photos):
    batch = np.stack([picture(0), picture(1)])
    assert ids(grader.predict([batch, png(), "./photos//03.png"])) == [*"012", "photos/03.png"]
    assert ids(grader.predict({"a": png(), 7: batch})) == ["a", "7/0", "7/1"]
    assert ids(grader.predict(photos)) == [f"photos/{n:02}.png" for n in range(12)]
    assert ids(grader.predict(["photos/00.png"] * 2)) == ["photos/00.png"] * 2
    assert len(grader.predict([])) == 0


@pytest.mark.parametrize(
    "wrong",
    [np.zeros((8, 8, 3)), np.zeros((5, 8, 8), np.uint8), np.zeros(9, np.uint8), 5, None],
    ids=["float", "five-bands", "flat", "int", "none"],
)
def test_what_is_no_image_is_told_what_is_accepted(grader, wrong):
    with pytest.raises(ordfast.InputError, match="uint8 array or tensor of shape"):
        grader.predict([wrong])


def test_auto_raises_for_a_passed_image_and_records_a_found_one(grader, photos):
    clean = grader.predict(photos)
    Path("photos/05.png").write_bytes(png(5)[:200])
    rows = grader.predict(photos)
    assert codes(rows[5:6]) == {"photos/05.png": "corrupt"}
    assert rows[5].grade is rows[5].probabilities is None
    assert_same_grades([*rows[:5], *rows[6:]], [*clean[:5], *clean[6:]])
    for images, options in [("photos/05.png", {}), (photos, {"on_error": "raise"})]:
        with pytest.raises(ordfast.InputError, match=r"photos/05\.png: damaged"):
            grader.predict(images, **options)
    assert grader.predict(b"text", on_error="record")[0].error_code == "unsupported"


def test_a_result_depends_on_no_batch_neighbour_or_thread(grader, model):
    alone = [grader.predict(image)[0] for image in PICTURES]

    def shuffled(seed):
        order = np.random.default_rng(seed).permutation(40)[: 1 + 3 * seed]
        return grader.predict([PICTURES[i] for i in order]), [alone[i] for i in order]

    with ThreadPoolExecutor(6) as pool:
        for got, want in pool.map(shuffled, range(14)):
            assert_same_grades(got, want)
    with ordfast.load(model, device="cpu", precision="fp32", threads=3, batch_size=7) as other:
        assert_same_grades(other.predict(PICTURES), alone)


def test_a_stream_reads_only_a_little_ahead_and_copies_a_reused_buffer(grader):
    buffer, taken = np.empty((44, 60, 3), np.uint8), itertools.count()

    def camera():
        for number in taken:
            buffer[:] = PICTURES[number % 40]
            yield buffer

    rows = list(itertools.islice(grader.stream(camera()), 40))
    assert_same_grades(rows, grader.predict(PICTURES))
    assert next(taken) < 120


def test_a_callers_lazy_image_is_read_before_it_is_closed(grader, photos):
    def opened():
        for path in sorted(photos.iterdir()):
            with Image.open(path) as image:
                yield image

    assert_same_grades(list(grader.stream(opened())), grader.predict(photos))


def test_a_grader_is_pickled_as_its_arguments_and_can_be_closed(grader):
    data = pickle.dumps(grader)
    assert len(data) < 1000
    with pickle.loads(data) as copy:
        assert (copy.model_id, copy.precision, copy.threads) == (grader.model_id, "fp32", 2)
    with pytest.raises(ordfast.OrdfastError, match="closed"):
        copy.predict(png())


def test_predict_loads_once_until_the_folder_changes(model, corn_model, tmp_path):
    folder, loads = shutil.copytree(model, tmp_path / "m"), ordfast.api._shared_grader
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: loads(folder, {}), range(8)))) == 1
    shutil.copytree(corn_model, folder, dirs_exist_ok=True)
    assert_same_grades(ordfast.predict(PICTURES, folder), ordfast.predict(PICTURES, corn_model))


@pytest.mark.parametrize(
    "files",
    [
        {"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/cpu.max": "50000 100000"},
        {
            "proc/self/cgroup": "4:memory:/\n3:cpu,cpuacct:/",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "100000\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        },
    ],
    ids=["v2", "v1"],
)
def test_a_cgroup_quota_bounds_the_threads(files, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(64))
    assert thread_budget(tmp_path) == 64
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert thread_budget(tmp_path) == 1
