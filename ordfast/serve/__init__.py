"""A grader behind HTTP: `create_app` gives an ASGI application, which `ordfast serve` runs."""

from ..errors import require

for _module in ("fastapi", "fastapi_offline", "prometheus_client", "python_multipart"):
    require(_module, "serve", "serving")

from .app import create_app  # noqa: E402
from .limits import Limits  # noqa: E402

__all__ = ["Limits", "create_app"]
