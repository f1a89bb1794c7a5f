"""The page to drop images on. Its cards are the reports' own, so the server writes them."""

from __future__ import annotations

import asyncio
import html
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from ..errors import InputError
from ..report import page
from ..report.cards import Referral, card
from ..report.thumbnails import data_url
from .admission import Admission
from .grading import as_json, screening_of
from .limits import malformed
from .uploads import read_images

_STATIC = Path(__file__).with_name("static")
_BYTES_A_PICTURE = 2**17


def add_routes(app: FastAPI, admission: Admission, name: str) -> None:
    grader, screening = admission.grader, screening_of(admission.grader)
    referral = Referral(**screening) if screening else None
    facts = [] if screening else ["This model doesn't screen, so it refers no image."]
    facts.append(f"Model {name} ({grader.model_id})")
    index, drawing = (_STATIC / "index.html").read_text(encoding="utf-8"), asyncio.Lock()

    def picture_of(data: bytes) -> str | None:
        frame = grader.spec.preprocessing.frame
        try:
            return data_url(data, frame, _BYTES_A_PICTURE, max_pixels=grader.max_pixels)
        except InputError:
            return None

    @app.get("/", include_in_schema=False)
    async def home(request: Request) -> Response:
        """With a prefix, its links hold even if its address lacks the last slash."""
        root = html.escape(request.scope.get("root_path") or ".")
        return HTMLResponse(index.replace('="./', f'="{root}/'))

    @app.post("/card", include_in_schema=False)
    async def graded_card(request: Request) -> Response:
        with admission.admit() as hold:
            uploads = await read_images(request, admission.limits, hold)
            if len(uploads) > 1:
                raise malformed("/card takes one image")
            [row] = await admission.grade(uploads)
            async with drawing:
                picture = await asyncio.to_thread(picture_of, uploads[0].data)
        shares = zip(grader.grades, row.probabilities or (), strict=True)
        bars = page.bars("Probabilities", [(grade, p, f"{p:.1%}") for grade, p in shares])
        more = f'<details class="more"><summary>Each grade\'s probability</summary>{bars}</details>'
        markup = card(
            row.to_dict(), grader.grades, referral, picture, facts, more=more, enlarges=False
        )
        made_by = {"model_id": grader.model_id, "screening": screening}
        return as_json(made_by | {"row": row.to_dict(), "card": markup})

    files = StaticFiles(directory=_STATIC, packages=[("ordfast.report", "static")])
    app.mount("/static", files)
