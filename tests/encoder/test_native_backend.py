"""The native encoder behind a Grader: its choice, its cache, and models that don't fit it."""

import json
import multiprocessing
import os

import msgspec
import numpy as np
import pytest
import safetensors.numpy
from ordfast.train.exporting.folder_writing import write_files
from support.commands import ordfast as command
from support.pictures import picture

import ordfast
from ordfast.engine import cache as caching
from ordfast.engine import choice
from ordfast.engine.encoders import openvino
from ordfast.engine.encoders.native import encoder as native
from ordfast.engine.processor import has_amx, instruction_set
from ordfast.model.folder import FILES, WEIGHTS, ModelFolder

PICTURES = [picture(seed) for seed in range(12)]
QKV = "encoder.backbone.blocks.0.attn.qkv.weight"

needs_fast_kernels = pytest.mark.skipif(
    instruction_set() == "portable" or has_amx(), reason="auto takes OpenVINO on this CPU"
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
def test_auto_takes_it_for_a_transformer_and_it_agrees_with_openvino(transformer):
    grader, got = graded(transformer, threads=2)
    assert grader.backend == "native"
    assert len(set(got.argmax(1))) > 1
    np.testing.assert_allclose(got, graded(transformer, backend="openvino")[1], atol=1e-3)
    facts = json.loads(command("info", transformer, "--json").stdout)
    assert facts["cpu_backend"] == "native"
    assert instruction_set() in facts["chosen_because"]


def test_auto_takes_openvino_where_that_is_faster(transformer, model, monkeypatch):
    assert choice.preferred_on_cpu(ModelFolder(model))[0] == "openvino"
    with pytest.raises(ordfast.BackendError, match="test_resnet isn't one that it knows"):
        ordfast.load(model, backend="native")
    monkeypatch.setenv("ORDFAST_ISA", "portable")
    assert graded(transformer)[0].backend == "openvino"
    assert graded(transformer, backend="native")[0].backend == "native"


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
