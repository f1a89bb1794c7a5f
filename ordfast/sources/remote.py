"""`s3://` and `https://` inputs as items, at one request for each image that is graded."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial

from ..errors import InputError
from ..images.limits import MAX_BYTES
from . import names, packed, parquet, s3
from .cut_short import as_cut_short
from .downloads import Download, RemoteArchive
from .item import Content, Item
from .places import places
from .s3_paths import Paths, Pattern
from .transfers import failure

_BYTES_AHEAD = 128 * 2**20


class Remote:
    """The remote side of one `Sources`, whose arguments it shares."""

    def __init__(
        self,
        skipped: Counter[str],
        wanted: Callable[[str], bool],
        repeat_named: bool,
        on_table: Callable[[str], None],
    ) -> None:
        self._skipped, self._wanted, self._repeat_named = skipped, wanted, repeat_named
        self._on_table = on_table
        self._paths = Paths()
        self._listed: list[Pattern] = []
        self._named: set[bytes] = set()

    def expand(self, url: str, key: str | None) -> Iterator[Item]:
        """Raises an `InputError` if a listing fails or finds nothing."""
        pattern = self._paths.pattern(url) if s3.is_s3(url) else None
        if pattern:
            yield from self._listing(pattern, key)
            self._listed.append(pattern)
        elif self._repeat_named or self._is_new_name(url):
            name = names.printable(url) if key is None else key
            path = s3.split(url)[1] if s3.is_s3(url) else url.partition("?")[0].partition("#")[0]
            if kind := _container_kind(path):
                yield from self._archive(url, kind, name, direct=True)
            else:
                download = Download(url)
                yield Item(name, fetch=download, direct=True, download=download)

    def _is_new_name(self, url: str) -> bool:
        if (digest := names.digest(url)) in self._named:
            return False
        self._named.add(digest)
        if not s3.is_s3(url):
            return True
        bucket, key, version = s3.split(url)
        if version or not self._was_listed(bucket, key):
            return True
        return s3.store().size(bucket, key) is None  # No listing gave a missing key its row.

    def _was_listed(self, bucket: str, key: str) -> bool:
        places = (pattern.below_match(key) for pattern in self._listed if pattern.bucket == bucket)
        return any(below is not None and not _reason_by_name(key, below) for below in places)

    def _archive(self, url: str, kind: str, name: str, *, direct: bool) -> Iterator[Item]:
        archive = RemoteArchive(url, kind)
        if kind == "parquet":
            self._on_table(name)
            items = parquet.members(archive.open, name, None if direct else self._skipped)
        else:
            items = packed.members(kind, archive.open, name, self._skipped)
        for item in items:
            item.table = name if kind == "parquet" else ""
            if kind != "zip":  # Only a zip has a checksum for each member.
                item.stamp += f" {archive.stamp}"
            if not archive.is_framed and isinstance(item.content, InputError):
                item.content = as_cut_short(item.content)
            elif not archive.is_framed and item.fetch:
                item.fetch = partial(_fetch_unframed, item.fetch)
            yield item

    def _listing(self, pattern: Pattern, key: str | None) -> Iterator[Item]:
        """The objects that `pattern` finds, a page at a time in S3's own order."""
        bucket, found_any = pattern.bucket, False
        ahead = _Ahead(self._skipped)
        try:
            for entry in s3.store().objects(bucket, pattern.prefix):
                path, size = entry["Key"], entry["Size"]
                if (below := pattern.below_match(path)) is None:
                    continue
                found_any, url = True, f"s3://{bucket}/{path}"
                if path.endswith("/") or names.digest(url) in self._named:
                    continue
                if self._was_listed(bucket, path):
                    continue
                inside = path.removeprefix(pattern.root)
                name = names.printable(url if key is None else f"{key}/{inside}")
                if reason := _reason_by_name(path, below):
                    self._skipped[reason] += 1
                elif kind := _container_kind(path):
                    yield from ahead.rest()
                    yield from self._archive(url, kind, name, direct=False)
                else:
                    item = Item(name, fetch=Download(url, size), size=min(size, MAX_BYTES))
                    item.stamp = f"{size} {entry.get('ETag')}"
                    if not names.is_image_name(path.rpartition("/")[2]) and self._wanted(name):
                        item.content = Download(url, size, only_images=True)()
                        item.fetch = None
                    yield from ahead.add(item, path)
            yield from ahead.rest()
        except InputError:
            yield from ahead.rest()
            raise
        finally:
            ahead.cancel()
        if not found_any:
            raise failure("nothing matches it" if pattern.parts else "no key starts with it")


def _container_kind(path: str) -> str | None:
    return "parquet" if parquet.is_parquet(path) else packed.kind_by_name(path)


def _reason_by_name(key: str, below: str) -> str | None:
    """Why a listing skips an object unread. `below` is the part of its key that wasn't matched."""
    if any(names.is_hidden(part) for part in (*below.split("/"), key.rpartition("/")[2])):
        return "hidden"
    if _container_kind(key):
        return names.kind_of(key) if below else None
    return names.kind_of(key) if names.is_seldom_an_image(key) else None


def _fetch_unframed(fetch: Callable[[], Content]) -> Content:
    try:
        return fetch()
    except InputError as error:
        raise as_cut_short(error) from error


class _Ahead:
    """Items in order, some of them downloading because only their content tells if they are images.

    The one request both settles that and fetches the image.
    """

    def __init__(self, skipped: Counter[str]) -> None:
        self._skipped = skipped
        self._items: deque[tuple[Item, str]] = deque()

    def add(self, item: Item, key: str) -> Iterator[Item]:
        """Gives the earlier items that can't wait any longer, or needn't."""
        self._items.append((item, key))
        while self._items and (self._is_full() or not self._is_first_waiting()):
            yield from self._take()

    def rest(self) -> Iterator[Item]:
        while self._items:
            yield from self._take()

    def cancel(self) -> None:
        for item, _ in self._items:
            if isinstance(item.content, Future):
                item.content.cancel()

    def _is_full(self) -> bool:
        held = sum(item.size for item, _ in self._items)
        return len(self._items) >= 2 * places().count or held > _BYTES_AHEAD

    def _is_first_waiting(self) -> bool:
        content = self._items[0][0].content
        return isinstance(content, Future) and not content.done()

    def _take(self) -> Iterator[Item]:
        item, key = self._items.popleft()
        if isinstance(item.content, Future):
            try:
                item.content = data = item.content.result()
            except InputError as error:  # It might be an image, so it gets an error row.
                item.content, item.size = InputError(str(error), error.code), 0
            else:
                name = key.rpartition("/")[2]
                if reason := names.skip_reason(name, lambda: data[: names.HEAD_BYTES]):
                    self._skipped[reason] += 1
                    return
        yield item
