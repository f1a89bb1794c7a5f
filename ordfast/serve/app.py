"""The application: its routes, its page, and what every request passes through."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

import prometheus_client
from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from .. import __version__
from ..grader import Grader
from ..rows.wording import about_model
from . import grading, inference, specs
from .access import Access
from .desk import Desk
from .limits import Limits, Refusal
from .metrics import Timing

_STATIC = Path(__file__).with_name("static")


def create_app(
    grader: Grader,
    *,
    name: str | None = None,
    token: str | None = None,
    hosts: Collection[str] = (),
    local: bool = False,
    limits: Limits = Limits(),  # noqa: B008 (frozen)
) -> FastAPI:
    """Run it, or mount it in an application of your own. `name` is by default the folder's.

    With a `token`, clients must send it. Without one, a browser must reach the server by an
    address, `localhost` or one of `hosts`; if it is `local`, so must every client.
    """
    name = name or Path(grader.model.removeprefix("builtin:")).name
    desk = Desk(grader, limits)
    app = FastAPIOffline(title="ordfast", version=__version__, redoc_url=None)
    grading.add_routes(app, desk)
    inference.add_routes(app, desk, name)
    _add_own_routes(app, desk, name)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_exception_handler(Refusal, _refused)
    app.add_exception_handler(HTTPException, _refused)
    app.add_middleware(Access, token=token or None, hosts=hosts, local=local)
    app.add_middleware(Timing, metrics=desk.metrics)

    spec = app.openapi()
    spec["components"] = {"schemas": specs.COMPONENTS}
    if token:
        spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        spec["security"] = [{"token": []}]
    app.openapi = lambda: spec  # type: ignore[method-assign]
    return app


def _add_own_routes(app: FastAPI, desk: Desk, name: str) -> None:
    grader, screening = desk.grader, desk.grader.row_maker.screening

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/model", tags=["Grading"], **specs.of_facts([]))
    async def model() -> Response:
        """The model's name, id, grades, rule and threshold."""
        point = screening and {
            "at_least": grader.grades[screening.first],
            "threshold": screening.threshold,
        }
        return grading.as_json(
            {
                "name": name,
                "model_id": grader.model_id,
                "grades": grader.grades,
                "rule": grader.spec.rule,
                "screening": point,
                "about": about_model(name, grader.model_id, grader.spec),
            }
        )

    @app.get("/metrics", tags=["Monitoring"], response_class=Response, **specs.of_text())
    async def metrics() -> Response:
        """In Prometheus's text format."""
        text = prometheus_client.generate_latest(desk.metrics.registry)
        return Response(text, media_type="text/plain; version=0.0.4")


async def _refused(request: Request, error: Exception) -> Response:
    """The framework's own refusals, such as of an unknown path, take the same form as ours."""
    if isinstance(error, Refusal):
        return error.response()
    assert isinstance(error, HTTPException)
    code = "not_found" if error.status_code == 404 else "bad_request"
    response = Refusal(error.status_code, code, error.detail).response()
    response.headers.update(error.headers or {})
    return response
