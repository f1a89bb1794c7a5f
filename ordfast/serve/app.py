"""The application: its routes, its page, and what every request passes through."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

import prometheus_client
from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from .. import __version__
from ..grader import Grader
from ..rows.wording import about_model
from . import grading, inference, page, specs
from .access import Access
from .admission import Admission
from .limits import Limits, Refusal
from .metrics import Timing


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
    admission = Admission(grader, limits)
    app = FastAPIOffline(title="ordfast", version=__version__, redoc_url=None)
    grading.add_routes(app, admission)
    inference.add_routes(app, admission, name)
    _add_own_routes(app, admission, name)
    page.add_routes(app, admission, name)
    app.add_exception_handler(Refusal, _refused)
    app.add_exception_handler(HTTPException, _refused)
    app.add_middleware(Access, token=token or None, hosts=hosts, local=local)
    app.add_middleware(Timing, metrics=admission.metrics)

    spec = app.openapi()
    spec["components"] = {"schemas": specs.COMPONENTS}
    if token:
        spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        spec["security"] = [{"token": []}]
    app.openapi = lambda: spec  # type: ignore[method-assign]
    return app


def _add_own_routes(app: FastAPI, admission: Admission, name: str) -> None:
    grader = admission.grader

    @app.get("/model", tags=["Grading"], **specs.of_facts([]))
    async def model() -> Response:
        """The model's name, id, grades, rule and threshold."""
        return grading.as_json(
            {
                "name": name,
                "model_id": grader.model_id,
                "grades": grader.grades,
                "rule": grader.spec.rule,
                "screening": grading.screening_of(grader),
                "about": about_model(name, grader.model_id, grader.spec),
                "max_body": admission.limits.body_bytes,
            }
        )

    @app.get("/metrics", tags=["Monitoring"], response_class=Response, **specs.of_text())
    async def metrics() -> Response:
        """In Prometheus's text format."""
        text = prometheus_client.generate_latest(admission.metrics.registry)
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
