import base64
import json

import numpy as np
import pytest
import tritonclient.http as triton
from support.pictures import png
from tritonclient.utils import InferenceServerException

MODEL, FILES = "calibrated", [png(1), png(2)[:300], png(3)]


@pytest.fixture
def remote(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as connected:
        yield connected


def images(files, binary=True, shape=None):
    values = np.array(files if binary else list(map(base64.b64encode, files)), object)
    tensor = triton.InferInput("image", shape or [len(files)], "BYTES")
    return [tensor.set_data_from_numpy(values.reshape(tensor.shape()), binary_data=binary)]


def values(result, name):
    return [v.decode() if isinstance(v, bytes) else v for v in result.as_numpy(name).tolist()]


def test_health_and_metadata(remote, twin):
    assert remote.is_server_live() and remote.is_server_ready()
    assert remote.is_model_ready(MODEL) and remote.is_model_ready(MODEL, "1")
    assert not remote.is_model_ready("other") and not remote.is_model_ready(MODEL, "2")
    assert "binary_tensor_data" in remote.get_server_metadata()["extensions"]
    metadata = remote.get_model_metadata(MODEL)
    assert metadata["inputs"] == [{"name": "image", "datatype": "BYTES", "shape": [-1]}]
    assert [o["name"] for o in metadata["outputs"]] == list(twin.predict(png())[0].to_dict())
    with pytest.raises(InferenceServerException, match=f"the only model here is {MODEL}"):
        remote.infer("other", images(FILES))


def test_the_configuration_is_in_tritons_form(remote, twin):
    config = remote.get_model_config(MODEL)
    assert config == remote.get_model_config(MODEL, "1")
    assert (config["name"], config["max_batch_size"]) == (MODEL, 0)
    assert config["input"] == [{"name": "image", "data_type": "TYPE_STRING", "dims": [-1]}]
    types = {output["name"]: output["data_type"] for output in config["output"]}
    assert list(types) == list(twin.predict(png())[0].to_dict())
    found = [types[name] for name in ("grade", "grade_index", "score", "flagged")]
    assert found == ["TYPE_STRING", "TYPE_INT64", "TYPE_FP64", "TYPE_BOOL"]
    with pytest.raises(InferenceServerException, match="the only model here"):
        remote.get_model_config("other")


@pytest.mark.parametrize("binary", [True, False])
def test_the_outputs_are_the_rows_columns(remote, twin, binary):
    rows = [row.to_dict() for row in twin.predict(FILES, on_error="record")]
    outputs = None if binary else [triton.InferRequestedOutput(name, False) for name in rows[0]]
    result = remote.infer(MODEL, images(FILES, binary), outputs=outputs, request_id="7")
    assert result.get_response()["id"] == "7"
    missing = {"BYTES": "", "INT64": -1, "FP64": np.nan, "BOOL": True}
    for name in rows[0]:
        output = result.get_output(name)
        want = [missing[output["datatype"]] if r[name] is None else r[name] for r in rows]
        assert values(result, name) == pytest.approx(want, abs=1e-6, nan_ok=True)
        assert ("data" in output) != binary


@pytest.mark.parametrize("packing", ["gzip", "deflate"])
def test_some_outputs_of_a_compressed_request_with_a_batch_axis(remote, twin, packing):
    outputs = [triton.InferRequestedOutput("grade"), triton.InferRequestedOutput("flagged", False)]
    sent = images(FILES[::2], shape=[2, 1])
    result = remote.infer(MODEL, sent, outputs=outputs, request_compression_algorithm=packing)
    assert values(result, "grade") == [row.grade for row in twin.predict(FILES[::2])]
    assert result.as_numpy("score") is None


def test_an_image_that_failed_never_reads_as_not_flagged(remote):
    with pytest.raises(InferenceServerException, match=r"image 1: .*Ask for `error_code`"):
        remote.infer(MODEL, images(FILES), outputs=[triton.InferRequestedOutput("flagged")])
    with pytest.raises(InferenceServerException, match="422"):
        remote.infer(MODEL, images(FILES[1:2]))


def framed(*files):
    return b"".join(len(file).to_bytes(4, "little") + file for file in files)


@pytest.mark.parametrize(
    ("changes", "tail", "status"),
    [
        ({}, framed(png()), 200),
        ({"name": "pixels"}, framed(png()), 400),
        ({"datatype": "UINT8"}, framed(png()), 400),
        ({"shape": [2]}, framed(png()), 400),
        ({"shape": [9]}, framed(png()), 413),
        ({}, framed(png(), png()), 400),
        ({}, framed(png())[:-5], 400),
        ({"parameters": {"binary_data_size": 10**12}}, framed(png()), 400),
        ({"parameters": {"shared_memory_region": "a"}}, b"", 400),
        ({"parameters": {}, "data": ["/not/base64.png"]}, b"", 400),
    ],
    ids=range(10),
)
def test_a_request_that_contradicts_itself_is_refused(client, changes, tail, status):
    tensor = {"name": "image", "datatype": "BYTES", "shape": [1]}
    tensor |= {"parameters": {"binary_data_size": len(tail)}} | changes
    head = json.dumps({"inputs": [tensor]}).encode()
    headers = {"Inference-Header-Content-Length": str(len(head))}
    reply = client.post(f"/v2/models/{MODEL}/infer", content=head + tail, headers=headers)
    assert reply.status_code == status
