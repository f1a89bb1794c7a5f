"""The routes /grade and /explain."""

from __future__ import annotations

import asyncio
import base64
import io
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from PIL import Image

from ..explaining.explanation import Explanation
from ..explaining.picture import overlay, sheet
from ..grader import Grader
from . import specs
from .admission import Admission
from .limits import malformed
from .uploads import read_images


def add_routes(app: FastAPI, admission: Admission) -> None:
    grader = admission.grader
    row = specs.row(grader.row_maker.schema)
    made_by = {"model_id": grader.model_id, "screening": screening_of(grader)}

    @app.post("/grade", tags=["Grading"], **specs.of_grade(row))
    async def grade(request: Request) -> Response:
        """Grade one image, sent as the body, or several, sent as multipart/form-data."""
        _refuse_options(request)
        with admission.admit() as hold:
            rows = await admission.grade(await read_images(request, admission.limits, hold))
        return as_json(made_by | {"rows": [row.to_dict() for row in rows]})

    @app.post("/explain", tags=["Grading"], **specs.of_explain(row))
    async def explain(request: Request) -> Response:
        """Draw where the model looked in one image: as a PNG, or as JSON if that is accepted."""
        _refuse_options(request)
        with admission.admit() as hold:
            uploads = await read_images(request, admission.limits, hold)
            if len(uploads) > 1:
                raise malformed("/explain takes one image")
            found = await admission.explain(uploads[0])
        if request.headers.get("accept", "").startswith("application/json"):
            return as_json(made_by | await asyncio.to_thread(_parts, found))
        return Response(await asyncio.to_thread(lambda: _png(sheet(found))), media_type="image/png")


def screening_of(grader: Grader) -> dict[str, Any] | None:
    if (screening := grader.row_maker.screening) is None:
        return None
    return {"at_least": grader.grades[screening.first], "threshold": screening.threshold}


def as_json(content: Any) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


def _refuse_options(request: Request) -> None:
    """A client that sends ?threshold=0.3 must not think that it was used."""
    if request.scope["query_string"]:
        raise malformed("this route takes no options in its URL: they are set by `ordfast serve`")


def _parts(found: Explanation) -> dict[str, Any]:
    steps = [
        {
            "lower": step.lower,
            "higher": step.higher,
            "probabilities": step.probabilities,
            "chosen": step.chosen,
            "heat_map": _data_url(overlay(found.pixels, step.heat)),
        }
        for step in found.steps
    ]
    return {
        "row": found.row.to_dict(),
        "picture": _data_url(Image.fromarray(found.pixels)),
        "heat_map": _data_url(overlay(found.pixels, found.heat)),
        "steps": steps,
    }


def _png(picture: Image.Image) -> bytes:
    stream = io.BytesIO()
    picture.save(stream, "PNG", compress_level=1)
    return stream.getvalue()


def _data_url(picture: Image.Image) -> str:
    return f"data:image/png;base64,{base64.b64encode(_png(picture)).decode()}"
