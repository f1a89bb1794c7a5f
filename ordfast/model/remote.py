"""A model in S3, as a folder in the cache. Each `model.json` that is found there gets its own."""

from __future__ import annotations

import atexit
import functools
import hashlib
import io
import os
import shutil
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec

from .. import atomic
from ..errors import InputError, ModelError
from ..resources import cache_folder
from ..sources import s3, transfers

_MOST_BYTES, _MOST_SPEC_BYTES = 2**33, 2**22
_SECONDS_KEPT = 7 * 24 * 3600  # After a copy was last loaded.


class _Listing(msgspec.Struct):
    checksums: dict[str, str] = {}


class RemoteModel:
    """`spec` is the name of the file that lists the others, and `known` all that may be listed."""

    def __init__(self, url: str, spec: str, known: Collection[str]) -> None:
        self._url, self._spec, self._known = url.rstrip("/"), spec, known
        if self._url.endswith(f"/{spec}"):
            raise ModelError(f"{url} is one file: name the model's folder")

    def listing(self) -> bytes:
        """What the store holds now."""
        self._download(self._spec, text := io.BytesIO(), _MOST_SPEC_BYTES)
        return text.getvalue()

    def copy(self) -> Path:
        """Only what the cache lacks, or holds damaged, is downloaded."""
        text, cache = self.listing(), _writable_cache()
        versions = cache / _digest(self._url.encode())[:32]
        name = self._url.rpartition("/")[2]  # With several models, it starts their columns.
        folder = versions / _digest(text)[:32] / (name if name.strip(".") else "model")
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder.parent)
        self._fetch_listed(folder, "", text)
        if _digest_of(folder / self._spec) != _digest(text):
            atomic.write_bytes(folder / self._spec, text)
        for version in cache.glob("/".join(["[0-9a-f]" * 32] * 2)):
            with suppress(OSError):
                if time.time() - version.stat().st_mtime > _SECONDS_KEPT:
                    shutil.rmtree(version)
        return folder

    def _fetch_listed(self, folder: Path, prefix: str, text: bytes) -> None:
        try:
            listed = msgspec.json.decode(text.removeprefix(b"\xef\xbb\xbf"), type=_Listing)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return  # Opening the folder says what is wrong with it.
        for own_name, checksum in listed.checksums.items():
            if (name := prefix + own_name) not in self._known or own_name == self._spec:
                continue
            if _digest_of(folder / name) != checksum:
                with atomic.writing(folder / name) as stream:
                    if self._download(name, stream, _MOST_BYTES) != checksum:
                        raise ModelError(
                            f"{self._url}/{name} is damaged, or is still being replaced: it "
                            f"doesn't match its checksum in {prefix}{self._spec}"
                        )
            if name.endswith(self._spec):  # Of a model inside this one.
                inner = name.removesuffix(self._spec)
                self._fetch_listed(folder, inner, (folder / name).read_bytes())

    def _download(self, name: str, stream: IO[bytes], limit: int) -> str:
        """Gives the checksum."""
        url, store = f"{self._url}/{name}", s3.store()

        async def attempt() -> str:
            stream.seek(0)
            stream.truncate()
            body, digest = await store.get(url), hashlib.sha256()
            try:
                while piece := await body.read(2**20):
                    if max(body.length or 0, stream.tell() + len(piece)) > limit:
                        raise InputError(f"is larger than {limit:,} bytes")
                    stream.write(piece)
                    digest.update(piece)
            finally:
                body.close()
            return digest.hexdigest()

        try:
            return transfers.wait(transfers.retried(attempt))
        except InputError as error:
            raise ModelError(f"{url} {error}") from error


def _writable_cache() -> Path:
    folder = cache_folder() / "models"
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # The bucket may be private.
    return folder if os.access(folder, os.W_OK | os.X_OK) else _folder_of_this_process()


@functools.cache
def _folder_of_this_process() -> Path:
    try:
        folder = tempfile.mkdtemp(prefix="ordfast-models-")
    except OSError as error:
        raise ModelError(
            "a model in S3 needs a folder to be copied to: name one in ORDFAST_CACHE_DIR"
        ) from error
    owner = os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # And not a forked child that ends first.
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _digest_of(path: Path) -> str | None:
    with suppress(FileNotFoundError), path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
    return None
