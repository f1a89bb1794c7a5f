"""The routes in OpenAPI's terms. They read their own bodies, so the framework can't tell."""

from __future__ import annotations

from typing import Any

import msgspec

from ..rows.columns import Schema
from .tensors import Inference

Json = dict[str, Any]

_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_TEXT: Json = {"type": "string"}
_FILE: Json = {"type": "string", "format": "binary"}
_MADE_BY: Json = {"model_id": _TEXT, "screening": {"type": ["object", "null"]}}
_ALWAYS = {401: "The token is missing or wrong.", 403: "The request came from another site's page."}
_UPLOADING = {
    400: "The request is malformed.",
    408: "The body came too slowly.",
    413: "The body, the number of images, or a lone image's pixels are past the limit.",
    415: "A lone image is of a kind that can't be read.",
    422: "A lone image is damaged.",
    503: "The queue is full. Retry-After says when to try again.",
}
_NO_MODEL = {404: "There is no model of that name or version."}

[_INFERENCE], COMPONENTS = msgspec.json.schema_components(
    [Inference], ref_template="#/components/schemas/{name}"
)


def row(schema: Schema) -> Json:
    return _object({name: {"type": [_TYPES[k], "null"]} for name, k in schema.columns.items()})


def of_grade(row: Json) -> Json:
    answer = _object({**_MADE_BY, "rows": _array(row)})
    return _route({"application/json": answer}, _UPLOADING, body=_images(_array(_FILE)))


def of_explain(row: Json) -> Json:
    groups = dict.fromkeys(("lower", "higher", "chosen"), _array(_TEXT))
    step = _object({**groups, "probabilities": _array({"type": "number"}), "heat_map": _TEXT})
    parts = {"row": row, "picture": _TEXT, "heat_map": _TEXT, "steps": _array(step)}
    answers = {"image/png": _FILE, "application/json": _object(_MADE_BY | parts)}
    return _route(answers, _UPLOADING, body=_images(_FILE))


def of_infer(parameters: list[Json]) -> Json:
    output = _object({"name": _TEXT, "datatype": _TEXT, "shape": _array({"type": "integer"})})
    answer = _object({"model_name": _TEXT, "model_version": _TEXT, "outputs": _array(output)})
    answers = {"application/json": answer, "application/octet-stream": _FILE}
    return _route(answers, _UPLOADING | _NO_MODEL, parameters, {"application/json": _INFERENCE})


def of_facts(parameters: list[Json]) -> Json:
    refusals = _NO_MODEL if parameters else {}
    return _route({"application/json": {"type": "object"}}, refusals, parameters)


def of_text() -> Json:
    return _route({"text/plain": _TEXT}, {})


def path_parameters(path: str, values: dict[str, str]) -> list[Json]:
    return [
        {"name": name, "in": "path", "required": True, "schema": {**_TEXT, "enum": [value]}}
        for name, value in values.items()
        if f"{{{name}}}" in path
    ]


def _route(
    answers: Json,
    refusals: dict[int, str],
    parameters: list[Json] | None = None,
    body: Json | None = None,
) -> Json:
    """The arguments for FastAPI's decorator. `answers` and `body` are schemas by media type."""
    error = _content({"application/json": _object({"error": _TEXT, "error_code": _TEXT})})
    responses = {200: {"description": "The result.", **_content(answers)}}
    for status, meaning in sorted((_ALWAYS | refusals).items()):
        responses[status] = {"description": meaning, **error}
    extra: Json = {"parameters": parameters} if parameters else {}
    if body:
        extra["requestBody"] = {"required": True, **_content(body)}
    return {"responses": responses, "openapi_extra": extra}


def _images(field: Json) -> Json:
    return {"multipart/form-data": _object({"image": field}), "application/octet-stream": _FILE}


def _content(schemas: Json) -> Json:
    return {"content": {kind: {"schema": schema} for kind, schema in schemas.items()}}


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}
