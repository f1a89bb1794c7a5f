"""The Open Inference Protocol's requests and answers, in JSON or with binary tensors after it."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ..errors import one_line
from ..rows.columns import Columns, Record
from .body import Body
from .limits import Limits, Refusal, malformed
from .outline import LONGEST_TEXT, Outline

JSON_LENGTH = "Inference-Header-Content-Length"
DATATYPES = {str: "BYTES", int: "INT64", float: "FP64", bool: "BOOL"}
_MISSING = {str: "", int: -1, float: math.nan, bool: True}  # A tensor has no null.
_PACKED = {int: "q", float: "d", bool: "?"}
_LENGTH = struct.Struct("<I")  # Before each element of a BYTES tensor.
_OUTLINE_BYTES = 2**18  # Of JSON, besides the place of each image in it.

Count = Annotated[int, Meta(ge=0)]


class InputParameters(Struct):
    binary_data_size: Count | None = None


class Input(Struct):
    """Encoded image files: in `data` as base64, or after the JSON."""

    name: Literal["image"]
    datatype: Literal["BYTES"]
    shape: Annotated[list[Count], Meta(min_length=1, max_length=2)]
    data: list[str | list[str]] | None = None
    parameters: InputParameters | None = None


class OutputParameters(Struct):
    binary_data: bool | None = None
    classification: Literal[0] = 0
    shared_memory_region: None = None


class Output(Struct):
    name: str
    parameters: OutputParameters | None = None


class Parameters(Struct):
    binary_data_output: bool = False


class Inference(Struct):
    inputs: Annotated[list[Input], Meta(min_length=1, max_length=1)]
    outputs: list[Output] | None = None
    id: Annotated[str, Meta(max_length=LONGEST_TEXT)] | None = None
    parameters: Parameters | None = None

    def wanted(self, columns: Columns) -> dict[str, bool]:
        """Each column that is asked for, and whether as a binary tensor."""
        binary = bool(self.parameters and self.parameters.binary_data_output)
        wanted = {}
        for output in self.outputs or map(Output, columns):
            if output.name not in columns:
                raise malformed(f"there is no output {output.name[:200]}: see the model's metadata")
            own = output.parameters.binary_data if output.parameters else None
            wanted[output.name] = binary if own is None else own
        return wanted


async def read_inference(
    body: Body, json_length: str | None, limits: Limits
) -> tuple[Inference, list[bytes]]:
    """The request, and its images."""
    wrong_length = f"{JSON_LENGTH} must be a length within the body"
    if json_length is not None and not (json_length.isdecimal() and len(json_length) < 12):
        raise malformed(wrong_length)
    left = math.inf if json_length is None else int(json_length)
    outline = Outline(_OUTLINE_BYTES + LONGEST_TEXT * limits.images)
    async for piece in body.pieces(left):
        outline.write(piece)
        left -= len(piece)
    outline.end()
    if json_length is not None and left:
        raise malformed(wrong_length)
    try:
        inference = msgspec.json.decode(outline.text, type=Inference)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise malformed(f"the request isn't valid: {one_line(error)}") from error
    [given] = inference.inputs
    count = given.shape[0]
    if count == 0 or given.shape[1:] not in ([], [1]):
        raise malformed("the shape of `image` must be [N] or [N, 1], with N from 1")
    limits.check_images(count)
    size = given.parameters.binary_data_size if given.parameters else None
    if size is not None and given.data is None:
        images = await _unpacked(body, size, count)
    elif size is None and given.data is not None:
        images = _decoded(outline, given.data, count)
    else:
        raise malformed("`image` needs either `data`, or `binary_data_size` bytes after the JSON")
    if await body.read(1):
        raise malformed("the body goes on after `image` has ended")
    return inference, images


async def _unpacked(body: Body, size: int, count: int) -> list[bytes]:
    images: list[bytes] = []
    while len(images) < count and len(head := await body.read(_LENGTH.size)) == _LENGTH.size:
        [length] = _LENGTH.unpack(head)
        size -= len(head) + length
        if size < 0 or len(image := await body.read(length)) < length:
            break
        images.append(image)
    if size or len(images) < count:
        raise malformed("the lengths in the binary `image` don't fit its size and shape")
    return images


def _decoded(outline: Outline, data: Sequence[str | list[str]], count: int) -> list[bytes]:
    texts = [text for entry in data for text in ([entry] if isinstance(entry, str) else entry)]
    if len(texts) != count:
        raise malformed(f"the shape of `image` says {count} images, and its data doesn't")
    return [outline.image(text) for text in texts]


def write_outputs(
    records: Sequence[Record], columns: Columns, wanted: dict[str, bool]
) -> tuple[list[dict[str, Any]], list[bytes]]:
    """Each output's JSON, and the binary tensors that follow it."""
    failed = [record for record in records if record["error_code"]]
    if failed and not wanted.keys() & {"error", "error_code"}:
        # Or an image that was never graded would pass for one that was.
        first = failed[0]
        message = f"image {first['id']}: {first['error']}. Ask for `error_code` to get the others"
        raise Refusal(422, first["error_code"], message)
    outputs, tensors = [], []
    for name, binary in wanted.items():
        kind = columns[name]
        values = [_MISSING[kind] if record[name] is None else record[name] for record in records]
        output: dict[str, Any] = {"name": name, "datatype": DATATYPES[kind], "shape": [len(values)]}
        if binary:
            tensors.append(_packed(values, kind))
            output["parameters"] = {"binary_data_size": len(tensors[-1])}
        else:
            output["data"] = values
        outputs.append(output)
    return outputs, tensors


def _packed(values: Sequence[Any], kind: type) -> bytes:
    if kind is not str:
        return struct.pack(f"<{len(values)}{_PACKED[kind]}", *values)
    return b"".join(_LENGTH.pack(len(data)) + data for data in map(str.encode, values))
