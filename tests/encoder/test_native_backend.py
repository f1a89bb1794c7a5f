"""The native encoder behind a Grader: its choice, its cache, and models that don't fit it."""

import itertools
import json
import multiprocessing
import os
from pathlib import Path

import msgspec
import numpy as np
import pytest
import safetensors.numpy
from support.calibrated import run
from support.commands import ordfast as command
from support.pictures import picture, write_folder

import ordfast
from ordfast import _native
from ordfast.engine import cache as caching
from ordfast.engine.choice import preferred_on_cpu
from ordfast.engine.encoders import openvino
from ordfast.engine.encoders.native import encoder as native
from ordfast.engine.probe import TOLERANCES
from ordfast.engine.processor import default_precision, instruction_set
from ordfast.model.folder import FILES, WEIGHTS, ModelFolder
from ordfast.model.members import Members
from ordfast.model.spec import Preprocessing
from ordfast.model.writing import Contents, write_files

PICTURES = [picture(seed) for seed in range(12)]
QKV = "encoder.backbone.blocks.0.attn.qkv.weight"

needs_fast_kernels = pytest.mark.skipif(
    instruction_set() == "portable", reason="auto takes OpenVINO on this CPU"
)


def graded(model, **options):
    with ordfast.load(model, **{"device": "cpu", "precision": "fp32", **options}) as grader:
        return grader, np.array([row.probabilities for row in grader.predict(PICTURES)])


def altered(source, to, change):
    """A copy with sound checksums, after `change(tensors)`."""
    folder = ModelFolder(source)
    tensors = {name: tensor.copy() for name, tensor in folder.tensors(WEIGHTS).items()}
    change(tensors)
    files = {name: folder.read(name) for name in FILES}
    to.mkdir()
    write_files(to, folder.spec, files | {WEIGHTS: safetensors.numpy.save(tensors)})
    return to


@needs_fast_kernels
@pytest.mark.parametrize("which", ["model", "transformer"])
def test_auto_takes_it_and_it_agrees_with_openvino(request, which):
    folder = request.getfixturevalue(which)
    grader, got = graded(folder, threads=2)
    assert grader.backend == "native"
    assert len(set(got.argmax(1))) > 1
    np.testing.assert_allclose(got, graded(folder, backend="openvino")[1], atol=1e-3)
    facts = json.loads(command("info", folder, "--json").stdout)
    assert facts["cpu_backend"] == "native"
    assert instruction_set() in facts["chosen_because"]


def test_auto_takes_openvino_where_that_is_faster(transformer, other_backbone, monkeypatch):
    assert graded(other_backbone)[0].backend == "openvino"
    for asked in ({"backend": "native"}, {"precision": "int16"}):
        with pytest.raises(ordfast.BackendError, match="test_byobnet isn't one that it knows"):
            ordfast.load(other_backbone, **asked)
    monkeypatch.setenv("ORDFAST_ISA", "portable")
    assert graded(transformer)[0].backend == "openvino"
    assert graded(transformer, backend="native")[0].backend == "native"


@needs_fast_kernels
@pytest.mark.parametrize(("size", "backend"), [(2048, "native"), (2049, "openvino")])
def test_an_image_too_large_for_its_layers_is_left_to_openvino(model, size, backend):
    folder = ModelFolder(model)
    folder.spec = msgspec.structs.replace(folder.spec, preprocessing=Preprocessing(size))
    assert preferred_on_cpu(folder)[0] == backend


@pytest.mark.parametrize("isa", _native.instruction_sets())
def test_auto_takes_int16_where_it_is_fastest(model, isa, monkeypatch):
    monkeypatch.setenv("ORDFAST_ISA", isa)
    fastest = {"portable": "fp32", "avx512": "fp32", "amx": "bf16"}.get(isa, "int16")
    grader, got = graded(model, backend="native", precision="auto")
    assert grader.precision == fastest
    want = graded(model, backend="openvino")[1]
    np.testing.assert_allclose(got, want, atol=TOLERANCES[fastest].probabilities)


def test_int16_is_the_native_encoders_alone(model):
    with pytest.raises(ordfast.BackendError, match="int16 needs the native back end"):
        ordfast.load(model, backend="openvino", precision="int16")
    with pytest.raises(ordfast.BackendError, match="cuda is for GPUs and int16 is for CPUs"):
        ordfast.load(model, device="cuda", precision="int16")


@pytest.mark.parametrize("which", ["model", "transformer"])
def test_int16_keeps_its_tolerance_on_blank_and_saturated_images(request, which):
    colours = [*itertools.product((0, 255), repeat=3), (128, 128, 128)]
    images = [np.full((48, 48, 3), colour, np.uint8) for colour in colours]
    images.append(np.uint8(255 * (np.indices((48, 48)).sum(0) % 2)))
    folder = request.getfixturevalue(which)
    got, want = (
        [row.probabilities for row in ordfast.predict(images, folder, device="cpu", precision=one)]
        for one in ("int16", "fp32")
    )
    np.testing.assert_allclose(got, want, atol=0.01)


@pytest.mark.skipif("avx2" not in _native.instruction_sets(), reason="it is about x86")
def test_auto_passes_over_an_int8_that_is_slower_than_int16(monkeypatch):
    """This model was quantised when a ResNet had int8 only for OpenVINO."""
    monkeypatch.setenv("ORDFAST_ISA", "avx2")
    folder = Path(__file__).parents[1] / "promises/stored/2/int8"
    for asked, taken in {"auto": ("native", "int16"), "int8": ("openvino", "int8")}.items():
        grader, _ = graded(folder, precision=asked)
        assert (grader.backend, grader.precision) == taken


@needs_fast_kernels
def test_a_cascade_takes_a_precision_that_both_its_models_have(tmp_path, monkeypatch):
    """Only its student has the native encoder's int8."""
    monkeypatch.setattr("ordfast.quantization.native._FEWEST_INPUTS", 1)  # It is narrow.
    stored = Path(__file__).parents[1] / "promises/stored/2"
    members = Members.of(ModelFolder(stored / "cascade"))
    student, teacher = members.models
    (tmp_path / "student").mkdir()
    write_files(tmp_path / "student", *student)
    photos = write_folder(tmp_path / "photos", 20)
    flags = ["--out", tmp_path / "int8", "--max-changed=1", "--no-openvino"]
    run("quantize", tmp_path / "student", photos, *flags)
    (tmp_path / "both").mkdir()
    quantised = Contents.of(ModelFolder(tmp_path / "int8"))
    write_files(tmp_path / "both", *members._replace(models=[quantised, teacher]).assembled())
    grader, _ = graded(tmp_path / "both", precision="auto")
    assert grader.precision == default_precision()
    assert f"both in {grader.precision}: alone, the student would run in int8" in grader.description


@needs_fast_kernels
def test_the_probe_passes_over_a_native_encoder_that_is_wrong(transformer, tmp_path):
    folder = altered(transformer, tmp_path / "model", lambda t: t.update({QKV: -t[QKV]}))
    grader, _ = graded(folder)
    assert grader.backend == "openvino"
    assert "not used: native in fp32 on cpu fails the probe" in grader.description


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.pop(QKV), "qkv.weight is missing"),
        (lambda t: t.update({QKV: t[QKV][:-1]}), r"qkv.weight must be of shape \(192, 64\)"),
        (lambda t: t.update({QKV: t[QKV] * np.nan}), "qkv.weight holds NaN"),
        (lambda t: t.update({"encoder.projection.weight": t[QKV][:32, :9].copy()}), "a projection"),
    ],
)
def test_weights_that_dont_fit_are_named(transformer, tmp_path, change, message):
    with pytest.raises(ordfast.ModelError, match=f"doesn't fit model.json: .*{message}"):
        ordfast.load(altered(transformer, tmp_path / "model", change), backend="native")


def test_a_shape_that_model_json_invents_is_refused(transformer, tmp_path):
    folder = ModelFolder(transformer)
    larger = msgspec.structs.replace(folder.spec.preprocessing, size=4096)
    spec = msgspec.structs.replace(folder.spec, preprocessing=larger)
    write_files(tmp_path, spec, {name: folder.read(name) for name in FILES})
    with pytest.raises(ordfast.ModelError, match="pos_embed has 10 rows, for 65536 patches"):
        ordfast.load(tmp_path, backend="native")


@pytest.mark.parametrize(
    ("backend", "module", "builder"),
    [("native", native, "read_blocks"), ("openvino", openvino, "read_graph")],
)
def test_a_cache_saves_the_work_and_a_bad_one_costs_only_time(
    transformer, cache, monkeypatch, backend, module, builder
):
    def same_grades():
        np.testing.assert_array_equal(graded(transformer, backend=backend, threads=1)[1], want)

    want = graded(transformer, backend=backend, threads=1)[1]
    with monkeypatch.context() as patch:
        patch.delattr(module, builder)
        same_grades()
    entries = {path: path.read_bytes() for path in cache.iterdir()}
    assert entries
    for damage in (
        lambda d: b"",
        lambda d: d[: len(d) // 2],
        lambda d: d[:99] + bytes(999) + d[1098:],
    ):
        for path, data in entries.items():
            path.write_bytes(damage(data))
        same_grades()
        assert all(path.read_bytes() != damage(data) for path, data in entries.items())
    monkeypatch.setenv("ORDFAST_CACHE_DIR", str(min(entries) / "inside-a-file"))
    same_grades()


def test_the_cache_drops_its_oldest_entries_and_no_other_file(cache, monkeypatch):
    monkeypatch.setattr(caching, "MOST_BYTES", 2500)
    entries = [caching.CacheEntry("native", number) for number in range(3)]
    cache.mkdir()
    (cache / "notes.native").write_bytes(bytes(5000))
    for age, entry in enumerate(entries):
        entry.write(bytes(1000))
        os.utime(entry.path, (age, age))
    assert [entry.read() is not None for entry in entries] == [False, True, True]
    assert (cache / "notes.native").exists()


def test_a_forked_child_gets_threads_of_its_own(transformer):
    with ordfast.load(transformer, backend="native", precision="fp32", threads=2) as grader:
        encoder, pixels = grader.engine.encoder, grader.preprocess(PICTURES[0])[None]
        want = encoder.encode(pixels, 2)
        child = multiprocessing.get_context("fork").Process(
            target=lambda: np.testing.assert_array_equal(encoder.encode(pixels, 2), want)
        )
        child.start()
        child.join(60)
    assert child.exitcode == 0
