"""Requests to S3, or to a store that speaks its protocol."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from typing import Any

import fsspec

from ..errors import InputError, one_line, require
from . import places, transfers
from .transfers import Body, OutageError, StatusError, answered, failure, retried, wait

_VERSION = "?versionId="


def is_s3(url: str) -> bool:
    return url.lower().startswith("s3://")


def split(url: str) -> tuple[str, str, str | None]:
    """The bucket, the key and the version, if one is named."""
    bucket, _, rest = url[len("s3://") :].partition("/")
    key, _, version = rest.partition(_VERSION)
    return (bucket, key, version) if version else (bucket, rest, None)


def store() -> S3:
    settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    return _store(os.getpid(), settings)


@functools.cache
def _store(process: int, settings: frozenset[tuple[str, str]]) -> S3:
    return S3()


class S3:
    """With no credentials to be found it asks unsigned, which a public bucket allows."""

    def __init__(self) -> None:
        require("s3fs", "remote", "reading s3://")
        self._filesystem, self._lacks_credentials = _connect(), False

    async def get(self, url: str, span: range | None = None) -> Body:
        bucket, key, version = split(url)
        request = {"Bucket": bucket, "Key": key}
        if version:
            request["VersionId"] = version
        if span is not None:
            request["Range"] = f"bytes={span.start}-{span.stop - 1}"
        answer = await self._call("get_object", request)
        stream, total = answer["Body"], answer.get("ContentRange", "").partition("/")[2]
        whole_size = int(total) if total.isdecimal() else None
        length = answer.get("ContentLength")
        return Body(stream.read, stream.close, length, whole_size, answer.get("ETag"))

    def size(self, bucket: str, key: str) -> int | None:
        """None if there is no such object. S3 may also say so by forbidding it."""
        try:
            return self._ask("head_object", Bucket=bucket, Key=key)["ContentLength"]
        except OutageError:
            raise
        except InputError:
            return None

    def page(self, bucket: str, prefix: str, **options: Any) -> dict[str, Any]:
        return self._ask("list_objects_v2", Bucket=bucket, Prefix=prefix, **options)

    def objects(self, bucket: str, prefix: str) -> Iterator[dict[str, Any]]:
        """A page at a time. s3fs's own listing gathers every page before it returns."""
        page = self.page(bucket, prefix)
        yield from page.get("Contents", ())
        while page.get("IsTruncated"):
            page = self.page(bucket, prefix, ContinuationToken=page["NextContinuationToken"])
            yield from page.get("Contents", ())

    def _ask(self, method: str, **request: Any) -> dict[str, Any]:
        return wait(retried(functools.partial(self._call, method, request)))

    async def _call(self, method: str, request: dict[str, Any]) -> dict[str, Any]:
        from botocore import exceptions

        filesystem = self._filesystem
        try:
            return await answered(filesystem._call_s3(method, **request))  # s3fs's async API.
        except exceptions.NoCredentialsError:
            if self._filesystem is filesystem:
                self._filesystem, self._lacks_credentials = _connect(anon=True), True
            return await self._call(method, request)
        except exceptions.ParamValidationError as error:
            raise failure(one_line(error)) from error
        except OSError as error:  # s3fs's translation, with the server's answer behind it.
            cause = error.__cause__
            if not isinstance(cause, exceptions.ClientError):
                raise
            raise self._refusal(cause.response, one_line(error)) from error

    def _refusal(self, response: dict[str, Any], message: str) -> StatusError:
        metadata, code = response["ResponseMetadata"], response["Error"].get("Code")
        status = 408 if code == "RequestTimeout" else metadata["HTTPStatusCode"]  # S3 says 400.
        if status == 404:
            message = "no such bucket" if code == "NoSuchBucket" else "not found"
        elif status == 403 and self._lacks_credentials:
            message += " (no AWS credentials were found)"
        return StatusError(status, message, metadata["HTTPHeaders"].get("retry-after"))


def _connect(**options: Any) -> Any:
    config = {"retries": {"total_max_attempts": 1}, "max_pool_connections": 2 * places.MOST}
    filesystem = fsspec.filesystem("s3", config_kwargs=config, skip_instance_cache=True, **options)
    filesystem.connect_timeout = transfers.CONNECT_SECONDS
    filesystem.read_timeout = transfers.READ_SECONDS
    filesystem.retries = 1  # Three layers that each retry would multiply the wait.
    return filesystem
