"""The routes of the Open Inference Protocol (KServe v2), which Triton's clients speak too."""

from __future__ import annotations

from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response

from .. import __version__
from . import specs
from .admission import Admission
from .body import Body
from .grading import as_json
from .limits import Refusal
from .tensors import DATATYPES, JSON_LENGTH, read_inference, write_outputs
from .uploads import Upload

_VERSION = "1"
_EXTENSIONS = ["binary_tensor_data", "model_configuration"]


def add_routes(app: FastAPI, admission: Admission, name: str) -> None:
    grader = admission.grader
    columns = grader.row_maker.schema.columns
    if grader.row_maker.familiar is None:  # It would be false for all, and mean nothing.
        columns.pop("unfamiliar", None)
    outputs = [
        {"name": column, "datatype": DATATYPES[kind], "shape": [-1]}
        for column, kind in columns.items()
    ]

    def check_model(request: Request) -> None:
        asked = request.path_params
        if asked["model"] != name or asked.get("version", _VERSION) != _VERSION:
            raise Refusal(404, "not_found", f"the only model here is {name}, version {_VERSION}")

    async def server_metadata() -> Response:
        return as_json({"name": "ordfast", "version": __version__, "extensions": _EXTENSIONS})

    async def live() -> Response:
        return as_json({"live": True})

    async def ready() -> Response:
        """The model is loaded and checked before the server listens."""
        return as_json({"ready": True})

    async def model_metadata(request: Request) -> Response:
        check_model(request)
        metadata: dict[str, Any] = {"name": name, "versions": [_VERSION], "platform": "ordfast"}
        metadata["inputs"] = [{"name": "image", "datatype": "BYTES", "shape": [-1]}]
        return as_json(metadata | {"outputs": outputs})

    async def model_config(request: Request) -> Response:
        """In Triton's form. `max_batch_size` is 0, since `dims` has the axis of the images."""
        check_model(request)
        config = {"name": name, "platform": "ordfast", "backend": "ordfast", "max_batch_size": 0}
        return as_json(
            config
            | {"input": [_configured("image", str)]}
            | {"output": [_configured(column, kind) for column, kind in columns.items()]}
        )

    async def model_ready(request: Request) -> Response:
        check_model(request)
        return as_json({"name": name, "ready": True})

    async def infer(request: Request) -> Response:
        """In an error row, text is empty, a whole number -1, a fraction NaN, and a flag true."""
        check_model(request)
        with admission.admit() as hold:
            body = Body(request, admission.limits, hold)
            inference, images = await read_inference(
                body, request.headers.get(JSON_LENGTH), admission.limits
            )
            wanted = inference.wanted(columns)
            rows = await admission.grade([Upload(str(n), data) for n, data in enumerate(images)])
        described, tensors = write_outputs([row.to_dict() for row in rows], columns, wanted)
        answer = {"model_name": name, "model_version": _VERSION, "id": inference.id or ""}
        text = msgspec.json.encode(
            answer | {"parameters": {"model_id": grader.model_id}, "outputs": described}
        )
        if not tensors:
            return Response(text, media_type="application/json")
        headers = {JSON_LENGTH: str(len(text))}
        return Response(b"".join([text, *tensors]), 200, headers, "application/octet-stream")

    tags: Any = ["Open Inference Protocol"]
    for model in ("/v2/models/{model}", "/v2/models/{model}/versions/{version}"):
        named = specs.path_parameters(model, {"model": name, "version": _VERSION})
        app.post(f"{model}/infer", tags=tags, **specs.of_infer(named))(infer)
        app.get(model, tags=tags, **specs.of_facts(named))(model_metadata)
        app.get(f"{model}/config", tags=tags, **specs.of_facts(named))(model_config)
        app.get(f"{model}/ready", tags=tags, **specs.of_facts(named))(model_ready)
    for path, route in (("", server_metadata), ("/health/live", live), ("/health/ready", ready)):
        app.get(f"/v2{path}", tags=tags, **specs.of_facts([]))(route)


def _configured(name: str, kind: type) -> dict[str, Any]:
    data_type = "STRING" if kind is str else DATATYPES[kind]
    return {"name": name, "data_type": f"TYPE_{data_type}", "dims": [-1]}
