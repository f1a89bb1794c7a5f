"""How much a request may ask for, and what it is told when it is turned away."""

from __future__ import annotations

from dataclasses import dataclass

from starlette.responses import JSONResponse

from ..errors import InputError

_MIB = 2**20
_HEADERS = {503: {"Retry-After": "1"}, 401: {"WWW-Authenticate": "Bearer"}}


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 64 * _MIB
    images: int = 64  # In one request.
    queue: int = 256  # Images that have been accepted and not yet answered.
    queue_bytes: int = 512 * _MIB  # Of all the bodies that are held at once.
    seconds: float = 30  # For a request to arrive.

    def __post_init__(self) -> None:
        if not (self.body_bytes > 0 and self.images > 0 and self.queue > 0 and self.seconds > 0):
            raise InputError("each of the server's limits must be above 0")
        if self.images > self.queue or self.body_bytes > self.queue_bytes:
            raise InputError("the server's queue must have room for the largest request")

    def check_body(self, size: int) -> None:
        if size > self.body_bytes:
            message = f"the body is past the limit of {self.body_bytes:,} bytes"
            raise Refusal(413, "too_large", message)

    def check_images(self, count: int) -> None:
        if count > self.images:
            raise Refusal(413, "too_large", f"a request may hold at most {self.images:,} images")


class Refusal(Exception):
    """An answer that isn't a result. `code` is a row's `error_code`, or one of the server's."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code

    def response(self) -> JSONResponse:
        # A name from the request may hold what UTF-8 can't.
        message = str(self).encode(errors="backslashreplace").decode()
        content = {"error": message, "error_code": self.code}
        return JSONResponse(content, self.status, _HEADERS.get(self.status))


def malformed(message: str) -> Refusal:
    return Refusal(400, "bad_request", message)


def of_image(code: str, message: str) -> Refusal:
    """For a request whose only image can't be graded."""
    statuses = {"too_large": 413, "unsupported": 415, "missing_extra": 415, "model_failed": 500}
    return Refusal(statuses.get(code, 422), code, message)
